package controller

import (
	"testing"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/coverage"
	"backflow.dev/backflow/internal/object"
)

func TestWhenAFoundApplierIsForgotten(t *testing.T) {
	found := object.Applier{Tool: argotool.Tool, Namespace: "argocd", Name: "shop"}
	for name, test := range map[string]struct {
		change func(*v1alpha1.GitTarget)
		kept   bool
	}{
		"another setting":  {func(t *v1alpha1.GitTarget) { t.Spec.Suspend = true }, true},
		"another spelling": {func(t *v1alpha1.GitTarget) { t.Spec.Path = "./apps/shop/" }, true},
		"a lost status":    {func(t *v1alpha1.GitTarget) { t.Status.Applier = nil }, true},
		"another path":     {func(t *v1alpha1.GitTarget) { t.Spec.Path = "apps/blog" }, false},
		"another branch":   {func(t *v1alpha1.GitTarget) { t.Spec.GitBranchRef.Name = "other" }, false},
		"another cluster":  {func(t *v1alpha1.GitTarget) { t.Spec.KubeProviderRef.Name = "other" }, false},
		"a named applier":  {func(t *v1alpha1.GitTarget) { t.Spec.Applier = &v1alpha1.Applier{Name: "other"} }, false},
	} {
		target := &v1alpha1.GitTarget{Spec: v1alpha1.GitTargetSpec{Path: "apps/shop"}}
		n := &note{applier: foundApplier(target, found)}
		recallApplier(target, n)
		test.change(target)
		recallApplier(target, n)
		if (coverage.ApplierOf(target) == found) != test.kept || (target.Status.Applier != nil) != test.kept || test.kept && !isExpected(target) {
			t.Errorf("after %s, the applier is %s, and the status has %v", name, coverage.ApplierOf(target), target.Status.Applier)
		}
	}
}
