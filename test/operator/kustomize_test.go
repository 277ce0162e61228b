package operator_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

func TestAnOverlayIsEditedStallsWhileBrokenAndRecovers(t *testing.T) {
	s := shared(t)
	const (
		overlay = "apps/shop/kustomization.yaml"
		patch   = "apps/shop/patches/deployment-web.yaml"
		base    = "base/kustomization.yaml"
		// generated ends in the hash of its data.
		generated = "flags-9hhk6fm9td"
	)
	adopted := s.Commit(map[string]string{
		base:            "resources: [web.yaml]\n",
		"base/web.yaml": deployment,
		overlay: fmt.Sprintf("namespace: %s\nresources:\n- ../../base\nimages:\n- name: shop/web\n  newTag: \"1.0\"\n"+
			"configMapGenerator:\n- name: flags\n  literals:\n  - value=one\n", s.Namespace),
	})
	s.Create("%s", deployment)
	s.ConfigMap(generated, "one")
	s.Mirror("interval: 1s", withDeployments)
	equal(t, "head after adoption", s.Head(), adopted)

	s.StrategicPatch("Deployment/web", "spec: {template: {spec: {containers: [{name: web, image: 'shop/web:1.1'}]}}}")
	s.WaitFile(overlay, "1.1")
	s.SetValue(generated, "two")
	s.SetValue(generated, "three")
	s.WaitFile(overlay, "value=three")
	equal(t, "changed lines", s.ChangedLines(adopted), []string{`-  newTag: "1.0"`, `+  newTag: "1.1"`, "-  - value=one", "+  - value=three"})
	s.Patch("Deployment/web", "spec: {replicas: 3}")
	s.WaitFile(patch, "replicas: 3")

	broken := s.Commit(map[string]string{base: "resources: [web.yaml]\nnamePrefx: a-\n"})
	s.Reconcile(scenario.Branch)
	s.Patch("Deployment/web", "spec: {replicas: 2}")
	s.WaitCondition(scenario.Target, v1alpha1.ConditionRenderMatchesLive, metav1.ConditionFalse, base+":2", "namePrefx")
	equal(t, "head while broken", s.Head(), broken)

	fixed := s.Commit(map[string]string{base: "resources: [web.yaml]\n"})
	s.WaitGone(patch)
	s.WaitReady(scenario.Target)
	equal(t, "changed files", s.RunGit("diff", "--name-status", fixed, "main"), "M\t"+overlay+"\nD\t"+patch)
}
