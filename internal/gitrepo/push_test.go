package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"backflow.dev/backflow/test/cluster/gitserver"
)

// wantKind checks that err is of one kind and no other; nil asks for an error of none.
func wantKind(t *testing.T, err, want error) {
	t.Helper()
	for _, kind := range []error{ErrMoved, ErrUnknownOutcome, ErrDenied} {
		if err == nil || errors.Is(err, kind) != errors.Is(want, kind) {
			t.Fatalf("got error %v, want one of kind %v", err, want)
		}
	}
}

func TestPushToAnEmptyRemoteMakesOnlyThatBranch(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		check(t, checkPush(t, f.remote))
		equal(t, Tip{}, f.fetched())
		check(t, f.Push(t.Context(), Tip{}, Hash{}))
		equal(t, "", f.git("for-each-ref"))

		tip := f.publish(Tip{}, files{"a/b.yaml": "1"})
		f.agrees(tip.Commit)
		equal(t, "refs/heads/main", f.git("for-each-ref", "--format=%(refname)"))
		equal(t, "1", f.git("rev-list", "--count", "main"))
		check(t, f.Push(t.Context(), tip, tip.Commit))
	})
}

func TestPushNeverForces(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		f.history(3)
		base := f.fetched()
		head := f.commit(base.Commit, files{"ours": "1"})
		for _, move := range []func(){
			func() { f.git("update-ref", "refs/heads/main", "main~1") },
			func() { f.git("update-ref", "-d", "refs/heads/main") },
			func() { f.foreign("main", "theirs", files{"theirs": "1"}) },
		} {
			move()
			wantKind(t, f.Push(t.Context(), base, head), ErrMoved)
			wantKind(t, f.Push(t.Context(), base, base.Commit), ErrMoved)
		}
		wantKind(t, f.Push(t.Context(), Tip{}, Hash{}), ErrMoved)
		tip := f.fetched()
		wantError(t, f.Push(t.Context(), tip, head), "not built")
		f.publish(tip, files{"ours": "1"})
		equal(t, files{"ours": "1", "theirs": "1"}, must(f.origin.Files("main"))(t))
	})
}

func TestPushThatLosesARaceAfterTheAdvertisement(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.onPost(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if strings.HasSuffix(req.URL.Path, string(receivePack)) {
			if _, err := f.origin.Commit("main", "theirs", nil); err != nil {
				t.Error(err)
			}
		}
		next.ServeHTTP(w, req)
	})
	for range 2 { // to create the branch, then to update it
		base := f.fetched()
		wantKind(t, f.Push(t.Context(), base, f.commit(base.Commit, files{"ours": "1"})), ErrMoved)
	}
	equal(t, "theirs\ntheirs", f.git("log", "--format=%s", "main"))
}

func TestHeldLockIsAMoveButANameClashIsNot(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	head := f.commit(Hash{}, files{"a": "1"})
	lock := filepath.Join(f.origin.Dir, "refs/heads/main.lock")
	check(t, os.WriteFile(lock, nil, 0o600))
	wantKind(t, f.Push(t.Context(), Tip{}, head), ErrMoved)
	check(t, os.Remove(lock))

	f.foreign("main/sub", "a", nil)
	err := f.Push(t.Context(), Tip{}, head)
	wantKind(t, err, nil)
	wantError(t, err, "refs/heads/main/sub")
}

func TestHookRefusalCarriesTheServersWords(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		head := f.commit(Hash{}, manyFiles(150, 10))
		check(t, f.origin.SetHook("pre-receive", `printf 'Permission denied:\n  frozen until Monday\n'; exit 1`))
		err := f.Push(t.Context(), Tip{}, head)
		wantKind(t, err, nil)
		wantError(t, err, "main: Permission denied: frozen until Monday (pre-receive hook declined)")
		equal(t, err.Error(), f.Push(t.Context(), Tip{}, head).Error())

		check(t, f.origin.SetHook("pre-receive", ""))
		check(t, f.Push(t.Context(), Tip{}, head))
		f.agrees(head)
	})
}

func TestLostAnswerIsSettledByAncestry(t *testing.T) {
	for _, landed := range []bool{true, false} {
		f := newFixture(t, gitserver.Options{})
		f.history(40)
		base := f.fetched()
		head := f.commit(base.Commit, files{"a": "1"})
		f.onPost(func(_ http.ResponseWriter, req *http.Request, next http.Handler) {
			if landed {
				next.ServeHTTP(httptest.NewRecorder(), req)
			}
			panic(http.ErrAbortHandler)
		})
		wantKind(t, f.Push(t.Context(), base, head), ErrUnknownOutcome)

		m := f.meter()
		f.foreign("main", "later", files{"b": "1"})
		tip := f.fetched()
		f.collect(head)
		equal(t, landed, must(f.Contains(t.Context(), tip.Commit, head))(t))
		equal(t, 2, m.requests.Load())
	}
}

func TestOutcomeIsUnknownOnlyIfThePushMayHaveRun(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	head := f.commit(Hash{}, files{"a": "1"})
	for status, kind := range map[int]error{403: ErrDenied, 413: nil, 429: nil, 502: ErrUnknownOutcome, 200: ErrUnknownOutcome} {
		f.onPost(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(status) })
		wantKind(t, f.Push(t.Context(), Tip{}, head), kind)
	}

	f.origin.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	err := f.Push(t.Context(), Tip{}, head)
	wantKind(t, err, nil)
	wantError(t, err, "503")

	ctx, cancel := context.WithCancel(t.Context())
	f.onPost(func(_ http.ResponseWriter, req *http.Request, _ http.Handler) {
		cancel()
		<-req.Context().Done()
	})
	wantKind(t, f.Push(ctx, Tip{}, head), ErrUnknownOutcome)
}

func TestEditInALargeDirectorySendsADelta(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	content := manyFiles(3000, 10)
	content["all.yaml"] = fmt.Sprint(content)
	f.foreign("main", "many", content)
	tip := f.fetched()
	m := f.meter()
	tip = f.publish(tip, files{numbered(1500): "edited", "all.yaml": strings.Replace(content["all.yaml"], "1500", "edited", 1)})
	f.agrees(tip.Commit)
	equal(t, 2, m.requests.Load())
	if sent := m.sent.Load(); sent > 1000 {
		t.Errorf("sent %d bytes", sent)
	}
}

func TestManyCommitsInOnePush(t *testing.T) {
	for _, commits := range []int{6, 300} { // the server unpacks a small push and indexes a large one
		f := newFixture(t, gitserver.Options{})
		f.foreign("main", "many", manyFiles(1000, 1))
		base := f.fetched()
		head := base.Commit
		for i := range commits / 2 { // each undone, so that trees come back
			head = f.commit(f.commit(head, files{numbered(i): "edited"}), files{numbered(i): fmt.Sprint(i)})
		}
		check(t, f.Push(t.Context(), base, head))
		f.agrees(head)
		equal(t, fmt.Sprint(commits+1), f.git("rev-list", "--count", "main"))
	}
}

func TestPushOfSeveralBlocks(t *testing.T) {
	onEachTransport(t, func(_ *testing.T, f *fixture) {
		noise := rand.NewChaCha8([32]byte{}) // so that compression saves nothing
		content := files{}
		for i, size := range []int{10, packBlock / 2, packBlock / 2, 10, 2 * packBlock, 1000, packBlock} {
			data := make([]byte, size)
			_, _ = noise.Read(data)
			content[numbered(i)] = string(data)
		}
		f.agrees(f.publish(Tip{}, content).Commit)
	})
}

func TestNoThinServerGetsASelfContainedPack(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.foreign("main", "many", manyFiles(500, 10))
	base := f.fetched()
	packs := make(chan []byte, 1)
	f.origin.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		if at := bytes.Index(body, []byte("PACK")); at >= 0 {
			packs <- body[at:]
		}
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, req)
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		_, _ = w.Write(bytes.Replace(answer.Body.Bytes(), []byte("delete-refs"), []byte("no-thin    "), 1))
	})
	head := f.commit(f.commit(base.Commit, files{numbered(1): "x"}), files{numbered(2): "y"})
	check(t, f.Push(t.Context(), base, head))
	f.agrees(head)
	f.gitWith(string(<-packs), "index-pack", "--stdin") // fails on a thin pack
}
