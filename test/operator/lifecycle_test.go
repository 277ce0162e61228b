package operator_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

func waitWorkers(s *scenario.Scenario, want float64) {
	s.T.Helper()
	s.Eventually(func() error {
		if got, _, err := s.Operator.Metric(s.T.Context(), "backflow_workers", nil); err != nil || got != want {
			return fmt.Errorf("%v workers are running: %w", got, err)
		}
		return nil
	})
}

func TestARestartCommitsNothingAndAConvergedOperatorIsQuiet(t *testing.T) {
	s := private(t)
	s.Create(deployment)
	s.ConfigMap("a", "one")
	s.RunOperator()
	s.Mirror("interval: 200ms", withDeployments)
	s.WaitEvent("Succeeded", "Mirroring")
	s.WaitEvent("Succeeded", " main")
	head, events := s.Head(), len(s.Events())

	s.Must(s.Operator.Stop())
	s.RunOperator()
	s.Reconcile(scenario.Target)
	s.Reconcile(scenario.Branch)
	s.WaitReady(scenario.Target)

	var (
		mu             sync.Mutex
		writes         []string
		reads, fetches atomic.Int32
	)
	s.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet && !writesJournal(r) {
			mu.Lock()
			writes = append(writes, r.Method+" "+r.URL.Path)
			mu.Unlock()
		} else if strings.HasSuffix(r.URL.Path, "/gittargets/shop") || strings.HasSuffix(r.URL.Path, "/gitbranches/main") {
			reads.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	s.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		fetches.Add(1)
		next.ServeHTTP(w, r)
	})
	// Labels wake both reconcilers, and a status is no edit.
	s.Patch(scenario.Target, "metadata: {labels: {wake: up}}")
	s.Patch(scenario.Branch, "metadata: {labels: {wake: up}}")
	s.Must(s.Client.Status().Patch(t.Context(), s.Ref("Deployment/web"), client.RawPatch("application/merge-patch+json", []byte(`{"status":{"replicas":2}}`))))
	s.Eventually(func() error {
		if reads.Load() < 2 || fetches.Load() < 15 {
			return fmt.Errorf("%d reconciles and %d fetches so far", reads.Load(), fetches.Load())
		}
		return nil
	})

	mu.Lock()
	defer mu.Unlock()
	equal(t, "writes", writes, nil)
	equal(t, "head", s.Head(), head)
	equal(t, "Events", len(s.Events()), events)
	status, _ := s.Status(scenario.Target)
	equal(t, "lastCommit", status.LastCommit, head)
}

func TestAShutdownPushesTheOpenWindow(t *testing.T) {
	s := private(t)
	s.ConfigMap("doomed", "one")
	s.RunOperator()
	s.Mirror("commit: {window: 1h, maxWait: 1h}", "")
	s.ConfigMap("a", "one")
	s.Delete("ConfigMap/doomed")
	waitRetained(s)
	s.Must(s.Operator.Stop())
	equal(t, "files", paths(s), []string{s.Path("configmaps", "a")})

	// That push came after the last status write.
	s.RunOperator()
	s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool { return st.LastCommit == s.Head() })
}

// withoutDeletions passes a watch on, but for its DELETED events.
type withoutDeletions struct {
	http.ResponseWriter
	partial string
}

func (w *withoutDeletions) Write(p []byte) (int, error) {
	w.partial += string(p)
	for {
		line, rest, complete := strings.Cut(w.partial, "\n")
		if !complete {
			return len(p), nil
		}
		if w.partial = rest; !strings.HasPrefix(line, `{"type":"DELETED"`) {
			if _, err := fmt.Fprintln(w.ResponseWriter, line); err != nil {
				return 0, err
			}
		}
	}
}

func (w *withoutDeletions) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestAMissedDeleteEventLeavesNothingBehind(t *testing.T) {
	s := private(t)
	var streams atomic.Int32
	s.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("watch") && strings.Contains(r.URL.Path, "/backflow.dev/") {
			r.Header.Del("Accept-Encoding")
			w = &withoutDeletions{ResponseWriter: w}
		} else if strings.HasSuffix(r.URL.Path, "/configmaps") {
			streams.Add(1)
			defer streams.Add(-1)
		}
		next.ServeHTTP(w, r)
	})
	s.RunOperator()
	s.Mirror("", "")
	waitWorkers(s, 1)
	waitJournals(s, 1)

	s.Delete(scenario.Target)
	s.Delete(scenario.Branch)
	waitWorkers(s, 0)
	waitJournals(s, 0)
	s.Eventually(func() error {
		if open := streams.Load(); open > 0 {
			return fmt.Errorf("%d streams are open", open)
		}
		return nil
	})

	// The ghosts in the operator's cache claim neither the branch nor the folder.
	s.ConfigMap("a", "one")
	s.CreateBranch("heir", "")
	s.CreateTarget("heir", "gitBranchRef: {name: heir}")
	s.WaitValue("a", "one")

	// Nor does a ghost admit anybody.
	provider := createProvider(s, "allowedGitTargets: [{from: All}]")
	s.WaitReady(provider)
	s.Delete(provider)
	s.CreateTarget("late", "{gitBranchRef: {name: heir}, kubeProviderRef: {name: %s}, path: latecomer}", s.Namespace)
	s.WaitNotReady("GitTarget/late", "KubeProviderNotFound")
	noneInGit(s, "latecomer")
}

func TestAFailedReadTearsNothingDown(t *testing.T) {
	s := private(t)
	s.Create(secret, "git", "username: anyone, password: anything")
	s.ConfigMap("a", "one")
	s.RunOperator()
	s.Mirror("{insecure: true, secretRef: {name: git}}", "")

	for i, path := range []string{"/secrets/git", "/gitbranches/main", "/gittargets/shop"} {
		var failures atomic.Int32
		s.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, path) {
				failures.Add(1)
				http.Error(w, "try later", http.StatusInternalServerError)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		s.Patch(scenario.Branch, "metadata: {labels: {round: '%d'}}", i)
		s.Patch(scenario.Target, "metadata: {labels: {round: '%d'}}", i)
		s.Eventually(func() error {
			if failures.Load() < 2 {
				return fmt.Errorf("%s has not been retried", path)
			}
			return nil
		})
		before := s.Head()
		s.SetValue("a", fmt.Sprint("round", i))
		s.WaitValue("a", fmt.Sprint("round", i))
		equal(t, "commits", s.Subjects(before), []string{fmt.Sprintf("Set value of configmap %s/a to round%d", s.Namespace, i)})
	}

	s.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/secrets/git") {
			http.Error(w, "not this one", http.StatusForbidden)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	before := s.Head()
	s.Patch(scenario.Branch, "spec: {suspend: true}")
	s.WaitNotReady(scenario.Target, "GitBranchNotReady", "spec.suspend was applied", "not this one")
	s.SetValue("a", "suspended")
	waitRetained(s)
	equal(t, "the head of a suspended branch", s.Head(), before)
	s.Proxy.Intercept(nil)
	s.Patch(scenario.Branch, "spec: {suspend: false}")
	s.WaitValue("a", "suspended")
}

func TestTheJournalOfATargetDeletedDuringDowntimeIsReaped(t *testing.T) {
	s := private(t)
	s.RunOperator()
	s.Mirror("", "")
	waitJournals(s, 1)
	s.Must(s.Operator.Stop())
	s.Delete(scenario.Target)
	s.RunOperator()
	waitJournals(s, 0)
}
