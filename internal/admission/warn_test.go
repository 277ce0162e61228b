package admission

import (
	"context"
	"strings"
	"testing"
	"time"

	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/applier/tools"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

func TestAWarningSaysWhatBecomesOfAWrite(t *testing.T) {
	o := decode(&object.Type{Kind: "ConfigMap", Tools: tools.All()}, []byte(`{"metadata": {"name": "a"}}`))
	update, deletion := object.Edit{Before: o, After: o}, object.Edit{Before: o}
	flux, proposing := object.Applier{Tool: fluxtool.Tool, Name: "shop"}, model.Proposing{BranchPrefix: "b/", KeepLiveFor: 24 * time.Hour}
	keep := func(context.Context, model.Keep) *object.Object { return nil }
	for name, c := range map[string]struct {
		target Target
		edit   object.Edit
		want   string
	}{
		"a diverging object":        {Target{Diverging: map[object.ID]bool{o.ID: true}}, update, "diverges"},
		"a pull request":            {Target{Proposing: proposing}, update, "goes into a pull request. For its address, run `backflow pending"},
		"one that keeps it":         {Target{Proposing: proposing, Applier: flux, Keep: keep}, update, "kept live for up to 24h"},
		"one that cannot keep it":   {Target{Proposing: proposing, Applier: flux}, update, "may undo it"},
		"one for a deletion":        {Target{Proposing: proposing, Applier: flux}, deletion, "may bring it back, until a pull request that removes it is merged"},
		"one that needs approval":   {Target{Proposing: proposing, Policy: model.Policy{Prune: model.PruneConfirm}}, deletion, "backflow approve"},
		"one that cannot be opened": {Target{Proposing: proposing, Trouble: "cannot push to its branch"}, update, "backflow status"},
	} {
		if got := c.target.warning(c.edit, Collection{}); !strings.Contains(got, c.want) {
			t.Errorf("%s has the warning %q, want %q", name, got, c.want)
		}
	}
}
