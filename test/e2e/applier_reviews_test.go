//go:build e2e

package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster/gitea"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

// withPullRequests replaces the operator by one with the webhooks, for branches that take nothing but pull requests.
func withPullRequests(t *testing.T, r *rig, host *gitea.Server) {
	s := r.shop(t)
	s.Operator.Kill()
	_, address := s.RunWebhook("--log-level=debug", "--cluster-name=production")
	stories := map[string]func(*testing.T){
		"MergingRollsNothing":      func(t *testing.T) { mergingRollsNothing(newReviewedFleet(r.shop(t), host, 4)) },
		"ClosingTakesItBack":       func(t *testing.T) { closingTakesItBack(newReviewedFleet(r.shop(t), host, 3)) },
		"EditsOfChartsAreReviewed": func(t *testing.T) { editsOfChartsAreReviewed(r.shop(t), host) },
		"TwoMergeInEitherOrder":    func(t *testing.T) { twoMergeInEitherOrder(newReviewedFleet(r.shop(t), host, 1)) },
	}
	if r.product == (argoCD{gitops.ArgoV2}) {
		clear(stories) // they turn on Git and on Backflow, so one version of Argo CD shows them
	}
	if r.product == (fluxCD{}) {
		stories["AFaultyHostLosesNothing"] = func(t *testing.T) { aFaultyHostLosesNothing(newReviewedFleet(r.shop(t), host, 1)) }
		stories["ADroppedCommitStaysOut"] = func(t *testing.T) { aDroppedCommitStaysOut(newReviewedFleet(r.shop(t), host, 3)) }
	}
	together(t, stories)
	t.Run("AReviewOutlivesTheOperator", func(t *testing.T) {
		s := r.shop(t)
		s.ConfigMap("found", "one")
		aReviewOutlivesTheOperator(newReviewedFleet(s, host, 4), address)
	})
}

// reviewedFleet is a fleet in a kustomization on Gitea. Backflow has its default settings, but for a short commit window.
type reviewedFleet struct {
	*fleet
	host *gitea.Server
	repo *gitea.Repo
	// compares has the diff option that lets an Application be Synced during a review. One version of Argo CD goes without.
	compares string
}

const listing = "apps/shop/kustomization.yaml"

func newReviewedFleet(s *shop, host *gitea.Server, size int) *reviewedFleet {
	f := &reviewedFleet{fleet: emptyFleet(s), host: host}
	files := f.addDeployments(size)
	files[listing] = "resources:\n- " + strings.Join(f.names, ".yaml\n- ") + ".yaml\n"
	f.open(files, func(repository string) func(*unstructured.Unstructured) {
		return s.with("Application", "spec.source", fmt.Sprintf("{repoURL: %q, targetRevision: main, path: apps/shop}", repository))
	})
	return f
}

// open has the applier follow a new repository with some files, and mirrors what it makes of them.
func (f *reviewedFleet) open(files map[string]string, sources func(repository string) func(*unstructured.Unstructured)) {
	s, host := f.shop, f.host
	var err error
	f.repo, err = host.NewRepo(files)
	s.Must(err)
	f.watch()
	if s.rig.product == (argoCD{gitops.ArgoV3}) {
		f.compares = "ServerSideDiff=true,IncludeMutationWebhook=true"
	}
	s.install(s.applier, s.with("GitRepository", "spec.url", f.repo.URL), func(obj *unstructured.Unstructured) {
		if obj.GetKind() == "Application" {
			s.Must(unstructured.SetNestedField(obj.Object, f.compares, "metadata", "annotations", "argocd.argoproj.io/compare-options"))
		}
	}, sources(f.repo.URL))
	f.waitStates(func(states []string) bool { return len(states) == 1 }, f.names...)
	s.Create("{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {username: %s, password: %q}}", gitea.Bot, host.Token)
	s.CreateBranch("main", "{url: %q, insecure: true, secretRef: {name: git}, pullRequest: {provider: gitea, labels: [live], reviewers: [%s]}}", f.repo.URL, gitea.Person)
	s.createTarget(s.applier, "collections: [{resources: [deployments, configmaps]}], prune: {delay: 0s},")
	s.objects = append(s.objects, s.Ref(scenario.Branch))
	s.WaitReady(scenario.Target)
	s.WaitReviewed("Deployment/"+f.names[0], s.Operator)
}

// waitRequest waits until a pull request has a diff with exactly some lines.
func (f *reviewedFleet) waitRequest(number int, lines ...string) (pr gitea.PullRequest) {
	f.T.Helper()
	f.Eventually(func() (err error) {
		if pr, err = f.repo.PullRequest(number); err != nil {
			return err
		}
		diff, err := f.repo.Diff(number)
		var changed []string
		for line := range strings.SplitSeq(diff, "\n") {
			if len(line) > 1 && strings.ContainsRune("+-", rune(line[0])) && !strings.HasPrefix(line, "+++") && !strings.HasPrefix(line, "---") {
				changed = append(changed, line[:1]+strings.TrimSpace(line[1:]))
			}
		}
		if err == nil && (pr.State != "open" || len(lines) > 0 && !slices.Equal(changed, lines)) {
			err = fmt.Errorf("pull request %d is %s, and changes %q; want %q", number, pr.State, changed, lines)
		}
		return err
	})
	return pr
}

func (f *reviewedFleet) expectRequests(count int) {
	f.T.Helper()
	if all, err := f.repo.PullRequests(); err != nil || len(all) != count {
		f.T.Errorf("want %d pull requests, have %+v, %v", count, all, err)
	}
}

func (f *reviewedFleet) head() string {
	f.T.Helper()
	head, err := f.repo.Head(gitea.Main)
	f.Must(err)
	return head
}

// merge leaves it to the applier's source to tell Backflow, and waits until the merge is applied.
func (f *reviewedFleet) merge(number int, method gitea.Method) {
	f.T.Helper()
	f.Must(f.repo.Merge(number, method))
	f.waitReleased()
}

func (f *reviewedFleet) waitReleased() {
	f.T.Helper()
	head := f.head()
	f.fetch()
	f.WaitStatus(scenario.Target, func(status v1alpha1.GitTargetStatus) bool { return status.LastAppliedCommit == head })
}

// rerun has the applier apply main once more.
func (f *reviewedFleet) rerun() {
	f.T.Helper()
	if argo, isArgo := f.rig.product.(argoCD); isArgo {
		argo.release(f.shop, f.head())
	} else {
		f.rig.product.rerun(f.shop, f.applier)
	}
}

func mergingRollsNothing(f *reviewedFleet) {
	for i, method := range []gitea.Method{gitea.Merge, gitea.Squash, gitea.Rebase} {
		f.edit(i, fleetEdits()[0])
		pr := f.waitRequest(i+1, "-image: web:1", "+image: web:2")
		if pending := f.WaitPending("InReview deployment/" + f.names[i]); pending[0].URL != pr.URL {
			f.T.Errorf("status has the address %q, want %q", pending[0].URL, pr.URL)
		}
		if i == 0 {
			f.expectDescribed(pr.Number)
			if f.compares != "" {
				waitControlled(f.In(f.applier.namespace), f.applierRef(f.applier), "{.status.sync.status}", "Synced")
			}
			f.rerun()
		}
		f.merge(pr.Number, method)
		f.WaitPending()
	}

	f.T.Log("A reviewer's value wins, and a further edit is only added to their commit")
	f.edit(3, fleetEdits()[0])
	pr := f.waitRequest(4, "-image: web:1", "+image: web:2")
	_, err := f.repo.Commit(pr.Branch, "Use the fixed build", map[string]string{f.file(3): strings.Replace(deployment(f.names[3]), "web:1", "web:3", 1)})
	f.Must(err)
	f.Must(f.host.Call(gitea.Person, http.MethodPatch, f.repo.Path+"/pulls/4", map[string]string{"title": "Hold on"}, nil))
	f.edit(3, "spec: {replicas: 3}")
	f.Eventually(func() error {
		if pr = f.waitRequest(4, "-replicas: 2", "+replicas: 3", "-image: web:1", "+image: web:3"); !strings.Contains(pr.Body, "spec.replicas") || pr.Title != "Hold on" {
			return fmt.Errorf("the text is %s\n%s", pr.Title, pr.Body)
		}
		return nil
	})
	f.merge(4, gitea.Squash)
	f.WaitPending()
	f.waitHas(3, 4, "web:3", "replicas: 3")

	merged := f.head()
	f.Reconcile(scenario.Target)
	f.WaitReady(scenario.Target)
	f.WaitPending()
	f.waitStates(func(states []string) bool { return len(states) == 2 }, f.names[:3]...)
	f.expectRequests(4)
	f.expectNoSync()
	if branches, err := f.repo.Git("branch", "--format=%(refname:short)"); f.head() != merged || branches != gitea.Main {
		f.T.Errorf("main has moved on from the last merge, or side branches are left: %q, %v", branches, err)
	}
}

func (f *reviewedFleet) expectDescribed(number int) {
	f.T.Helper()
	pr, err := f.repo.PullRequest(number)
	f.Must(err)
	text := fmt.Sprint(pr.Title, "\n", pr.Body, pr.Labels, pr.Reviewers)
	for _, words := range []string{"web-0", "alice:\n", "web:1 -> web:2", "`production`", "already live", "**Merge**", "**Close**", "up to 24h", "[live] [alice]"} {
		if !strings.Contains(text, words) {
			f.T.Errorf("the pull request lacks %q:\n%s", words, text)
		}
	}
	f.WaitEvent("Proposed", pr.URL)
}

func closingTakesItBack(f *reviewedFleet) {
	f.edit(0, fleetEdits()[0])
	f.edit(1, "spec: {replicas: 5}")
	f.waitRequest(1, "-image: web:1", "+image: web:2", "-replicas: 2", "+replicas: 5")

	f.T.Log("What is taken back live leaves the pull request")
	f.edit(1, "spec: {replicas: 2}")
	f.waitRequest(1, "-image: web:1", "+image: web:2")
	f.WaitPending("InReview deployment/web-0")

	f.Must(f.repo.Close(1))
	f.Reconcile(scenario.Branch)
	f.waitHas(0, 3, "web:1")
	f.WaitEvent("NotMirrored", "was closed")

	f.T.Log("A pull request with nothing left is closed")
	f.edit(2, "spec: {replicas: 5}")
	f.waitRequest(2, "-replicas: 2", "+replicas: 5")
	f.edit(2, "spec: {replicas: 2}")
	f.Eventually(func() error {
		pr, err := f.repo.PullRequest(2)
		if err == nil && pr.State != "closed" {
			err = fmt.Errorf("it is %s", pr.State)
		}
		return err
	})

	f.T.Log("A new object outlasts the closing, and no snapshot proposes it again")
	f.alice.As("kubectl-create").ConfigMap("unwanted", "one")
	f.waitRequest(3)
	f.Must(f.repo.Close(3))
	f.Reconcile(scenario.Branch)
	f.WaitPending()
	f.Reconcile(scenario.Target)
	f.WaitReady(scenario.Target)
	f.WaitPending()
	f.expectRequests(3)
}

func twoMergeInEitherOrder(f *reviewedFleet) {
	for i, user := range []string{"alice", "bob"} {
		f.AsUser(user).As("kubectl-create").ConfigMap(user, "one")
		f.waitRequest(i + 1)
	}
	f.T.Log("Carol's edit of Alice's object joins Alice's pull request")
	f.AsUser("carol").As("kubectl-edit").SetValue("alice", "two")
	f.WaitPending("InReview configmap/alice", "InReview configmap/bob")

	f.T.Log("A release that adds a line to the same list is deployed meanwhile")
	_, err := f.repo.Commit(gitea.Main, "Release", map[string]string{
		listing: "resources:\n- web-0.yaml\n- release.yaml\n", "apps/shop/release.yaml": document("release", "one"),
	})
	f.Must(err)
	f.waitReleased()
	f.waitLive(values{"alice": "two", "bob": "one", "release": "one"})

	f.merge(2, gitea.Merge)
	f.merge(1, gitea.Squash)
	f.WaitPending()
	files, err := f.repo.Files(gitea.Main)
	f.Must(err)
	if lines := strings.Count(files[listing], "\n- "); lines != 4 {
		f.T.Errorf("the kustomization is\n%s", files[listing])
	}
	f.waitLive(values{"alice": "two", "bob": "one", "release": "one"})

	f.T.Log("A deletion needs no approval but the merge")
	f.alice.Delete("ConfigMap/release")
	if pr := f.waitRequest(3); !strings.Contains(pr.Body, "**Merging deletes** `configmap "+f.Namespace+"/release`") {
		f.T.Errorf("the text does not name the deletion:\n%s", pr.Body)
	}
	f.merge(3, gitea.Rebase)
	f.WaitPending()
	f.waitLive(values{"alice": "two", "bob": "one"})
	f.expectRequests(3)
}

func aDroppedCommitStaysOut(f *reviewedFleet) {
	f.edit(0, "spec: {replicas: 3}")
	f.waitRequest(1, "-replicas: 2", "+replicas: 3")
	f.edit(1, "spec: {replicas: 4}")
	f.WaitPending("InReview deployment/web-0", "InReview deployment/web-1")
	f.Must(f.repo.DropCommit(f.waitRequest(1).Branch))
	_, err := f.repo.Commit(gitea.Main, "Release", map[string]string{"apps/shop/README.md": "The shop\n"})
	f.Must(err)
	f.waitReleased()
	f.edit(2, "spec: {replicas: 5}")
	f.waitRequest(1, "-replicas: 2", "+replicas: 3", "-replicas: 2", "+replicas: 5")
	f.merge(1, gitea.Merge)
	f.WaitPending()
	f.waitHas(1, 3, "replicas: 2")
	f.expectRequests(1)
}

func aFaultyHostLosesNothing(f *reviewedFleet) {
	f.Create("{apiVersion: v1, kind: Secret, metadata: {name: reader}, stringData: {bearerToken: %q}}", f.host.ReadToken)
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer down.Close()
	for i, fault := range [][]string{
		{"provider: null", v1alpha1.ReasonInvalidSpec, "spec.pullRequest.provider"},
		{"provider: gitea, secretRef: {name: missing}", v1alpha1.ReasonInvalidSpec, "spec.pullRequest.secretRef"},
		{"secretRef: {name: reader}", v1alpha1.ReasonAccessDenied, "write:repository"},
		{"secretRef: null, apiURL: '" + down.URL + "'", v1alpha1.ReasonPullRequestFailed, "502"},
	} {
		f.Patch(scenario.Branch, "spec: {pullRequest: {%s}}", fault[0])
		f.WaitNotReady(scenario.Branch, fault[1:]...)
		if i == 0 {
			f.edit(0, fleetEdits()[0])
		}
	}
	f.WaitNotReady(scenario.Target, "502")
	f.rerun()
	f.Patch(scenario.Branch, "spec: {pullRequest: {apiURL: null, autoMerge: true}}")
	f.Eventually(func() error {
		files, err := f.repo.Files(gitea.Main)
		if err == nil && !strings.Contains(files[f.file(0)], "web:2") {
			err = errors.New("the edit is not merged")
		}
		return err
	})
	f.waitReleased()
	f.WaitPending()
	f.waitHas(0, 2, "web:2")

	f.T.Log("With auto-merge, no reviewer would stop a deletion")
	f.alice.Delete("Deployment/web-0")
	f.WaitPending("Removal deployment/web-0")
	f.expectRequests(1)
}

// aReviewOutlivesTheOperator is for a fleet whose first snapshot has found a ConfigMap.
func aReviewOutlivesTheOperator(f *reviewedFleet, address string) {
	edits, edited := fleetEdits(), f.names[:3]
	for i, edit := range []string{edits[0], edits[1], edits[len(edits)-1]} {
		f.edit(i, edit)
	}
	f.alice.Delete("Deployment/web-3")
	inReview := []string{"InReview configmap/found"}
	for _, name := range f.names {
		inReview = append(inReview, "InReview deployment/"+name)
	}
	f.WaitPending(inReview...)
	pr := f.waitRequest(2)
	f.Eventually(func() error {
		if journal := f.Journals()[f.Namespace+"/shop"]; strings.Count(journal, `"stage":"Proposed"`) != len(inReview) {
			return fmt.Errorf("the journal is %s", journal)
		}
		return nil
	})

	f.T.Log("A release undoes the edits while no replica runs, and has the side branches made anew from the journal")
	f.Operator.Kill()
	release, err := f.repo.Commit(gitea.Main, "Release", map[string]string{f.file(0): "# The shop's front\n" + deployment("web-0")})
	f.Must(err)
	f.fetch()
	f.rerun()
	f.waitHas(0, 3, "web:1")
	f.RunOperator("--log-level=debug", "--webhook-bind-address", address)
	wanted := func(states []string) bool { return states[len(states)-1] == states[1] }
	f.waitStates(wanted, edited...)
	f.Eventually(func() error {
		_, err := f.repo.Git("merge-base", "--is-ancestor", release, pr.Branch)
		return err
	})
	if pending := f.WaitPending(inReview...); pending[1].URL != pr.URL || pending[1].Author != "alice" {
		f.T.Errorf("after the restart, status has %+v", pending[1])
	}

	before := len(f.states("web-0")) + len(f.states("web-1")) + len(f.states("web-2"))
	f.rerun()
	f.merge(2, gitea.Merge)
	f.merge(1, gitea.Squash)
	f.WaitPending()
	f.waitStates(wanted, edited...)
	if after := len(f.states("web-0")) + len(f.states("web-1")) + len(f.states("web-2")); after != before {
		f.T.Errorf("the merge, or a run before it, has rolled something:\n%s", steps(f.states("web-0")))
	}
	files, err := f.repo.Files(gitea.Main)
	f.Must(err)
	if !strings.Contains(files[listing], "found") || strings.Contains(files[listing], "web-3") {
		f.T.Errorf("the kustomization is\n%s", files[listing])
	}
	f.expectRequests(2)
}

func startGitea(t *testing.T) *gitea.Server {
	host, err := gitea.Start(t.Context(), t.Output())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := host.Stop(); err != nil {
			t.Error(err)
		}
	})
	return host
}
