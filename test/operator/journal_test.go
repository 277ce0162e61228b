package operator_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

func waitJournals(s *scenario.Scenario, want int) {
	s.T.Helper()
	s.Eventually(func() error {
		if got := len(s.JournalSecrets()); got != want {
			return fmt.Errorf("there are %d journals", got)
		}
		return nil
	})
}

func writesJournal(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/secrets/backflow-journal-")
}

// noise is text of some length that hardly compresses.
func noise(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestOnlyAPendingEditIsJournaledAndItOutlivesAKill(t *testing.T) {
	s := private(t)
	sh := newShell(s)
	for _, name := range []string{"a", "doomed", "prompt"} {
		s.ConfigMap(name, "one")
	}
	operator, _ := s.RunWebhook()
	s.Mirror("", "")
	s.WaitReviewed("ConfigMap/a", operator)
	s.WaitJournal(scenario.Target)
	var writes atomic.Int32
	s.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if writesJournal(r) {
			writes.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	s.SetValue("prompt", "two")
	s.WaitValue("prompt", "two")
	barrier(s)
	head := s.Head()

	// A write that those edits caused would come before the one for this edit.
	restore := s.FailGit()
	s.AsUser("alice").SetValue("a", "two")
	s.WaitJournal(scenario.Target, "alice")
	equal(t, "writes of the journal", writes.Load(), 1)
	change := s.WaitPending("Unpushed configmap/a")[0]
	equal(t, "fields", change.Fields, []string{"data.value"})
	sh.run(0, "backflow pending -n NS", change.ID+" configmap NS/a Unpushed alice", "data.value")
	s.AsUser("bob").Delete("ConfigMap/doomed")
	s.WaitJournal(scenario.Target, "alice", "bob")

	operator.Kill()
	s.Must(s.Cluster.Compact(t.Context()))
	restore()
	s.RunWebhook()
	waitEqual(s)
	equal(t, "commits", s.RunGit("log", "--reverse", "--format=%an: %s", head+"..main"),
		fmt.Sprintf("alice: Set value of configmap %[1]s/a to two\nbob: Delete configmap %[1]s/doomed", s.Namespace))
	s.WaitPending()
}

func TestADamagedOrFullJournalIsSaidAndMirroringGoesOn(t *testing.T) {
	s := private(t)
	s.ConfigMap("a", "one")
	s.ConfigMap("large", noise(900_000))
	s.RunOperator()
	s.Mirror("", "")
	waitJournals(s, 1)
	s.Must(s.Operator.Stop())

	secret := s.JournalSecrets()[s.Namespace+"/shop"]
	secret.Data[scenario.JournalKey] = secret.Data[scenario.JournalKey][:40]
	s.Must(s.Client.Update(t.Context(), &secret))
	s.RunOperator()
	s.WaitCondition(scenario.Target, v1alpha1.ConditionReady, metav1.ConditionTrue, "journal is damaged", secret.Name)
	barrier(s)

	s.Patch(scenario.Branch, "spec: {%s}", longWindow)
	s.WaitReady(scenario.Branch)
	large := noise(900_000)
	s.SetValue("large", large)
	s.SetValue("a", "two")
	s.WaitCondition(scenario.Target, v1alpha1.ConditionReady, metav1.ConditionTrue, "journal is full", secret.Name)
	s.WaitJournal(scenario.Target, `"to":"\"two\""`)

	newShell(s).run(0, "backflow save -n NS -m Both")
	s.WaitFile(s.Path("configmaps", "large"), large[:50])
	s.WaitValue("a", "two")
	s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool {
		return !strings.Contains(meta.FindStatusCondition(st.Conditions, v1alpha1.ConditionReady).Message, "journal is full")
	})
	equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 0)
}

// cursorLease is as the releases before the journal wrote it.
const cursorLease = `{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {
  name: %[1]s, labels: {backflow.dev/cursor: "true"},
  annotations: {backflow.dev/ignore: "true", backflow.dev/target: %[2]s/shop, backflow.dev/cursor: '{"format":1,
    "fingerprint":"%[3]x","since":"%[4]s","collections":{"configmaps/%[2]s":
    {"version":"%[5]s","lineage":"%[6]s","deletions":[["","ConfigMap","%[2]s","named","%[5]s"]]}}}'}}}`

func TestTheCursorOfAnEarlierReleaseIsMigrated(t *testing.T) {
	s := shared(t)
	head := s.Commit(map[string]string{
		"apps/shop/named.yaml": document("named", ""), "apps/shop/missed.yaml": document("missed", ""), "apps/shop/unapplied.yaml": document("unapplied", ""),
	})
	s.Create("%s", document("missed", ""))
	s.CreateTarget("shop", "")
	target := s.Get(scenario.Target)
	s.Delete("ConfigMap/missed")

	// A release that derives either hash in another way would not find its predecessor's cursors.
	nameSum := sha256.Sum256([]byte(s.Namespace + "/shop"))
	fingerprint := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", target.GetUID(), s.Get("Namespace/kube-system").GetUID(),
		strings.TrimSuffix(strings.TrimPrefix(s.Repo.URL, "http://"), ".git")+" main", "apps/shop", `[{"resources":["configmaps"]}]{}`))
	home, name := s.In("default"), fmt.Sprintf("backflow-cursor-%x", nameSum[:10])
	home.Create(cursorLease, name, s.Namespace, fingerprint[:16], head, target.GetResourceVersion(), s.Get("Namespace/"+s.Namespace).GetUID())

	s.CreateBranch("main", "")
	s.WaitGone("apps/shop/named.yaml")
	s.WaitGone("apps/shop/missed.yaml")
	s.WaitJournal(scenario.Target)
	s.Eventually(func() error {
		lease := home.Ref("coordination.k8s.io/v1 Lease/" + name)
		if err := s.Client.Get(t.Context(), client.ObjectKeyFromObject(lease), lease); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the Lease is not gone: %w", err)
		}
		return nil
	})
	equal(t, "files", paths(s), []string{"apps/shop/unapplied.yaml"})
}

// advance writes to a cluster until its resourceVersion is past another, and returns it.
func advance(s *scenario.Scenario, past int) int {
	for {
		s.Patch("Namespace/default", "metadata: {annotations: {tick: %q}}", rand.Text())
		version, err := strconv.Atoi(s.Get("Namespace/default").GetResourceVersion())
		if s.Must(err); version > past {
			return version
		}
	}
}

func TestATargetTrustsNoTrailerOfItsNamesakeInAnotherCluster(t *testing.T) {
	s := private(t)
	namesake := scenario.NewStage(t).Scenario(t).In(s.Namespace)
	namesake.Repo = s.Repo
	namesake.Create("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", s.Namespace)
	namesake.RunOperator()
	namesake.Mirror(longWindow, "path: apps/other")
	s.ConfigMap("doomed", "one")
	s.RunOperator()
	s.Mirror("", "")
	waitJournals(s, 1)
	s.Operator.Kill()

	// The namesake's commit covers a range of versions that the deletion's is in.
	namesake.ConfigMap("a", "one")
	before := advance(s, advance(namesake, 0))
	s.Delete("ConfigMap/doomed")
	after := advance(s, 0)
	advance(namesake, after)
	namesake.SetValue("a", "two")
	newShell(namesake).run(0, "backflow save -n NS -m Elsewhere")
	var first, last int
	trailer := s.RunGit("log", "-1", "--format=%(trailers:key=Backflow-Covers,valueonly)", "main")
	if _, err := fmt.Sscanf(trailer, s.Namespace+"/shop configmaps/"+s.Namespace+" %d..%d", &first, &last); err != nil || first > before || last < after {
		t.Fatalf("the trailer %q does not cover the versions from %d to %d", trailer, before, after)
	}

	s.RunOperator()
	s.WaitGone(s.Path("configmaps", "doomed"))
}

func TestAHeldEditOutlivesARevokedGrant(t *testing.T) {
	s := private(t)
	s.ConfigMap("a", "one")
	s.RunOperator()
	s.Mirror("", "")
	head, release := s.Head(), holdList(s)
	s.SetValue("a", "two")
	s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool { return st.HeldEdits == 1 })

	s.Patch(scenario.Branch, "spec: {allowedGitTargets: [{from: Names, names: [elsewhere]}]}")
	s.WaitNotReady(scenario.Target, "GitBranchNotAllowed")
	s.WaitJournal(scenario.Target, `"to":"\"two\""`)
	s.Must(s.Cluster.Compact(t.Context()))
	release()
	s.Patch(scenario.Branch, "spec: {allowedGitTargets: [{from: Same}]}")
	s.WaitValue("a", "two")
	equal(t, "commits", s.Subjects(head), []string{fmt.Sprintf("Set value of configmap %s/a to two", s.Namespace)})
	equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 0)
}

func TestATargetThatIsMadeAnewWhileGitIsDownLosesNothing(t *testing.T) {
	s := private(t)
	s.ConfigMap("a", "one")
	s.ConfigMap("doomed", "one")
	s.RunOperator()
	s.Mirror("", "")
	restore := s.FailGit()
	s.SetValue("a", "two")
	s.WaitPending("Unpushed configmap/a")

	s.Delete(scenario.Target)
	waitJournals(s, 0)
	s.Delete("ConfigMap/doomed")
	s.CreateTarget("shop", "{}")
	s.WaitPending("Unpushed configmap/a", "Held configmap/doomed")
	restore()
	s.WaitValue("a", "two")
	s.WaitGone(s.Path("configmaps", "doomed"))
	equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 0)
}

func TestADeletedTargetNamesTheChangesThatItDrops(t *testing.T) {
	s := private(t)
	s.ConfigMap("a", "one")
	s.RunOperator()
	s.Mirror("", "")
	release := holdList(s)
	defer release()
	s.SetValue("a", "two")
	s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool { return st.HeldEdits == 1 })

	s.Delete(scenario.Target)
	s.WaitEvent("EditsDropped", "was deleted", "configmap "+s.Namespace+"/a (Held)")
	waitJournals(s, 0)
}
