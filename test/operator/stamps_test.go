package operator_test

import "testing"

func TestKustomizesBuildMetadataIsNoEdit(t *testing.T) {
	s := shared(t)
	seed := s.Commit(map[string]string{
		"apps/shop/kustomization.yaml": "resources:\n- a.yaml\nbuildMetadata: [originAnnotations, transformerAnnotations, managedByLabel]\n",
		"apps/shop/a.yaml":             "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  value: one\n",
	})
	s.Create(`{apiVersion: v1, kind: ConfigMap, data: {value: one}, metadata: {name: a,
  labels: {app.kubernetes.io/managed-by: kustomize-v5.0.0}, annotations: {config.kubernetes.io/origin: "path: a.yaml\n"}}}`)
	s.Mirror("", "")
	equal(t, "head after adopting the folder", s.Head(), seed)

	s.SetValue("a", "two")
	s.WaitFile("apps/shop/a.yaml", "two")
	equal(t, "changed lines", s.ChangedLines(seed), []string{"-  value: one", "+  value: two"})
	s.ConfigMap("b", "one")
	s.WaitValue("b", "one")
	equal(t, "number of files", len(s.Files()), 3)
}
