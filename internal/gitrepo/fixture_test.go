package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/wait"

	"backflow.dev/backflow/test/cluster/gitserver"
)

// failer is what tests, benchmarks and properties have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

type files = map[string]string

func must[T any](v T, err error) func(failer) T {
	return func(t failer) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t failer, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func wantError(t failer, err error, words ...string) {
	t.Helper()
	for _, w := range words {
		if err == nil || !strings.Contains(err.Error(), w) {
			t.Fatalf("got error %v, want one with %q", err, w)
		}
	}
}

func secret(pairs ...string) map[string][]byte {
	data := map[string][]byte{}
	for i := 0; i < len(pairs); i += 2 {
		data[pairs[i]] = []byte(pairs[i+1])
	}
	return data
}

func remoteAt(t failer, url string, secretPairs ...string) Remote {
	t.Helper()
	return Remote{URL: must(ParseURL(url))(t), Branch: "main", Credentials: must(ParseCredentials(secret(secretPairs...)))(t)}
}

func open(t testing.TB, remote Remote) *Repo {
	r := New(remote)
	t.Cleanup(r.Close)
	return r
}

// fixture is a real server with one repository, and a Repo for its main branch.
type fixture struct {
	*Repo
	t      testing.TB
	server *gitserver.Server
	origin *gitserver.Repo
	ssh    *gitserver.SSH
}

func newFixture(t testing.TB, o gitserver.Options) *fixture {
	t.Helper()
	server := must(gitserver.Start(t.TempDir(), o))(t)
	t.Cleanup(func() { _ = server.Close() })
	origin := must(server.Create("shop"))(t)
	return &fixture{Repo: open(t, remoteAt(t, origin.URL)), t: t, server: server, origin: origin}
}

func newSSHFixture(t testing.TB, keyExchanges ...string) *fixture {
	t.Helper()
	f := newFixture(t, gitserver.Options{})
	f.ssh = must(f.server.StartSSH(keyExchanges...))(t)
	f.SetRemote(remoteAt(t, f.ssh.URL(f.origin), "identity", string(f.ssh.ClientKey), "known_hosts", string(f.ssh.KnownHosts())))
	return f
}

// onEachTransport runs a test over HTTP, which insists on multi_ack, and over SSH.
func onEachTransport(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("http", func(t *testing.T) { test(t, newFixture(t, gitserver.Options{RequireMultiAck: true})) })
	t.Run("ssh", func(t *testing.T) { test(t, newSSHFixture(t)) })
}

// stopServer returns once the port refuses. It listens for a moment longer
// if a process that another test is starting has inherited the socket.
func (f *fixture) stopServer() {
	check(f.t, f.server.Close())
	check(f.t, wait.PollUntilContextTimeout(f.t.Context(), time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", f.remote.URL.address())
		if err == nil {
			_ = conn.Close()
		}
		return errors.Is(err, syscall.ECONNREFUSED), nil
	}))
}

func info(message string) CommitInfo {
	who := Signature{Name: "bob", Email: "bob@example.org", When: time.Unix(1_700_000_000, 0).UTC()}
	return CommitInfo{Author: who, Committer: who, Message: message}
}

func writes(content files) []Change {
	var changes []Change
	for name, text := range content {
		changes = append(changes, Change{Path: name, Content: []byte(text)})
	}
	return changes
}

func manyFiles(n, size int) files {
	content := files{}
	for i := range n {
		content[numbered(i)] = fmt.Sprintf("%-*d", size, i)
	}
	return content
}

func numbered(i int) string { return fmt.Sprintf("apps/config-%06d.yaml", i) }

func (f *fixture) git(args ...string) string {
	f.t.Helper()
	return must(f.origin.Git(args...))(f.t)
}

// gitWith runs git in the origin with an input.
func (f *fixture) gitWith(stdin string, args ...string) string {
	f.t.Helper()
	cmd := exec.CommandContext(f.t.Context(), "git", append([]string{"--git-dir", f.origin.Dir}, args...)...)
	cmd.Stdin, cmd.Env = strings.NewReader(stdin), []string{"GIT_CONFIG_NOSYSTEM=1"}
	return strings.TrimSpace(string(must(cmd.Output())(f.t)))
}

func (f *fixture) hash(revision string) Hash {
	f.t.Helper()
	return must(ParseHash(f.git("rev-parse", revision)))(f.t)
}

// foreign makes someone else's commit.
func (f *fixture) foreign(branch, message string, content files, remove ...string) Hash {
	f.t.Helper()
	return must(ParseHash(must(f.origin.Commit(branch, message, content, remove...))(f.t)))(f.t)
}

// history gives main n commits, one a second. Commit i has message i and writes i to the file n.
func (f *fixture) history(n int) {
	f.t.Helper()
	var script strings.Builder
	for i := range n {
		fmt.Fprintf(&script, "commit refs/heads/main\ncommitter alice <a@example.org> %d +0000\ndata <<E\n%d\nE\nM 644 inline n\ndata <<E\n%[2]d\nE\n", 1_600_000_000+i, i)
	}
	f.gitWith(script.String(), "fast-import", "--quiet")
}

// merge merges side into main, taking the tree of side.
func (f *fixture) merge(side string) {
	f.t.Helper()
	f.git("update-ref", "refs/heads/main", f.git("commit-tree", "-m", "merge", "-p", "main", "-p", side, side+"^{tree}"))
}

func (f *fixture) fetched() Tip {
	f.t.Helper()
	return must(f.Fetch(f.t.Context()))(f.t)
}

func (f *fixture) commit(parent Hash, content files) Hash {
	f.t.Helper()
	return must(f.Commit(parent, writes(content), info("Edit")))(f.t)
}

// publish commits and pushes.
func (f *fixture) publish(base Tip, content files) Tip {
	f.t.Helper()
	head := f.commit(base.Commit, content)
	check(f.t, f.Push(f.t.Context(), base, head))
	return Tip{Commit: head, Exists: true}
}

// collect frees all that Keep may free, however little has been added.
func (r *Repo) collect(keep ...Hash) { r.store.retain(r.store.commits.between(r.tip, keep)) }

func contentOf(t failer, r *Repo, commit Hash) files {
	t.Helper()
	content := files{}
	for _, e := range must(r.List(commit, "."))(t) {
		content[e.Path] = string(must(r.Read(commit, e.Path))(t))
		equal(t, int64(len(content[e.Path])), e.Size)
	}
	return content
}

// agrees checks that a commit reads as the origin's main branch does, and that the origin is sound.
func (f *fixture) agrees(commit Hash) {
	f.t.Helper()
	equal(f.t, f.hash("main"), commit)
	equal(f.t, must(f.origin.Files("main"))(f.t), contentOf(f.t, f.Repo, commit))
	f.git("fsck", "--strict")
}

// traffic counts HTTP requests and the bytes of their bodies.
type traffic struct{ requests, sent atomic.Int64 }

func (f *fixture) meter() *traffic {
	var m traffic
	f.origin.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		m.requests.Add(1)
		m.sent.Add(req.ContentLength)
		next.ServeHTTP(w, req)
	})
	return &m
}

// onPost intercepts only the request that carries a pack or asks for one.
func (f *fixture) onPost(handle func(w http.ResponseWriter, req *http.Request, next http.Handler)) {
	f.origin.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method != http.MethodPost {
			next.ServeHTTP(w, req)
			return
		}
		// Until the body is read, the server does not notice a client leaving.
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		handle(w, req, next)
	})
}

func checkPush(t testing.TB, remote Remote) error { return open(t, remote).CheckPush(t.Context()) }
