package controller

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/mirror"
)

func TestARequestIsReadyUnlessEditsAreMissingFromGit(t *testing.T) {
	for saved, want := range map[mirror.SaveOutcome]metav1.Condition{
		mirror.SaveCommitted:  {Status: metav1.ConditionTrue, Reason: "Committed"},
		mirror.SaveNothing:    {Status: metav1.ConditionTrue, Reason: "NothingToSave"},
		mirror.SaveSuperseded: {Status: metav1.ConditionTrue, Reason: "Superseded"},
		mirror.SaveDropped:    {Status: metav1.ConditionFalse, Reason: "EditsDropped"},
		mirror.SaveTimedOut:   {Status: metav1.ConditionFalse, Reason: "TimedOut"},
		mirror.SaveNoTarget:   {Status: metav1.ConditionFalse, Reason: "GitTargetNotReady"},
	} {
		got := savedOutcome(mirror.Saved{Outcome: saved}).condition(v1alpha1.ConditionReady)
		if got.Status != want.Status || got.Reason != want.Reason {
			t.Errorf("%s: got %s and %s, want %s and %s", saved, got.Status, got.Reason, want.Status, want.Reason)
		}
	}
}
