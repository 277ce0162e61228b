package operator_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

// holdList keeps every list of ServiceAccounts open until release is called,
// and adds them to the target.
func holdList(s *scenario.Scenario) (release func()) {
	s.T.Helper()
	released := make(chan struct{})
	s.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/serviceaccounts") {
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
	s.Patch(scenario.Target, "spec: {collections: [{resources: [configmaps]}, {resources: [serviceaccounts]}]}")
	s.WaitCondition(scenario.Target, v1alpha1.ConditionRenderMatchesLive, metav1.ConditionUnknown)
	return func() { close(released) }
}

func waitDropped(s *scenario.Scenario, reason string, want float64) {
	s.T.Helper()
	s.Eventually(func() error {
		if got := s.Metric("git_writes_dropped_total", "reason", reason); got != want {
			return fmt.Errorf("%v edits were dropped as %s, want %v", got, reason, want)
		}
		return nil
	})
}

// loggedDrops adds up what the operator's log says was dropped.
func loggedDrops(s *scenario.Scenario) (total struct{ Edits, Deletions int }) {
	for line := range strings.Lines(s.Operator.Logs()) {
		if entry := total; strings.Contains(line, "Dropped edits") && strings.Contains(line, s.Namespace) {
			s.Must(json.Unmarshal([]byte(line), &entry))
			total.Edits, total.Deletions = total.Edits+entry.Edits, total.Deletions+entry.Deletions
		}
	}
	return total
}

func TestEditsAreHeldBehindASlowListAndLandInOrder(t *testing.T) {
	s := private(t)
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range 3000 {
		creating.Go(func() error { return s.TryCreate("{apiVersion: v1, kind: ServiceAccount, metadata: {name: sa-%d}}", i) })
	}
	s.Must(creating.Wait())
	for i := range 40 {
		s.ConfigMap(fmt.Sprint("cm-", i), "old")
	}
	s.RunOperator()
	s.Mirror("", "")
	before := s.Head()

	release := holdList(s)
	want := []string{"Snapshot " + s.Namespace + "/shop: create 3000 serviceaccounts"}
	for i := range 200 {
		if i%10 == 9 {
			s.Delete(fmt.Sprint("ConfigMap/cm-", 20+i/10))
			want = append(want, fmt.Sprintf("Delete configmap %s/cm-%d", s.Namespace, 20+i/10))
		} else {
			s.SetValue(fmt.Sprint("cm-", i%20), fmt.Sprint("v", i))
			want = append(want, fmt.Sprintf("Set value of configmap %s/cm-%d to v%d", s.Namespace, i%20, i))
		}
	}
	s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool { return st.HeldEdits == 200 })
	s.WaitCondition(scenario.Target, v1alpha1.ConditionRenderMatchesLive, metav1.ConditionUnknown)
	equal(t, "held edits", s.Metric("backflow_held_edits"), 200)
	equal(t, "head while the list is open", s.Head(), before)

	release()
	s.WaitCondition(scenario.Target, v1alpha1.ConditionRenderMatchesLive, metav1.ConditionTrue)
	s.WaitGone(s.Path("configmaps", "cm-39"))
	equal(t, "commits", s.Subjects(before), want)
	equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 0)
}

func TestAHoldThatTimesOutIsCountedAndMadeUpFor(t *testing.T) {
	s := private(t)
	for _, name := range []string{"a", "b", "c"} {
		s.ConfigMap(name, "old")
	}
	s.RunOperator()
	s.Mirror("", "")

	release := holdList(s)
	s.SetValue("a", "one")
	s.SetValue("a", "two")
	s.SetValue("b", "one")
	s.Delete("ConfigMap/b")
	s.Delete("ConfigMap/c")
	s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool { return st.HeldEdits == 5 })
	s.Patch(scenario.Target, "spec: {fidelity: {holdTimeout: 2s}}")
	waitDropped(s, "render_fidelity_pending", 5)
	s.WaitEvent("EditsDropped", "dropped: 5, deletions among them: 2")
	s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool {
		return len(st.Dropped) == 1 && st.Dropped[0].Reason == "render_fidelity_pending" && st.Dropped[0].Edits == 5 && st.Dropped[0].Deletions == 2
	})

	s.WaitValue("a", "two")
	s.WaitGone(s.Path("configmaps", "c"))
	release()
	s.WaitReady(scenario.Target)
	equal(t, "files", paths(s), []string{s.Path("configmaps", "a")})
	equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 5)
	equal(t, "drops logged", loggedDrops(s), struct{ Edits, Deletions int }{5, 2})
}

func TestEditsPastTheByteLimitAreCountedAndMadeUpFor(t *testing.T) {
	s := shared(t)
	for _, name := range []string{"a", "b", "c"} {
		s.ConfigMap(name, "old")
	}
	s.Mirror("retainedBytesLimit: 64Ki", "")
	s.Patch(scenario.Branch, "spec: {suspend: true}")
	s.WaitNotReady(scenario.Target, "suspend")
	head := s.Head()

	s.SetValue("a", "one")
	s.Delete("ConfigMap/b")
	s.Delete("ConfigMap/c")
	large := strings.Repeat("x", 100<<10)
	s.ConfigMap("large", large)
	waitDropped(s, "retained_bytes", 4)
	s.SetValue("a", "two")
	equal(t, "head while suspended", s.Head(), head)

	s.Patch(scenario.Branch, "spec: {suspend: false}")
	s.WaitValue("large", large)
	s.WaitValue("a", "two")
	s.WaitGone(s.Path("configmaps", "c"))
	equal(t, "number of files", len(s.Files()), 2)
	equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 4)
	equal(t, "drops logged", loggedDrops(s), struct{ Edits, Deletions int }{4, 2})
}

const ingressSettings = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ingress\ndata:\n  host: %s\n  script: echo ${HOME}\n"

// divergingShop has a token in Git that something has substituted in the cluster.
func divergingShop(s *scenario.Scenario, branchSpec, targetSpec string) (head string) {
	s.T.Helper()
	head = s.Commit(map[string]string{
		"apps/shop/ingress.yaml": fmt.Sprintf(ingressSettings, "${DOMAIN}"), "apps/shop/doomed.yaml": document("doomed", ""),
	})
	s.Create(ingressSettings, "secret.example.com")
	s.Create("%s", document("doomed", ""))
	s.ConfigMap("a", "one")
	s.CreateBranch("main", "%s", branchSpec)
	s.CreateTarget("shop", "%s", targetSpec)
	c := s.WaitCondition(scenario.Target, v1alpha1.ConditionRenderMatchesLive, metav1.ConditionFalse, "apps/shop/ingress.yaml:6", "data.host", "${DOMAIN}")
	if strings.Contains(c.Message, "secret.example.com") {
		s.T.Errorf("the condition shows the live value: %s", c.Message)
	}
	return head
}

func TestAStalledTargetRecoversWhenTheFolderIsFixed(t *testing.T) {
	for name, test := range map[string]struct{ branchSpec, annotation string }{
		"by itself":             {branchSpec: "interval: 200ms"},
		"on request":            {branchSpec: "interval: 1h", annotation: v1alpha1.ReconcileAnnotation},
		"on request, its alias": {branchSpec: "interval: 1h", annotation: "reconcile.configbutler.ai/requestedAt"},
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			head := divergingShop(s, test.branchSpec, "collections: [{resources: [cm, sa]}]")
			s.WaitCondition(scenario.Target, v1alpha1.ConditionStalled, metav1.ConditionTrue, "Diverged")
			s.SetValue("a", "two")
			s.Delete("ConfigMap/doomed")
			s.Create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}")
			waitDropped(s, "render_fidelity_diverged", 3)
			s.Reconcile(scenario.Target)
			equal(t, "head while stalled", s.Head(), head)

			s.Commit(map[string]string{"apps/shop/ingress.yaml": fmt.Sprintf(ingressSettings, "secret.example.com")})
			if test.annotation != "" {
				s.Patch(scenario.Target, "metadata: {annotations: {%q: now}}", test.annotation)
				s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool { return st.LastHandledReconcileAt == "now" })
			}
			s.WaitCondition(scenario.Target, v1alpha1.ConditionRenderMatchesLive, metav1.ConditionTrue)
			s.WaitValue("a", "two")
			s.WaitFile(s.Path("serviceaccounts", "robot"))
			s.WaitGone("apps/shop/doomed.yaml")

			s.Patch("ConfigMap/ingress", "data: {script: 'ls ${HOME}'}")
			s.WaitFile("apps/shop/ingress.yaml", "ls ${HOME}")
			equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 3)
		})
	}
}

func TestIsolateStopsOnlyTheDivergingObject(t *testing.T) {
	s := shared(t)
	divergingShop(s, "interval: 200ms", "fidelity: {onDivergence: Isolate}")
	s.Patch("ConfigMap/ingress", "data: {extra: kept-out}")
	s.SetValue("a", "two")
	s.WaitValue("a", "two")
	waitDropped(s, "render_fidelity_diverged", 1)
	equal(t, "the diverging document", s.Files()["apps/shop/ingress.yaml"], fmt.Sprintf(ingressSettings, "${DOMAIN}"))

	s.Commit(map[string]string{"apps/shop/ingress.yaml": fmt.Sprintf(ingressSettings, "secret.example.com")})
	s.WaitFile("apps/shop/ingress.yaml", "extra: kept-out")
}

func TestASuspendedTargetCatchesUpWhenResumed(t *testing.T) {
	s := shared(t)
	s.ConfigMap("a", "one")
	s.ConfigMap("doomed", "one")
	s.Mirror("", "")
	s.CreateTarget("witness", "{path: witness, placement: {default: '{name}.yaml'}}")
	s.WaitReady("GitTarget/witness")
	s.Patch(scenario.Target, "spec: {suspend: true}")
	s.WaitCondition(scenario.Target, v1alpha1.ConditionStreamsRunning, metav1.ConditionFalse, "Suspended")

	s.Delete("ConfigMap/doomed")
	s.SetValue("a", "two")
	s.WaitFile("witness/a.yaml", "two")
	s.WaitValue("a", "one")

	s.Patch(scenario.Target, "spec: {suspend: false}")
	s.WaitValue("a", "two")
	s.WaitGone(s.Path("configmaps", "doomed"))
}
