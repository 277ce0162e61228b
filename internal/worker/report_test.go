package worker

import (
	"fmt"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

func TestAStatusNamesNoSecretVariable(t *testing.T) {
	shop := &target{context: &render.Context{Substitution: &render.Substitution{
		Variables: map[string]string{"TOKEN": "hunter2"}, Secret: map[string]bool{"TOKEN": true},
	}}}
	id := object.ID{Kind: "ConfigMap", Name: "for-hunter2"}
	status := model.TargetStatus{
		Refusals: []model.Problem{{Object: id}}, Divergences: []model.Problem{{Object: id}},
		PendingPrune: model.PendingPrune{Objects: []object.ID{id}}, Apply: &model.ApplyStatus{Objects: []object.ID{id}},
	}
	shop.conceal(&status)
	if text := fmt.Sprint(status.Refusals, status.Divergences, status.PendingPrune, status.Apply.Objects); strings.Count(text, "for-${TOKEN}") != 4 {
		t.Errorf("the status has %s", text)
	}
}
