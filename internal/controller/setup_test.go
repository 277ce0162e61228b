package controller

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/event"

	"backflow.dev/backflow/api/v1alpha1"
)

func TestEveryChangeButOneOfStatusWakesAReconciler(t *testing.T) {
	for name, change := range map[string]func(*v1alpha1.GitTarget){
		"status":  func(t *v1alpha1.GitTarget) { t.Status.LastCommit = "new" },
		"spec":    func(t *v1alpha1.GitTarget) { t.Generation++ },
		"label":   func(t *v1alpha1.GitTarget) { t.Labels = map[string]string{"size": "large"} },
		"request": func(t *v1alpha1.GitTarget) { t.Annotations = map[string]string{v1alpha1.ReconcileAnnotation: "now"} },
	} {
		updated := &v1alpha1.GitTarget{}
		change(updated)
		if wakes := notStatus().Update(event.UpdateEvent{ObjectOld: &v1alpha1.GitTarget{}, ObjectNew: updated}); wakes == (name == "status") {
			t.Errorf("a change of %s wakes it: %t", name, wakes)
		}
	}
}
