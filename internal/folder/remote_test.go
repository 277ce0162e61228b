package folder_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/test/cluster/gitserver"
)

// upstream has the same files in a repository, which is written GIT, and on a web server, which is written WEB.
type upstream struct {
	*strings.Replacer
	t    *testing.T
	down atomic.Bool
}

func startUpstream(t *testing.T, content files) *upstream {
	u := &upstream{t: t}
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.UserAgent() != "backflow" && !strings.HasPrefix(req.UserAgent(), "git/2.0 (backflow") {
			t.Errorf("%s fetched %s", req.UserAgent(), req.URL)
		}
		if text, found := content[req.URL.Path[1:]]; found && !u.down.Load() {
			_, _ = io.WriteString(w, text)
			return
		}
		http.NotFound(w, req)
	}))
	git, err := gitserver.Start(t.TempDir(), gitserver.Options{})
	check(t, err)
	t.Cleanup(func() { web.Close(); check(t, git.Close()) })
	repo, err := git.Create("org/base")
	check(t, err)
	u.Replacer = strings.NewReplacer("GIT", strings.TrimSuffix(repo.URL, ".git"), "WEB", "http://"+web.Listener.Addr().String())
	content = u.spell(content)
	web.Start()
	_, err = repo.Commit("master", "Add a base", content)
	check(t, err)
	return u
}

func (u *upstream) spell(content files) files {
	spelled := files{}
	for name, text := range content {
		spelled[name] = u.Replace(text)
	}
	return spelled
}

func (u *upstream) open(dir string, content files) *repository {
	r := open(u.t, dir, u.spell(content))
	r.config.Fetcher = remote.NewCache(remote.Policy{AllowedHosts: []string{"127.0.0.1"}}).Fetcher(u.t.Context(), gitrepo.Remote{})
	r.reopen()
	return r
}

// overlay opens app as a source by itself.
func (u *upstream) overlay(content files) *kustomize.Overlay {
	r := u.open("app", content)
	work, err := workspace.New(r.dir, "app")
	check(u.t, err)
	target := &source.Target{Path: "app", Namespace: namespace, Rules: r.config.Rules, Renderer: renderer, Fetcher: r.config.Fetcher, Work: work}
	o, err := kustomize.Open(target, kustomize.NewNeighbours(work), kustomize.Unit{Dir: "app"})
	check(u.t, err)
	return o
}

var upstreamFiles = files{
	"base/kustomization.yaml": "resources: [web.yaml, ../more]\n", "base/web.yaml": webSource,
	"more/kustomization.yaml": "resources: [WEB/a.yaml]\n", "a.yaml": written("a", "one"), "raw/latest/b": written("b", "one"),
	"slow/kustomization.yaml": "kind: Component\npatches: [{path: patch.yaml}]\n",
	"slow/patch.yaml":         "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {minReadySeconds: 9}}\n",
	"settings.env":            "value=one\n",

	"escape/kustomization.yaml": "resources: [../../repository/app/own.yaml]\n", "gap/kustomization.yaml": "resources: [none.yaml]\n",
	"cycle/kustomization.yaml": "resources: ['GIT//cycle']\n", "twice/kustomization.yaml": "resources: [../a.yaml, ../more]\n",
}

func TestEditsOfRemoteObjectsGoIntoTheOverlay(t *testing.T) {
	u := startUpstream(t, upstreamFiles)
	const kustomization = "resources:\n- GIT//base?ref=master\n- WEB/raw/latest/b\n- own.yaml\nimages:\n- {name: web, newTag: v1}\n"
	const patch = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n%s\n"
	for _, dir := range []string{"app/", ""} {
		before := files{dir + "kustomization.yaml": kustomization, dir + "own.yaml": written("own", "one")}
		r := u.open(path.Clean(dir), before)
		if dir == "" {
			r.under(render.Context{Tool: flux.Builder{}, Path: "."})
		}
		equal(t, "problems", r.edit(webWith("web:v1"), "web:v1", "web:v2"), nil)
		says(t, r.set("a", "one", "two"))
		says(t, r.set("own", "one", "two"))
		says(t, r.remove("b"))
		r.expect(u.spell(files{
			dir + "kustomization.yaml": strings.Replace(kustomization, "v1", "v2", 1) +
				"patches:\n- path: patches/configmap-a.yaml\n- path: patches/configmap-b.yaml\n",
			dir + "own.yaml":                 written("own", "two"),
			dir + "patches/configmap-a.yaml": fmt.Sprintf(patch, "a", "data:\n  value: two"),
			dir + "patches/configmap-b.yaml": fmt.Sprintf(patch, "b", "$patch: delete"),
		}))
	}
}

func TestRemotePartsAreNamedByTheirAddress(t *testing.T) {
	u := startUpstream(t, upstreamFiles)
	for kustomization, want := range map[string]string{
		"resources: [own.yaml, 'GIT/base?version=master']":                            "a WEB/a.yaml true, own app/own.yaml false, web GIT//base/web.yaml?ref=master true",
		"resources: [web.yaml]\ncomponents: [GIT.git/slow]":                           "web app/web.yaml true",
		"resources: [web.yaml]\npatches: [{path: WEB/slow/patch.yaml}]":               "web app/web.yaml true",
		"resources: [web.yaml]\npatchesStrategicMerge: [WEB/slow/patch.yaml]":         "web app/web.yaml true",
		"resources: [own.yaml]\nconfigMapGenerator: [{name: c, files: [WEB/a.yaml]}]": "c app/kustomization.yaml true, own app/own.yaml false",
		"configMapGenerator: [{name: c, envs: ['WEB/settings.env?token=x']}]":         "c app/kustomization.yaml true",
	} {
		survey := u.overlay(files{"app/kustomization.yaml": kustomization, "app/own.yaml": written("own", "one"), "app/web.yaml": webSource}).Survey()
		var got []string
		for _, o := range survey.Objects {
			name, _, _ := strings.Cut(o.ID.Name, "-")
			got = append(got, fmt.Sprint(name, " ", o.Blame(nil, "").File, " ", o.Fetched))
		}
		slices.Sort(got)
		equal(t, kustomization, strings.Join(got, ", "), u.Replace(want))
	}
}

func TestAFaultyRemoteIsNamed(t *testing.T) {
	u := startUpstream(t, upstreamFiles)
	for entry, want := range map[string]string{
		"GIT//escape":        "GIT//escape/kustomization.yaml:1: ../../repository/app/own.yaml is outside the repository",
		"GIT//gap":           "GIT//gap/kustomization.yaml:1: GIT//gap/none.yaml does not exist",
		"GIT//none":          "app/kustomization.yaml:2: GIT//none does not exist",
		"GIT//cycle":         "GIT//cycle/kustomization.yaml:1: GIT//cycle includes itself",
		"GIT//twice":         "GIT//more/kustomization.yaml: kustomize cannot build it: may not add resource",
		"GIT//base?ref=none": `app/kustomization.yaml:2: GIT//base cannot be fetched: the repository has no branch or tag "none"`,
		"WEB/no/such":        "404 Not Found for the file, and as a repository: ",
		"file:///org/repo":   "it is not the address of a folder in a repository",
		strings.Replace(u.Replace("WEB/none.yaml?token=")+password, "//", "//alice:"+password+"@", 1): "WEB/none.yaml cannot be fetched: ",
	} {
		r := u.open("app", files{"app/kustomization.yaml": "resources:\n- " + entry + "\n", "app/own.yaml": written("own", "one")})
		got := strings.Join(problems(r.set("own", "one", "two")), "\n")
		if !strings.Contains(got, u.Replace(want)) || strings.Contains(got, password) || strings.Contains(got, "/remote-") {
			t.Errorf("%s gave %s", entry, got)
		}
	}
}

func TestAnOverlayHealsOnceItsRemoteIsBack(t *testing.T) {
	t.Parallel() // the first retry takes two seconds
	u := startUpstream(t, upstreamFiles)
	u.down.Store(true)
	o := u.overlay(files{"app/kustomization.yaml": "resources: [GIT//base]\n"})
	if o.Broken() == nil || o.Outdated() {
		t.Fatal("the overlay is not broken, or is outdated at once")
	}
	u.down.Store(false)
	check(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return o.Outdated(), nil }))
	if _, err := o.Refresh(nil); err != nil || o.Broken() != nil || o.Outdated() || !o.Holds(idOf("ConfigMap", "a")) {
		t.Errorf("the overlay has not healed: %v, %v", err, o.Broken())
	}
}
