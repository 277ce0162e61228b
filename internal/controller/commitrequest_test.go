package controller

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/model"
)

func TestARequestIsReadyUnlessEditsAreMissingFromGit(t *testing.T) {
	for saved, want := range map[model.SaveOutcome]metav1.Condition{
		model.SaveCommitted:  {Status: metav1.ConditionTrue, Reason: "Committed"},
		model.SaveNothing:    {Status: metav1.ConditionTrue, Reason: "NothingToSave"},
		model.SaveSuperseded: {Status: metav1.ConditionTrue, Reason: "Superseded"},
		model.SaveDropped:    {Status: metav1.ConditionFalse, Reason: "EditsDropped"},
		model.SaveTimedOut:   {Status: metav1.ConditionFalse, Reason: "TimedOut"},
		model.SaveNoTarget:   {Status: metav1.ConditionFalse, Reason: "GitTargetNotReady"},
	} {
		got := savedOutcome(model.Saved{Outcome: saved}).condition(v1alpha1.ConditionReady)
		if got.Status != want.Status || got.Reason != want.Reason {
			t.Errorf("%s: got %s and %s, want %s and %s", saved, got.Status, got.Reason, want.Status, want.Reason)
		}
	}
}
