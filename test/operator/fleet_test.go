package operator_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"backflow.dev/backflow/api/v1alpha1"
)

func TestAFolderThatAnotherRepositoryShares(t *testing.T) {
	s := private(t)
	shop, home, platform := fleet{s, s.In("default")}, s.In("default"), s.In(s.Namespace)
	var err error
	platform.Repo, err = s.Git.Create(s.Namespace + "-fleet")
	s.Must(err)
	s.Define("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations")
	s.Define("source.toolkit.fluxcd.io/v1", "GitRepository", "gitrepositories")

	const (
		source  = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: %s}, spec: {url: %q, ref: {branch: main}}}\n"
		applier = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s}, spec: {path: %s, sourceRef: {kind: GitRepository, name: %s}}}\n"
	)
	documents, cluster := map[string]string{}, func(name string, dirs ...string) map[string]string {
		text := fmt.Sprintf(source+"---\n"+source+"---\n"+applier, "root", platform.Repo.URL, "fleet", s.Repo.URL, "root", "clusters/"+name, "root")
		for _, dir := range dirs {
			text += "---\n" + fmt.Sprintf(applier, dir, dir, "fleet")
		}
		return map[string]string{"clusters/" + name + "/sync.yaml": text}
	}
	for _, name := range []string{"both", "own", "manual"} {
		documents[name+"/map.yaml"] = fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata:\n  value: one\n", name)
	}
	head := s.Commit(documents)
	platform.Commit(cluster("staging", "both", "own"))
	platform.Commit(cluster("production", "both", "other"))
	s.Eventually(func() error { return s.TryCreate(source, "fleet", s.Repo.URL) })
	s.Create(source, "root", platform.Repo.URL)
	shop.apply("manual", "manual")
	s.Create(applier, "root, labels: {mirror: never}", "clusters/staging", "root")
	for _, name := range []string{"both", "own"} {
		shop.apply(name, name)
		s.Patch("kustomize.toolkit.fluxcd.io/v1 Kustomization/"+name, "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: root, kustomize.toolkit.fluxcd.io/namespace: %s}}", s.Namespace)
	}
	waitRefused := func(name string, words ...string) {
		t.Helper()
		home.WaitStatus("GitTarget/"+name, func(status v1alpha1.GitTargetStatus) bool {
			return len(status.Pending) == 1 && status.Pending[0].Reason == "Refused" &&
				!slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(status.Pending[0].Message, word) })
		})
	}

	t.Log("The set reads the fleet's repository, although it covers no applier of that")
	operator := s.RunOperator()
	s.Create(`{apiVersion: backflow.dev/v1alpha1, kind: GitTargetSet, metadata: {name: all}, spec: {
  appliers: {labelSelector: {matchExpressions: [{key: mirror, operator: DoesNotExist}]}},
  repositories: [{url: %q, gitBranch: &settings {commit: {window: 0s}, interval: 200ms, insecure: true}}, {url: %q, gitBranch: *settings}]}}`, s.Repo.URL, platform.Repo.URL)
	shop.waitSet("all", v1alpha1.ReasonSucceeded, "3 of 4")
	s.As("kubectl-edit").SetValue("both", "two")
	waitRefused("both", "clusters/production/sync.yaml", "clusters/staging/sync.yaml", s.Namespace+"-fleet, branch main")
	equal(t, "head", s.Head(), head)
	s.As("kubectl-edit").SetValue("own", "two")
	s.WaitFile("own/map.yaml", "value: two")

	t.Log("Its later commits count")
	platform.Commit(cluster("production", "own"))
	head = s.Head()
	s.WaitFile("both/map.yaml", "value: two")
	equal(t, "changes", s.RunGit("diff", "--name-only", head, "main"), "both/map.yaml")
	head = s.Head()

	t.Log("At a start, edits wait for it, and only that of the shared folder is refused")
	s.Must(operator.Stop())
	answer := make(chan struct{})
	platform.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		select {
		case <-answer:
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	s.As("kubectl-edit").SetValue("own", "three")
	s.As("kubectl-edit").SetValue("both", "three")
	s.RunOperator()
	time.Sleep(3 * time.Second)
	equal(t, "head", s.Head(), head)
	close(answer)
	waitRefused("own", "clusters/production/sync.yaml")
	s.WaitFile("both/map.yaml", "value: three")
	equal(t, "edits refused", home.Metric("git_writes_dropped_total", "name", "both", "reason", "refused"), 0)

	t.Log("Its outage holds up only the appliers that come from it")
	head = s.Head()
	platform.Repo.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
	})
	waitRefused("own", "cannot be read")
	s.As("kubectl-edit").SetValue("both", "four")
	waitRefused("both", "cannot be read")
	equal(t, "head", s.Head(), head)
	s.As("kubectl-edit").SetValue("manual", "two")
	s.WaitFile("manual/map.yaml", "value: two")
	platform.Repo.Intercept(nil)
	s.WaitFile("both/map.yaml", "value: four")
	waitRefused("own", "clusters/production/sync.yaml")
}
