package operator_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

func TestCreateEditAndDeleteReachTheRemoteInOrder(t *testing.T) {
	s := shared(t)
	s.ConfigMap("first", "one")
	s.Mirror("", "")
	equal(t, "the new document", s.Files()[s.Path("configmaps", "first")], fmt.Sprintf(
		"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: first\n  namespace: %s\ndata:\n  value: one\n", s.Namespace))

	s.ConfigMap("second", "one")
	s.SetValue("second", "two")
	s.SetValue("first", "three")
	s.Delete("ConfigMap/second")
	s.ConfigMap("last", "one")
	s.WaitValue("last", "one")

	ns := s.Namespace
	equal(t, "commits", s.Subjects(""), []string{
		"Snapshot " + ns + "/shop: create 1 configmap",
		"Create configmap " + ns + "/second",
		"Set value of configmap " + ns + "/second to two",
		"Set value of configmap " + ns + "/first to three",
		"Delete configmap " + ns + "/second",
		"Create configmap " + ns + "/last",
	})
	equal(t, "branches", s.RunGit("for-each-ref", "--format=%(refname)"), "refs/heads/main")
	equal(t, "fsck", s.RunGit("fsck", "--strict", "--no-dangling"), "")
	equal(t, "attribution", s.RunGit("log", "-1", "--format=%an <%ae> %(trailers:key=Backflow-Author,key=Backflow-Field-Manager,separator=%x2C)", "main"),
		"Backflow <backflow@noreply.invalid> Backflow-Author: unknown,Backflow-Field-Manager: scenario")

	head := s.Head()
	s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool { return st.LastCommit == head && st.Objects == 2 })
	s.Eventually(func() error {
		var branch v1alpha1.GitBranch
		s.Must(s.Client.Get(t.Context(), client.ObjectKey{Namespace: ns, Name: "main"}, &branch))
		if branch.Status.Head != head || branch.Status.LastPushTime == nil {
			return fmt.Errorf("the branch has the status %+v", branch.Status)
		}
		return nil
	})
	equal(t, "commits counted", s.Metric("backflow_commits_total"), 6)
	equal(t, "edits timed", s.Metric("backflow_edit_to_push_seconds_count"), 5)
	equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 0)
	equal(t, "appliers held", s.Metric("appliers_held"), 0)
}

func TestAWindowGathersEditsIntoOneCommit(t *testing.T) {
	s := shared(t)
	s.Mirror("commit: {window: 1h, maxWait: 1h, committer: {name: Shop Robot, email: robot@example.com}}", "")
	s.ConfigMap("a", "one")
	s.ConfigMap("b", "one")
	s.SetValue("a", "two")
	waitRetained(s)
	equal(t, "head while the window is open", s.Head(), "")

	s.Patch(scenario.Branch, "spec: {commit: {window: 200ms}}")
	s.WaitValue("a", "two")
	equal(t, "commits", s.Subjects(""), []string{fmt.Sprintf("Create configmap %[1]s/a and configmap %[1]s/b", s.Namespace)})
	equal(t, "committer", s.RunGit("log", "--format=%cn <%ce>", "main"), "Shop Robot <robot@example.com>")
}

// waitRetained waits until the branch retains an edit.
func waitRetained(s *scenario.Scenario) {
	s.T.Helper()
	s.Eventually(func() error {
		if s.Metric("backflow_retained_bytes") == 0 {
			return errors.New("nothing is retained")
		}
		return nil
	})
}

func TestEditsOutlastAGitOutage(t *testing.T) {
	s := shared(t)
	want := map[string]bool{}
	for i := range 60 {
		s.ConfigMap(fmt.Sprint("cm-", i), "old")
	}
	s.Mirror("", "")
	before := s.Head()

	restore := s.FailGit()
	for i := range 60 {
		if name := fmt.Sprint("cm-", i); i%3 == 0 {
			s.Delete("ConfigMap/" + name)
		} else {
			s.SetValue(name, "new")
			want[s.Path("configmaps", name)] = true
		}
	}
	s.WaitNotReady(scenario.Branch, "503", "retained")
	s.WaitNotReady(scenario.Target, "503")
	status, _ := s.Status(scenario.Target)
	equal(t, "lastCommit during the outage", status.LastCommit, before)

	restore()
	s.WaitValue("cm-59", "new")
	got := map[string]bool{}
	for path, content := range s.Files() {
		got[path] = strings.Contains(content, "value: new")
	}
	equal(t, "files", got, want)
	equal(t, "commits", len(s.Subjects(before)), 60)
	s.WaitReady(scenario.Target)
	equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 0)
}

func TestAChangeInGitSurvivesAnEditOfAnotherField(t *testing.T) {
	s := shared(t)
	s.Commit(map[string]string{"apps/shop/web.yml": deployment})
	s.Create(deployment)
	s.Mirror("", withDeployments)

	// The other commit lands after our fetch, and just before our push.
	var once sync.Once
	s.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "git-receive-pack") {
			once.Do(func() {
				if _, err := s.Repo.Commit("main", "Upgrade", map[string]string{"apps/shop/web.yml": strings.Replace(deployment, "1.0", "2.0", 1)}); err != nil {
					t.Error(err)
				}
			})
		}
		next.ServeHTTP(w, r)
	})
	s.Patch("Deployment/web", "spec: {replicas: 3}")

	want := strings.NewReplacer("1.0", "2.0", "replicas: 2", "replicas: 3").Replace(deployment)
	equal(t, "the file", s.WaitFile("apps/shop/web.yml", "replicas: 3"), want)
	equal(t, "commits", s.Subjects(""), []string{"Edit by hand", "Upgrade", "Scale deployment " + s.Namespace + "/web from 2 to 3"})
	equal(t, "push failures", s.Metric("backflow_push_failures_total"), 0)
}

func TestALiveEditWinsOverGitAndSaysWhatItReplaced(t *testing.T) {
	s := shared(t)
	s.Commit(map[string]string{"apps/shop/web.yaml": deployment})
	s.Create(deployment)
	s.Mirror("", withDeployments)

	s.Commit(map[string]string{"apps/shop/web.yaml": strings.Replace(deployment, "replicas: 2", "replicas: 7", 1)})
	s.Patch("Deployment/web", "spec: {replicas: 3}")
	s.WaitFile("apps/shop/web.yaml", "replicas: 3")
	if body := s.RunGit("log", "-1", "--format=%b", "main"); !strings.Contains(body, "spec.replicas was 7") {
		t.Errorf("the commit does not say what it replaced:\n%s", body)
	}
	s.WaitEvent("GitChangeReplaced", "spec.replicas", "7")
}

func TestAPushWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	s := shared(t)
	s.ConfigMap("a", "zero")
	s.Mirror("", "")
	before := s.Head()

	s.Patch(scenario.Branch, "spec: {suspend: true}")
	s.WaitNotReady(scenario.Branch, "Suspended")
	s.SetValue("a", "one")
	s.SetValue("a", "two")
	var once sync.Once
	s.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		lose := false
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "git-receive-pack") {
			once.Do(func() { lose = true })
		}
		if lose {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
	s.Patch(scenario.Branch, "spec: {suspend: false}")
	s.WaitValue("a", "two")
	s.SetValue("a", "three")
	s.WaitValue("a", "three")
	equal(t, "commits", len(s.Subjects(before)), 3)
	equal(t, "push failures", s.Metric("backflow_push_failures_total"), 1)
}

func TestASnapshotWritesTheLiveValue(t *testing.T) {
	s := shared(t)
	seed := s.Commit(map[string]string{"apps/shop/deep/all.yaml": deployment, "README.md": "Hello\n"})
	s.Create("%s", strings.Replace(deployment, "replicas: 2", "replicas: 5", 1))
	s.Mirror("", "{path: ./apps/shop/, collections: [{resources: [deploy]}, {resources: [Deployment.v1.apps]}]}")
	equal(t, "changed lines", s.ChangedLines(seed), []string{"-  replicas: 2   # peak", "+  replicas: 5   # peak"})

	s.Patch("Deployment/web", "spec: {replicas: 6}")
	s.WaitFile("apps/shop/deep/all.yaml", "replicas: 6")
	equal(t, "edits of an object in two collections", s.Metric("backflow_edit_to_push_seconds_count"), 1)
}

func TestAMissingBranchStartsFromAnother(t *testing.T) {
	s := shared(t)
	base, err := s.Repo.Commit("trunk", "Start", map[string]string{"README.md": "Hello\n"})
	s.Must(err)
	s.ConfigMap("a", "one")
	s.Mirror("createFrom: trunk", "")
	equal(t, "parent", s.RunGit("rev-parse", "main^"), base)
	equal(t, "the other branch", s.RunGit("rev-parse", "trunk"), base)
}

func TestARewrittenBranchGetsTheLiveStateAgain(t *testing.T) {
	s := shared(t)
	seed := s.Commit(map[string]string{"README.md": "Hello\n"})
	s.ConfigMap("a", "one")
	s.Mirror("", "")
	s.RunGit("update-ref", "refs/heads/main", seed)
	s.Reconcile(scenario.Branch)
	s.WaitValue("a", "one")
}

func TestPlacementAndPortableNames(t *testing.T) {
	s := shared(t)
	long := strings.Repeat("x", 252)
	for _, name := range []string{"team:read", "team_read", "Team:Read"} {
		s.Create("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %q}}", name)
	}
	s.ConfigMap("nul", "one")
	s.ConfigMap(long+"a", "one")
	s.ConfigMap(long+"b", "one")
	s.Create(deployment)
	s.Mirror("", `
collections: [{resources: [cm, roles, deployments]}]
placement: {default: "{kind}/{name}.yaml", byResource: {deploy: workloads.json}}`)

	folded := map[string]bool{}
	for _, path := range slices.Sorted(maps.Keys(s.Files())) {
		if folded[strings.ToLower(path)] = true; len(path) > 130 || strings.ContainsAny(path, ":") || strings.Contains(path, "/nul.") {
			t.Errorf("%s is not portable", path)
		}
	}
	equal(t, "distinct paths", len(folded), 7)
	s.WaitFile("apps/shop/role/team_read.yaml", "name: team_read")
	s.WaitFile("apps/shop/workloads.json", `"replicas": 2`)
}
