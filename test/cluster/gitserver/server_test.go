package gitserver

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func start(t *testing.T, o Options) (*Server, *Repo) {
	t.Helper()
	s := must(Start(t.TempDir(), o))(t)
	t.Cleanup(func() { _ = s.Close() })
	return s, must(s.Create("shop"))(t)
}

func TestGitPushesAndFetchesOverHTTPS(t *testing.T) {
	s, remote := start(t, Options{
		Username: "alice", Password: "rw", ReadOnlyUsername: "bob", ReadOnlyPassword: "ro", TLS: true, RequireMultiAck: true,
	})
	local := must(s.Create("local"))(t)
	ca := filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(ca, s.CA(), 0o600); err != nil {
		t.Fatal(err)
	}
	must(local.Git("config", "http.sslCAInfo", ca))(t)
	as := func(user string) string { return strings.Replace(remote.URL, "://", "://"+user+"@", 1) }
	large := make([]byte, 2<<20) // git sends this much in chunks
	_, _ = rand.Read(large)
	want := map[string]string{"a/\"é\" b.yaml": "x\n", "empty": "", "large": string(large)}
	must(local.Commit("main", "Add files", want))(t)

	for _, user := range []string{"alice:wrong", "bob:ro"} {
		if _, err := local.Git("push", as(user), "main"); err == nil {
			t.Errorf("%s could push", user)
		}
	}
	must(local.Git("push", as("alice:rw"), "main"))(t)
	if !cmp.Equal(want, must(remote.Files("main"))(t)) {
		t.Error("the remote's files differ from those pushed")
	}
	head := must(remote.Commit("main", "Remove a file", nil, "large"))(t)
	must(local.Git("fetch", as("bob:ro"), "main:main"))(t)
	if got := must(local.Head("main"))(t); got != head {
		t.Errorf("fetched %s, want %s", got, head)
	}
}

func TestHooksAndInterceptorsComeAndGo(t *testing.T) {
	s, remote := start(t, Options{})
	local := must(s.Create("local"))(t)
	must(local.Commit("main", "Add a", map[string]string{"a": "1"}))(t)
	refused := func(words string) {
		t.Helper()
		if _, err := local.Git("push", remote.URL, "main"); err == nil || !strings.Contains(err.Error(), words) {
			t.Fatalf("push: %v, want %q", err, words)
		}
	}
	if err := remote.SetHook("pre-receive", "echo frozen; exit 1"); err != nil {
		t.Fatal(err)
	}
	remote.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	refused("503")
	remote.Intercept(nil)
	refused("frozen")
	if files := must(remote.Files("main"))(t); len(files) != 0 {
		t.Errorf("a missing branch has files %v", files)
	}
	if err := remote.SetHook("pre-receive", ""); err != nil {
		t.Fatal(err)
	}
	must(local.Git("push", remote.URL, "main"))(t)
}

func TestConcurrentCommitsAllLand(t *testing.T) {
	_, repo := start(t, Options{})
	want := map[string]string{}
	var wg sync.WaitGroup
	for i := range 8 {
		name := fmt.Sprint(i)
		want[name] = name
		wg.Go(func() {
			if _, err := repo.Commit("main", name, map[string]string{name: name}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if diff := cmp.Diff(want, must(repo.Files("main"))(t)); diff != "" {
		t.Error(diff)
	}
}
