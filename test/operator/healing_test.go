package operator_test

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

func TestATypoInARunningTargetLosesNoDeletion(t *testing.T) {
	for name, typo := range map[string]string{
		"resource": "collections: [{resources: [configmapz]}]",
		"selector": "collections: [{resources: [cm]}, {resources: [sa], labelSelector: {matchExpressions: [{key: a, operator: in}]}}]",
		"branch":   "gitBranchRef: {name: mian}",
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			s.ConfigMap("doomed", "one")
			s.Mirror("", "")
			s.Patch(scenario.Target, "spec: {%s}", typo)
			s.WaitNotReady(scenario.Target)
			s.Delete("ConfigMap/doomed")

			corrected := "[{resources: [configmaps]}]"
			if name == "selector" {
				corrected = "[{resources: [cm]}, {resources: [sa]}]"
			}
			s.Patch(scenario.Target, "spec: {gitBranchRef: {name: main}, collections: %s}", corrected)
			s.WaitGone(s.Path("configmaps", "doomed"))
		})
	}
}

func TestAnUnpushedDeletionOutlivesARestartAndTheServersHistory(t *testing.T) {
	s := private(t)
	s.ConfigMap("doomed", "one")
	s.RunOperator()
	s.Mirror("", "")

	s.Patch(scenario.Branch, "spec: {url: 'htps://example.com/typo'}")
	s.WaitNotReady(scenario.Target, "spec.url")
	s.Delete("ConfigMap/doomed")
	waitRetained(s)
	s.Must(s.Operator.Stop())
	s.Must(s.Cluster.Compact(t.Context()))

	s.RunOperator()
	s.Reconcile(scenario.Target)
	s.Patch(scenario.Branch, "spec: {url: %q}", s.Repo.URL)
	s.WaitGone(s.Path("configmaps", "doomed"))
}

func TestAnOutageDoesNotHandTheBranchToAYoungerRival(t *testing.T) {
	s := shared(t)
	s.Create(secret, "git", "username: owner, password: any")
	s.ConfigMap("a", "one")
	s.Mirror("{insecure: true, secretRef: {name: git}}", "")
	s.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if user, _, _ := r.BasicAuth(); user == "owner" {
			http.Error(w, "try later", http.StatusServiceUnavailable)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	s.CreateBranch("rival", "")
	s.WaitNotReady("GitBranch/rival", "BranchConflict")
}

func TestAHugeByteLimitIsNoLimit(t *testing.T) {
	s := shared(t)
	s.Mirror("retainedBytesLimit: '9999999999999999999'", "")
	for _, limit := range []string{"10E", "1e30"} {
		s.Patch(scenario.Branch, "spec: {retainedBytesLimit: %q}", limit)
		s.WaitReady(scenario.Branch)
		barrier(s)
	}
	equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 0)
}

func TestMissingSidePermissionsStopNoMirroring(t *testing.T) {
	s := private(t)
	s.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "horizontalpodautoscalers") {
			http.Error(w, "forbidden", http.StatusForbidden)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	s.RunOperator("--namespace", "absent")
	s.Mirror("", "")
	barrier(s)
	s.WaitCondition(scenario.Target, v1alpha1.ConditionReady, metav1.ConditionTrue, "a restart may miss deletions", "absent")
}
