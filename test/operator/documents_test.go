package operator_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

func scale(s *scenario.Scenario, manager string, replicas int) {
	s.T.Helper()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	s.Must(s.Client.SubResource("scale").Patch(s.T.Context(), s.Ref("Deployment/web"), patch, client.FieldOwner(manager)))
}

// settle waits until every earlier write to the Deployment has been judged.
func settle(s *scenario.Scenario, image string) {
	s.T.Helper()
	s.StrategicPatch("Deployment/web", "spec: {template: {spec: {containers: [{name: web, image: %q}]}}}", image)
	s.WaitFile("apps/shop/web.yaml", image)
}

func TestAnAutoscalerMakesNoCommitsAndAPersonMakesOne(t *testing.T) {
	s := shared(t)
	seed := s.Commit(map[string]string{"apps/shop/web.yaml": deployment})
	s.Create(deployment)
	s.Mirror("", withDeployments)
	equal(t, "head after adopting the folder", s.Head(), seed)

	for _, replicas := range []int{6, 3} {
		scale(s, "kube-controller-manager", replicas)
	}
	settle(s, "shop/web:1.1")
	s.Reconcile(scenario.Target)
	equal(t, "changed lines", s.ChangedLines(seed), []string{`-        image: "shop/web:1.0"`, `+        image: "shop/web:1.1"`})

	before := s.Head()
	scale(s, "kubectl", 4)
	s.WaitFile("apps/shop/web.yaml", "replicas: 4   # peak")
	equal(t, "commits", s.Subjects(before), []string{"Scale deployment " + s.Namespace + "/web from 2 to 4"})
}

func TestAnAutoscalerIsKnownByItsTargetWhenNoWriterIsRecorded(t *testing.T) {
	s := shared(t)
	manifest := strings.Replace(deployment, "  replicas: 2   # peak\n", "", 1)
	seed := s.Commit(map[string]string{"apps/shop/web.yaml": manifest})
	s.Create(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	applied := &unstructured.Unstructured{}
	s.Must(yaml.Unmarshal([]byte(manifest), &applied.Object))
	applied.SetNamespace(s.Namespace)
	s.Must(s.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(applied)))
	s.Mirror("", withDeployments)

	scale(s, "kube-controller-manager", 6)
	settle(s, "shop/web:1.1")
	s.Reconcile(scenario.Target)
	equal(t, "changed lines", len(s.ChangedLines(seed)), 2)
}

func TestIgnoredWritersFieldsAndObjectsMakeNoCommits(t *testing.T) {
	s := shared(t)
	s.ConfigMap("a", "one")
	s.Mirror("", `ignore: {managers: ["robot-*"], fields: [data.heartbeat], objects: ["configmap/cache-*"]}`)
	before := s.Head()

	s.Must(s.Client.Patch(t.Context(), s.Ref("ConfigMap/a"),
		client.RawPatch(types.MergePatchType, []byte(`{"data":{"stamp":"1"}}`)), client.FieldOwner("robot-1")))
	s.Patch("ConfigMap/a", "data: {heartbeat: now}")
	s.ConfigMap("cache-1", "one")
	s.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: private, annotations: {%s: 'true'}}}", v1alpha1.IgnoreAnnotation)
	s.SetValue("a", "two")
	s.WaitValue("a", "two")
	s.Reconcile(scenario.Target)
	equal(t, "changed lines", s.ChangedLines(before), []string{"-  value: one", "+  value: two"})
	equal(t, "number of commits", len(s.Subjects(before)), 1)
}

func TestABrokenDocumentIsRefusedAloneUntilItIsMended(t *testing.T) {
	s := shared(t)
	const whole = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: half\ndata:\n  value: one\n  other: \"x\"\n"
	seed := map[string]string{
		"apps/shop/half.yaml": whole, "apps/shop/README.md": "# Shop\n", "apps/shop/values.yaml": "replicas: 3\n",
	}
	s.Commit(seed)
	s.Create(whole)
	s.ConfigMap("a", "one")
	s.Mirror("interval: 200ms", "")

	broken := strings.Replace(whole, `"x"`, `"x`, 1)
	s.Commit(map[string]string{"apps/shop/half.yaml": broken})
	s.SetValue("half", "two")
	s.SetValue("a", "two")
	s.WaitValue("a", "two")
	refused := s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool { return len(st.Refused) == 1 }).Refused[0]
	if refused.Object != "configmap "+s.Namespace+"/half" || refused.File != "apps/shop/half.yaml" || refused.Line == 0 || refused.Reason == "" {
		t.Errorf("status says %+v", refused)
	}
	s.WaitEvent("EditRefused", "apps/shop/half.yaml:")
	equal(t, "the broken file", s.Files()["apps/shop/half.yaml"], broken)
	equal(t, "number of files", len(s.Files()), 4)

	// Mending the file also changes another field, which must survive.
	s.Commit(map[string]string{"apps/shop/half.yaml": strings.Replace(whole, `"x"`, `"y"`, 1)})
	s.WaitFile("apps/shop/half.yaml", "value: two", `other: "y"`)
	s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool { return len(st.Refused) == 0 })
	equal(t, "edits refused", s.Metric("git_writes_dropped_total", "reason", "refused"), 1)
}

func TestAMessageTemplate(t *testing.T) {
	s := shared(t)
	s.Mirror(`commit: {window: 0s, messageTemplate: "chore({{.Target}}): {{lower .Subject}}"}`, "")
	s.ConfigMap("a", "one")
	s.WaitValue("a", "one")
	equal(t, "commits", s.Subjects(""), []string{fmt.Sprintf("chore(%[1]s/shop): create configmap %[1]s/a", s.Namespace)})
}
