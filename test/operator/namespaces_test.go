package operator_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

func TestADeletedNamespaceLeavesAFolderThatCanBeApplied(t *testing.T) {
	s := shared(t)
	team := map[string]string{"team": s.Namespace}
	doomed := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace + "-doomed", Labels: team}}
	empty := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace + "-empty", Labels: team}}
	s.Must(s.Client.Create(t.Context(), doomed))
	s.Must(s.Client.Create(t.Context(), empty))
	for _, in := range []*scenario.Scenario{s, s.In(doomed.Name)} {
		in.Create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {team: %s}}}`, s.Namespace)
	}
	s.Create(`{apiVersion: backflow.dev/v1alpha1, kind: KubeProvider, metadata: {name: %[1]s},
  spec: {clusterWideGitTargets: [{from: Names, names: [%[1]s]}]}}`, s.Namespace)
	s.Mirror("", `{kubeProviderRef: {name: `+s.Namespace+`},
  collections: [{resources: [namespaces, configmaps], namespaces: ["*"], labelSelector: {matchLabels: {team: `+s.Namespace+`}}}]}`)
	const namespaces = "apps/shop/_cluster/namespaces/"
	want := s.Files()
	equal(t, "the number of files", len(want), 4)

	s.Must(s.Client.Delete(t.Context(), doomed))
	s.In(doomed.Name).Delete("ConfigMap/a")
	s.Must(s.Client.Delete(t.Context(), empty))
	s.Delete("ConfigMap/a")
	for _, path := range []string{namespaces + empty.Name + ".yaml", s.Path("configmaps", "a")} {
		s.WaitGone(path)
		delete(want, path)
	}
	equal(t, "files", s.Files(), want)
	got := s.WaitStatus(scenario.Target, func(status v1alpha1.GitTargetStatus) bool { return len(status.Refused) > 0 })
	equal(t, "the refused object", got.Refused[0].Object, "namespace "+doomed.Name)
}
