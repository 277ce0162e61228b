//go:build e2e

package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"backflow.dev/backflow/internal/forge"
	"backflow.dev/backflow/internal/forge/hosts"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/test/cluster/gitea"
)

// TestGiteaForge runs the adapter against a real Gitea.
func TestGiteaForge(t *testing.T) {
	t.Parallel()
	server, err := gitea.Start(t.Context(), t.Output())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log(server.Log())
		}
	})
	tests := map[string]func(*testing.T){}
	for name, story := range map[string]func(*forgeRig){
		"AMergedOneKeepsItsHead":           aMergedOneKeepsItsHead,
		"AClosedOneKeepsItsHead":           aClosedOneKeepsItsHead,
		"AutoMergeObeysTheRules":           autoMergeObeysTheRules,
		"AMergeIntoAnotherBranchIsNoMerge": aMergeIntoAnotherBranchIsNoMerge,
		"APushIsOneRequest":                aPushIsOneRequest,
		"LostAccessIsNamed":                lostAccessIsNamed,
	} {
		tests[name] = func(t *testing.T) {
			repo, err := server.NewRepo(map[string]string{"shop/a.yaml": "one\n", "shop/b.yaml": "one\n"})
			r := &forgeRig{T: t, server: server, repo: repo}
			r.must(err)
			r.forge = r.connect(gitea.Main, "", server.Token)
			story(r)
		}
	}
	together(t, tests)
}

type forgeRig struct {
	*testing.T
	server *gitea.Server
	repo   *gitea.Repo
	forge  forge.Forge
}

func (r *forgeRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *forgeRig) remote(address, branch, user, password string) gitrepo.Remote {
	r.Helper()
	url, err := gitrepo.ParseURL(address)
	r.must(err)
	credentials, err := gitrepo.ParseCredentials(map[string][]byte{"username": []byte(user), "password": []byte(password)})
	r.must(err)
	return gitrepo.Remote{URL: url, Branch: branch, Credentials: credentials, AllowPlainHTTP: true}
}

func (r *forgeRig) connect(base, user, password string) forge.Forge {
	r.Helper()
	f, err := hosts.New(hosts.Config{Provider: "gitea", Remote: r.remote(r.repo.URL, base, user, password)})
	r.must(err)
	return f
}

func (r *forgeRig) push(branch, value string) string {
	r.Helper()
	head, err := r.repo.Commit(branch, "Set a", map[string]string{"shop/a.yaml": value + "\n"})
	r.must(err)
	return head
}

func (r *forgeRig) open(branch, value string) forge.PullRequest {
	r.Helper()
	head := r.push(branch, value)
	pull, err := r.forge.Open(r.Context(), branch, forge.Text{Title: "Set a", Body: "By hand."})
	r.must(err)
	if pull.State != forge.Open || pull.Branch != branch || pull.Head != head || pull.URL != fmt.Sprint(strings.TrimSuffix(r.repo.URL, ".git"), "/pulls/", pull.Number) {
		r.Fatalf("opened %+v from %s at %s", pull, branch, head)
	}
	return pull
}

// expect checks what Get and Find say.
func (r *forgeRig) expect(want forge.PullRequest) {
	r.Helper()
	got, err := r.forge.Get(r.Context(), want.Number)
	r.must(err)
	found, err := r.forge.Find(r.Context(), want.Branch)
	r.must(err)
	if got != want || found != want {
		r.Fatalf("got %+v and found %+v, want %+v", got, found, want)
	}
}

func (r *forgeRig) configure(path string, settings map[string]any) {
	r.Helper()
	r.must(r.server.Call(gitea.Admin, http.MethodPatch, r.repo.Path+path, settings, nil))
}

func (r *forgeRig) fails(err error, denied bool, words string) {
	r.Helper()
	if err == nil || errors.Is(err, forge.ErrDenied) != denied || !strings.Contains(err.Error(), words) {
		r.Errorf("got %v, want an error with %q that is a denial: %t", err, words, denied)
	}
}

func aMergedOneKeepsItsHead(r *forgeRig) {
	ctx := r.Context()
	r.must(r.forge.Check(ctx))
	if none, err := r.forge.Find(ctx, "backflow/shop/1"); err != nil || none != (forge.PullRequest{}) {
		r.Fatalf("found %+v, %v", none, err)
	}
	pull := r.open("backflow/shop/1", "two")
	r.expect(pull)

	r.must(r.server.Call(gitea.Admin, http.MethodPost, "/orgs/"+gitea.Org+"/labels", map[string]string{"name": "shared", "color": "#ffffff"}, nil))
	labels, reviewers := []string{"live edit", "shared"}, []string{gitea.Org + "/" + gitea.Team, gitea.Person}
	r.fails(r.forge.Announce(ctx, pull.Number, labels, append([]string{"nobody"}, reviewers...)), false, `"nobody"`)
	r.must(r.forge.Announce(ctx, pull.Number, labels, reviewers))
	var own []struct{ Name string }
	if r.must(r.server.Call(gitea.Admin, http.MethodGet, r.repo.Path+"/labels", nil, &own)); len(own) != 1 {
		r.Errorf("the repository has the labels %v, want only the unknown one", own)
	}

	head, err := r.repo.Commit(pull.Branch, "Remove b", nil, "shop/b.yaml")
	r.must(err)
	pull.Head, pull.Title = head, "Set a, remove b"
	if updated, err := r.forge.Update(ctx, pull.Number, forge.Text{Title: pull.Title}); err != nil || updated != pull {
		r.Fatalf("updated to %+v, %v, want %+v", updated, err, pull)
	}
	all, err := r.repo.PullRequests()
	r.must(err)
	if p := all[0]; len(all) != 1 || p.Title != "Set a, remove b" || p.Body != "" || !slices.Equal(p.Labels, labels) || !slices.Equal(p.Reviewers, reviewers) {
		r.Errorf("Gitea shows %+v", all)
	}
	if diff, err := r.repo.Diff(pull.Number); err != nil || !strings.Contains(diff, "+two") || !strings.Contains(diff, "deleted file") {
		r.Errorf("the diff is %s, %v", diff, err)
	}

	r.must(r.repo.Merge(pull.Number, gitea.Squash))
	pull.State = forge.Merged
	r.must(r.forge.Close(ctx, pull.Number))
	r.expectToStay(pull)
	if files, err := r.repo.Files(gitea.Main); err != nil || len(files) != 1 || files["shop/a.yaml"] != "two\n" {
		r.Errorf("main has %v, %v", files, err)
	}
}

// expectToStay pushes to the branch of a pull request that has ended, and then deletes that.
func (r *forgeRig) expectToStay(pull forge.PullRequest) {
	r.Helper()
	r.expect(pull)
	r.push(pull.Branch, "too late")
	r.expect(pull)
	pull.Title = "Too late"
	if updated, err := r.forge.Update(r.Context(), pull.Number, forge.Text{Title: pull.Title}); err != nil || updated != pull {
		r.Fatalf("updated to %+v, %v, want %+v", updated, err, pull)
	}
	r.must(r.repo.DeleteBranch(pull.Branch))
	r.expect(pull)
}

func aClosedOneKeepsItsHead(r *forgeRig) {
	// A slash in the base must survive in a path.
	r.push("env/prod", "base")
	r.forge = r.connect("env/prod", gitea.Bot, r.server.Password)
	first := r.open("backflow/shop/1", "two")
	r.must(r.forge.Close(r.Context(), first.Number))
	pull := r.open(first.Branch, "three")
	_, err := r.repo.Open(pull.Branch, "Into another base")
	r.must(err)
	r.expect(pull)

	r.must(r.repo.Close(pull.Number))
	pull.State = forge.Closed
	r.must(r.forge.Close(r.Context(), pull.Number))
	r.expectToStay(pull)

	r.must(r.server.Call(gitea.Admin, http.MethodDelete, fmt.Sprint(r.repo.Path, "/issues/", pull.Number), nil, nil))
	if got, err := r.forge.Get(r.Context(), pull.Number); err != nil || got.State != forge.Closed {
		r.Errorf("a deleted one is %+v, %v", got, err)
	}
}

func aMergeIntoAnotherBranchIsNoMerge(r *forgeRig) {
	_, err := r.repo.Commit("staging", "Set b", map[string]string{"shop/b.yaml": "two\n"})
	r.must(err)
	pull := r.open("backflow/shop/1", "two")
	r.must(r.server.Call(gitea.Person, http.MethodPatch, fmt.Sprint(r.repo.Path, "/pulls/", pull.Number), map[string]string{"base": "staging"}, nil))
	r.must(r.repo.Merge(pull.Number, gitea.Merge))
	if got, err := r.forge.Get(r.Context(), pull.Number); err != nil || got.State != forge.Closed {
		r.Errorf("it is %+v, %v", got, err)
	}
}

func autoMergeObeysTheRules(r *forgeRig) {
	ctx := r.Context()
	r.configure("", map[string]any{"has_pull_requests": true, "allow_merge_commits": false})
	pull := r.open("backflow/shop/1", "two")
	pull.Head = r.push(pull.Branch, "three")
	for range 2 {
		r.must(r.forge.AutoMerge(ctx, pull.Number, pull.Head))
	}
	pull.State = forge.Merged
	r.expect(pull)
	if log, err := r.repo.Log(gitea.Main); err != nil || len(log) != 3 || log[0].Author != gitea.Person || log[0].Message != "Set a" {
		r.Errorf("main has %+v, %v, want a rebase", log, err)
	}

	r.must(r.repo.RequireApproval())
	pull = r.open("backflow/shop/2", "four")
	r.must(r.forge.AutoMerge(ctx, pull.Number, pull.Head))
	r.must(r.connect(gitea.Main, gitea.Admin, r.server.Password).AutoMerge(ctx, pull.Number, pull.Head))
	r.expect(pull)
	r.must(r.repo.Approve(pull.Number))
	for deadline := time.Now().Add(30 * time.Second); pull.State != forge.Merged; time.Sleep(50 * time.Millisecond) {
		var err error
		if pull, err = r.forge.Get(ctx, pull.Number); err != nil || time.Now().After(deadline) {
			r.Fatalf("after its approval it is %+v, %v", pull, err)
		}
	}
}

func lostAccessIsNamed(r *forgeRig) {
	ctx := r.Context()
	pull := r.open("backflow/shop/1", "two")
	reader := r.connect(gitea.Main, gitea.Bot, r.server.ReadToken)
	r.fails(reader.Check(ctx), true, "write:repository")
	_, err := reader.Open(ctx, pull.Branch, forge.Text{Title: "Again"})
	r.fails(err, true, "write:repository")
	r.fails(r.connect(gitea.Main, "", strings.Repeat("0", 40)).Check(ctx), true, "401")
	_, err = r.forge.Open(ctx, pull.Branch, forge.Text{Title: "Again"})
	r.fails(err, false, "already exists")
	_, err = r.forge.Open(ctx, "missing", forge.Text{Title: "Nothing"})
	r.fails(err, false, "missing exist")

	r.configure("/branch_protections/main", map[string]any{"enable_merge_whitelist": true})
	r.fails(r.forge.AutoMerge(ctx, pull.Number, pull.Head), true, "may not merge into main")

	r.configure("", map[string]any{"has_pull_requests": false})
	r.fails(r.forge.Check(ctx), false, "takes no pull requests")
	_, err = r.forge.Get(ctx, pull.Number)
	r.fails(err, true, "404")
	r.configure("", map[string]any{"archived": true})
	r.fails(r.forge.Check(ctx), false, "archived")
}

func aPushIsOneRequest(r *forgeRig) {
	server, err := url.Parse(r.server.URL)
	r.must(err)
	var requests atomic.Int64
	counter := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(req *httputil.ProxyRequest) { requests.Add(1); req.SetURL(server) }})
	defer counter.Close()
	remote := r.remote(strings.Replace(r.repo.URL, r.server.URL, counter.URL, 1), "staging", "git", r.server.Token)
	r.push(remote.Branch, "first")
	repo := gitrepo.New(remote)
	defer repo.Close()
	tip, err := repo.Fetch(r.Context())
	r.must(errors.Join(err, repo.CheckPush(r.Context())))
	push := func() error {
		who := gitrepo.Signature{Name: "alice", Email: "alice@example.org", When: time.Now()}
		head, err := repo.Commit(tip.Commit, []gitrepo.Change{{Path: "shop/b.yaml", Content: []byte("two\n")}}, gitrepo.CommitInfo{Author: who, Committer: who, Message: "Set b"})
		r.must(err)
		return repo.Push(r.Context(), tip, head)
	}

	r.push(remote.Branch, "theirs")
	requests.Store(0)
	if err := push(); !errors.Is(err, gitrepo.ErrMoved) {
		r.Fatalf("a push behind another's gave %v", err)
	}
	tip, err = repo.FetchRival(r.Context())
	r.must(errors.Join(err, push()))
	files, err := r.repo.Files(remote.Branch)
	if r.must(err); files["shop/a.yaml"] != "theirs\n" || files["shop/b.yaml"] != "two\n" || requests.Load() != 3 {
		r.Errorf("two pushes and a fetch took %d requests, and left %q", requests.Load(), files)
	}
}
