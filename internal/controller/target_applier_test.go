package controller

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

func TestAppliedNamesWhatWasGivenUp(t *testing.T) {
	objects := []object.ID{{Kind: "ConfigMap", Namespace: "shop", Name: "a"}}
	for phase, want := range map[model.ApplyPhase]metav1.Condition{
		model.ApplyUnpruned:   {Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonNotPruned, Message: "delete again: configmap shop/a"},
		model.ApplyUnrepaired: {Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonRepairFailed, Message: "writes or ignores: configmap shop/a"},
		model.ApplyCurrent:    {Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonSucceededWithNote, Message: "delete again: configmap shop/a"},
	} {
		got := appliedOutcome(object.Applier{Tool: fluxtool.Tool}, &model.ApplyStatus{Phase: phase, Objects: objects}).condition(v1alpha1.ConditionApplied)
		if got.Status != want.Status || got.Reason != want.Reason || !strings.HasSuffix(got.Message, want.Message) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
