package gitrepo

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"backflow.dev/backflow/test/cluster/gitserver"
)

// acquainted returns the tip of a branch whose server's capabilities are known.
func (f *fixture) acquainted() Tip {
	f.t.Helper()
	f.history(3)
	tip := f.fetched()
	check(f.t, f.CheckPush(f.t.Context()))
	return tip
}

func TestAPushIsOneRequest(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	tip, m := f.acquainted(), f.meter()
	for i := range 3 {
		tip = f.publish(tip, files{"a": fmt.Sprint(i)})
	}
	f.agrees(tip.Commit)
	equal(t, 3, m.requests.Load())
}

func TestADirectPushNeverForces(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		base := f.acquainted()
		head := f.commit(base.Commit, files{"ours": "1"})
		for _, move := range []func(){
			func() { f.git("update-ref", "refs/heads/main", "main~1") },
			func() { f.git("update-ref", "-d", "refs/heads/main") },
			func() { f.foreign("main", "theirs", files{"theirs": "1"}) },
			func() { f.git("prune", "--expire=now") },
			func() { check(t, f.origin.SetHook("pre-receive", "exit 1")) },
		} {
			move()
			before := f.git("for-each-ref")
			equal(t, true, f.link.mayPushDirectly())
			wantKind(t, f.Push(t.Context(), base, head), ErrMoved)
			equal(t, before, f.git("for-each-ref"))
		}
	})
}

func TestARefusalThatCannotBeToldFromARaceBlamesNoCommit(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	base := f.acquainted()
	f.git("update-ref", "-d", "refs/heads/main")
	f.origin.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method == http.MethodGet {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, req)
	})
	wantError(t, f.Push(t.Context(), base, f.commit(base.Commit, files{"a": "1"})), "503")
}

func TestADirectPushOfWhatIsThereSucceeds(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		base := f.acquainted()
		check(t, f.Push(t.Context(), base, f.publish(base, files{"a": "1"}).Commit))
	})
}

func TestALostRaceCostsOneFetchRequest(t *testing.T) {
	f := newFixture(t, gitserver.Options{RequireMultiAck: true})
	base, m := f.acquainted(), f.meter()
	rival := f.foreign("main", "theirs", files{"theirs": "1"})
	wantKind(t, f.Push(t.Context(), base, f.commit(base.Commit, files{"ours": "1"})), ErrMoved)
	tip := must(f.FetchRival(t.Context()))(t)
	equal(t, Tip{rival, true}, tip)
	tip = f.publish(tip, files{"ours": "1"})
	f.agrees(tip.Commit)
	equal(t, 3, m.requests.Load())

	// The commit that the server named is gone by the time that it is asked for.
	f.foreign("main", "taken back", files{"theirs": "2"})
	wantKind(t, f.Push(t.Context(), tip, f.commit(tip.Commit, files{"ours": "2"})), ErrMoved)
	f.git("update-ref", "refs/heads/main", "main~1")
	equal(t, tip, must(f.FetchRival(t.Context()))(t))
}

func TestAHostThatInsistsOnItsAdvertisement(t *testing.T) {
	for status, failures := range map[int]int{400: 0, 401: 0, 307: 0, 500: maxMisses} {
		f := newFixture(t, gitserver.Options{})
		tip := f.acquainted()
		var (
			greeted atomic.Bool
			refused atomic.Int64
		)
		f.origin.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if !greeted.Swap(req.Method == http.MethodGet) && req.Method == http.MethodPost {
				refused.Add(1)
				http.Redirect(w, req, "/login", status)
				return
			}
			next.ServeHTTP(w, req)
		})
		for i := range 5 {
			head := f.commit(tip.Commit, files{"a": fmt.Sprint(i)})
			if err := f.Push(t.Context(), tip, head); err != nil {
				failures--
				wantKind(t, err, ErrUnknownOutcome)
				check(t, f.Push(t.Context(), tip, head))
			}
			tip.Commit = head
		}
		f.agrees(tip.Commit)
		equal(t, 0, failures)
		equal(t, maxMisses, refused.Load())
	}
}

func TestADirectPushThatCannotConnectHasAKnownOutcome(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		base := f.acquainted()
		f.stopServer()
		f.link.transport.close()
		err := f.Push(t.Context(), base, f.commit(base.Commit, files{"a": "1"}))
		wantKind(t, err, nil)
		wantError(t, err, "connection refused")
	})
}

func TestADirectPushOfMuchToAHostWithManyBranches(t *testing.T) {
	f := newSSHFixture(t)
	base := f.acquainted()
	var refs strings.Builder // more than fits in the buffers between the two
	for i := range 12_000 {
		fmt.Fprintf(&refs, "%s refs/heads/%0200d\n", base.Commit, i)
	}
	check(t, os.WriteFile(filepath.Join(f.origin.Dir, "packed-refs"), []byte(refs.String()), 0o600))
	noise := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	equal(t, f.publish(base, files{"noise": string(noise)}).Commit, f.hash("main"))
}

func TestPausesThatAHostAsksFor(t *testing.T) {
	for status, header := range map[int]string{429: "120", 403: "120", 503: time.Now().Add(2 * time.Minute).UTC().Format(http.TimeFormat), 200: "120"} {
		f := newFixture(t, gitserver.Options{})
		base := f.acquainted()
		var requests atomic.Int64
		f.origin.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			requests.Add(1)
			if w.Header().Set("Retry-After", header); status != http.StatusOK {
				w.WriteHeader(status)
				return
			}
			next.ServeHTTP(w, req)
		})
		err := f.Push(t.Context(), base, f.commit(base.Commit, files{"a": "1"}))
		if pause := f.Pause(); pause < time.Minute || pause > 2*time.Minute || (err == nil) != (status == http.StatusOK) || requests.Load() != 1 {
			t.Errorf("%d: a pause of %v after %d requests: %v", status, pause, requests.Load(), err)
		}
	}
}
