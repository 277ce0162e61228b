package remote

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/test/cluster/charts"
	"backflow.dev/backflow/test/cluster/gitserver"
)

const password = "correct-horse-battery"

// wantError expects none for an empty text.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && (!strings.Contains(err.Error(), text) || strings.Contains(err.Error(), password)) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func allowing(t *testing.T, hosts ...string) *Fetcher {
	return NewCache(Policy{AllowedHosts: hosts}).Fetcher(t.Context(), gitrepo.Remote{})
}

func pack(version string) []byte {
	return charts.Pack(map[string]string{"Chart.yaml": "apiVersion: v2\nname: web\nversion: " + version + "\n"})
}

func login() Auth { return Auth{"username": []byte("alice"), "password": []byte(password + "\n")} }

func TestChartVersions(t *testing.T) {
	server, revisions := charts.Start(t), map[string]string{}
	for _, version := range []string{"1.2.0", "1.10.0", "2.0.0+a", "2.0.0+b", "2.1.0", "3.0.0-rc.1"} {
		revisions[version] = server.Add(pack(version))
	}
	f := allowing(t, server.Host)
	for _, repository := range []string{server.RepositoryURL, server.RegistryURL} {
		for asked, version := range map[string]string{"": "2.1.0", "1.2.0": "1.2.0", "1.x": "1.10.0", "2.0.0+a": "2.0.0+a", "2.0.0+b": "2.0.0+b", ">=3.0.0-0": "3.0.0-rc.1"} {
			got, err := f.Chart(Chart{Repository: repository, Name: "web", Version: asked, PlainHTTP: true})
			if err != nil || !bytes.Equal(got.Content, pack(version)) || repository == server.RegistryURL && got.Revision != revisions[version] {
				t.Errorf("%s, %q: did not get %s: %v", repository, asked, version, err)
			}
		}
		for _, c := range []Chart{{Name: "web", Version: "9.x"}, {Name: "web", Version: "9.0.0"}, {Name: "web", Version: "edge"}, {Name: "none"}} {
			c.Repository, c.PlainHTTP = repository, true
			_, err := f.Chart(c)
			wantError(t, err, "has no such chart")
		}
	}
	got, err := f.Chart(Chart{Repository: server.RegistryURL + "/web", Version: "2.1.0", Digest: revisions["1.2.0"], PlainHTTP: true})
	if err != nil || !bytes.Equal(got.Content, pack("1.2.0")) {
		t.Errorf("the digest does not beat the version: %v", err)
	}
}

func TestChartLogin(t *testing.T) {
	server := charts.Start(t)
	server.Add(pack("1.0.0"))
	server.RequireLogin("alice", password)
	docker := func(host string) Auth {
		return Auth{dockerConfig: fmt.Appendf(nil, `{"auths":{%q:{"username":"alice","password":%q}}}`, host, password)}
	}
	f := allowing(t, server.Host)
	for _, c := range []struct {
		repository string
		auth       Auth
		want       string
	}{
		{server.RepositoryURL, login(), ""}, {server.RegistryURL, login(), ""}, {server.RegistryURL, docker("http://" + server.Host + "/v1/"), ""},
		{server.RepositoryURL, nil, "401"}, {server.RegistryURL, nil, "401"}, {server.RegistryURL, docker("other.test"), "401"},
	} {
		_, err := f.Chart(Chart{Repository: c.repository, Name: "web", PlainHTTP: true, Auth: c.auth})
		wantError(t, err, c.want)
	}
}

func TestWhereAServerPointsIsCheckedAndGetsNoCredentials(t *testing.T) {
	other := serve(t, func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization")+req.Referer() != "" {
			t.Errorf("%s got the headers %v", req.URL, req.Header)
		}
		if req.URL.Path != "/final" {
			http.Redirect(w, req, "/final", http.StatusFound)
			return
		}
		_, _ = w.Write(pack("1.0.0"))
	})
	for _, c := range []struct{ scheme, path, index string }{
		{"http", "/archives/", ""}, {"oci", "/blobs/", ""}, {"http", "/index.yaml", "entries:\n  web:\n  - {version: 1.0.0, urls: ['" + other + "']}\n"},
	} {
		server := charts.Start(t)
		server.Add(pack("1.0.0"))
		server.RequireLogin("alice", password)
		server.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			switch {
			case !strings.Contains(req.URL.Path, c.path):
				next.ServeHTTP(w, req)
			case c.index != "":
				_, _ = io.WriteString(w, c.index)
			default:
				http.Redirect(w, req, other, http.StatusFound)
			}
		})
		chart := Chart{Repository: map[string]string{"http": server.RepositoryURL, "oci": server.RegistryURL}[c.scheme], Name: "web", PlainHTTP: true, Auth: login()}
		_, err := allowing(t, server.Host).Chart(chart)
		wantError(t, err, "--allowed-remote-hosts")
		_, err = allowing(t, "127.0.0.1").Chart(chart)
		wantError(t, err, "")
	}
	registry := strings.TrimPrefix(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="`+other+`"`)
		w.WriteHeader(http.StatusUnauthorized)
	}), "http://")
	_, err := allowing(t, registry).Chart(Chart{Repository: "oci://" + registry, Name: "web", PlainHTTP: true, Auth: login()})
	wantError(t, err, "--allowed-remote-hosts")
}

func TestAChartMustHaveItsDigest(t *testing.T) {
	server, archive := charts.Start(t), pack("1.0.0")
	server.Add(archive)
	server.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if strings.Contains(req.URL.Path, "/archives/") || strings.Contains(req.URL.Path, "/blobs/") {
			_, _ = w.Write(make([]byte, len(archive)))
			return
		}
		next.ServeHTTP(w, req)
	})
	for _, repository := range []string{server.RepositoryURL, server.RegistryURL} {
		_, err := allowing(t, server.Host).Chart(Chart{Repository: repository, Name: "web", PlainHTTP: true})
		wantError(t, err, "digest")
	}
}

func TestAChartIsDownloadedAsHelmDoes(t *testing.T) {
	archive := pack("1.0.0")
	for name, download := range map[string]http.HandlerFunc{
		"a server that labels the archive's own compression as an encoding": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(archive)
		},
		"an API that describes the file unless it is asked for the bytes": func(w http.ResponseWriter, req *http.Request) {
			if !strings.Contains(req.Header.Get("Accept"), "application/octet-stream") {
				_, _ = io.WriteString(w, `{"name": "web-1.0.0.tgz"}`)
				return
			}
			_, _ = w.Write(archive)
		},
	} {
		server := charts.Start(t)
		server.Add(archive)
		server.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if strings.Contains(req.URL.Path, "/archives/") {
				next = download
			}
			next.ServeHTTP(w, req)
		})
		got, err := allowing(t, server.Host).Chart(Chart{Repository: server.RepositoryURL, Name: "web"})
		if err != nil || !bytes.Equal(got.Content, archive) {
			t.Errorf("%s: did not get the archive: %v", name, err)
		}
	}
}

func TestFilesAndArtifacts(t *testing.T) {
	root := serve(t, func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/file":
			_, _ = io.WriteString(w, "text")
		case "/large":
			_, _ = w.Write(make([]byte, 17<<20))
		default:
			http.Error(w, req.URL.String(), http.StatusNotFound)
		}
	})
	cache := NewCache(Policy{})
	home, stranger := cache.Fetcher(t.Context(), gitrepo.Remote{URL: must(gitrepo.ParseURL(root + "/repo"))}), cache.Fetcher(t.Context(), gitrepo.Remote{})
	for _, c := range []struct {
		fetcher       *Fetcher
		address, want string
	}{
		{home, root + "/file", ""},
		{stranger, root + "/file", "--allowed-remote-hosts"},
		{home, root + "/large", "larger than 16 MiB"},
		{home, strings.Replace(root, "//", "//alice:"+password+"@", 1) + "/none?token=" + password, "404"},
		{home, "file:///" + password, "not an http"},
		{nil, root + "/file", "--no-remote-sources"},
		{NewCache(Policy{Off: true}).Fetcher(t.Context(), *home.home.Load()), root + "/file", "--no-remote-sources"},
	} {
		_, err := c.fetcher.File(c.address)
		wantError(t, err, c.want)
	}
	for sum, want := range map[string]string{
		digest.FromString("text").String(): "", digest.SHA512.FromString("text").String(): "",
		digest.FromString("other").String(): "does not have the digest", "": "cannot be checked",
	} {
		_, err := stranger.Artifact(root+"/file", sum)
		wantError(t, err, want)
	}
}

func startGit(t *testing.T, options gitserver.Options) (*gitserver.Server, *gitserver.Repo) {
	server := must(gitserver.Start(t.TempDir(), options))
	t.Cleanup(func() { _ = server.Close() })
	repo := must(server.Create("org/base"))
	must(repo.Commit("master", "first", map[string]string{"a/file": "old"}))
	return server, repo
}

func TestTreeReferences(t *testing.T) {
	_, repo := startGit(t, gitserver.Options{})
	first := must(repo.Head("master"))
	must(repo.Git("tag", "-a", "-m", "release", "v1", first))
	must(repo.Git("update-ref", "refs/pull/1/head", first))
	second := must(repo.Commit("master", "second", map[string]string{"a/file": "new"}))
	must(repo.Git("branch", "v1", second))
	f := allowing(t, "127.0.0.0/8")
	for ref, commit := range map[string]string{"": second, "HEAD": second, "master": second, "v1": first, "refs/heads/v1": second, "refs/pull/1/head": first, first: first} {
		tree, err := f.Tree(Git{URL: repo.URL, Ref: ref})
		if err != nil || tree.Commit != commit || string(must(tree.Read("a/file"))) != map[string]string{first: "old", second: "new"}[commit] {
			t.Errorf("%q: got %s and %v", ref, tree.Commit, err)
		}
	}
	for want, g := range map[string]Git{
		"no branch or tag": {URL: repo.URL, Ref: "none"}, "gives no commit": {URL: repo.URL, Ref: strings.Repeat("1", 40)},
		"local paths": {URL: repo.Dir}, "not supported": {URL: "file://" + repo.Dir}, "404": {URL: repo.URL + "x"},
	} {
		_, err := f.Tree(g)
		wantError(t, err, want)
	}
}

func TestTreeCredentials(t *testing.T) {
	options := gitserver.Options{Username: "alice", Password: password, TLS: true}
	server, repo := startGit(t, options)
	options.TLS = false
	_, elsewhere := startGit(t, options)
	ssh := must(server.StartSSH())
	secret, key := login(), Auth{"identity": ssh.ClientKey, "known_hosts": ssh.KnownHosts()}
	secret["ca.crt"] = server.CA()
	cache := NewCache(Policy{})
	at := func(address string, auth Auth) *Fetcher {
		return cache.Fetcher(t.Context(), gitrepo.Remote{URL: must(gitrepo.ParseURL(address)), Credentials: must(auth.credentials()), AllowPlainHTTP: true})
	}
	for _, c := range []struct {
		fetcher *Fetcher
		git     Git
		want    string
	}{
		{at(server.URL+"/home", secret), Git{URL: repo.URL}, ""},
		{at(server.URL+"/home", Auth{"ca.crt": server.CA()}), Git{URL: repo.URL}, "401"},
		{at(server.URL+"/home", nil), Git{URL: repo.URL, Auth: secret}, ""},
		{at(server.URL+"/home", secret), Git{URL: elsewhere.URL}, "that the repository is public"},
		{at(server.URL+"/home", nil), Git{URL: strings.Replace(elsewhere.URL, "//", "//alice:"+password+"@", 1)}, ""},
		{at(ssh.URL(repo)+"-home", key), Git{URL: ssh.URL(repo)}, ""},
		{at(server.URL+"/home", secret), Git{URL: ssh.URL(repo)}, "no SSH key"},
		{allowing(t), Git{URL: ssh.URL(repo), Auth: key}, "--allowed-remote-hosts"},
		{allowing(t), Git{URL: repo.URL, Auth: secret}, "--allowed-remote-hosts"},
	} {
		_, err := c.fetcher.Tree(c.git)
		wantError(t, err, c.want)
	}
}
