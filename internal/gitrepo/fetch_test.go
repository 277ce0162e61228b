package gitrepo

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/memory"
	"backflow.dev/backflow/test/cluster/gitserver"
)

func TestFirstFetchIsShallowAndLaterOnesBringEveryCommit(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		f.history(30)
		f.foreign("main", "many", manyFiles(200, 10))
		first := f.fetched()
		equal(t, 1, len(f.store.commits))
		f.agrees(first.Commit)

		var commits []Hash
		for i := range 3 {
			commits = append(commits, f.foreign("main", "edit", files{numbered(7): fmt.Sprint(i)}))
		}
		f.agrees(f.fetched().Commit)
		equal(t, 4, len(f.store.commits))
		for i, c := range commits {
			equal(t, fmt.Sprint(i), string(must(f.Read(c, numbered(7)))(t)))
		}
		equal(t, []string{numbered(7)}, must(f.Changed(first.Commit, commits[2], "apps"))(t))
		equal(t, 1, f.server.Connections())
	})
}

func TestFetchTellsWhetherHeadNamesAnotherBranch(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		f.history(1)
		f.git("branch", "other", "main")
		for head, elsewhere := range map[string]bool{"main": false, "other": true, "unborn": false} {
			f.git("symbolic-ref", "HEAD", "refs/heads/"+head)
			f.fetched()
			equal(t, elsewhere, f.HeadIsElsewhere())
		}
	})
}

func TestFetchCostsOneRequestWithNothingNewAndTwoWithNews(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	tip := f.publish(f.fetched(), files{"a": "1"})
	m := f.meter()
	equal(t, tip, f.fetched())
	equal(t, 1, m.requests.Load())
	f.foreign("main", "b", files{"b": "1"})
	f.fetched()
	equal(t, 3, m.requests.Load())
}

func TestFetchOfAMergedOldBranchLeavesOlderHistoryAlone(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		f.history(200)
		f.git("branch", "side", "main~50")
		f.fetched()
		side := f.foreign("side", "one", files{"side": "1"})
		f.foreign("side", "two", files{"side": "2"})
		f.merge("side")

		f.agrees(f.fetched().Commit)
		equal(t, files{"n": "149\n", "side": "1"}, contentOf(t, f.Repo, side))
		if n := len(f.store.commits); n > 10 {
			t.Errorf("fetched %d commits for a merge of two", n)
		}
	})
}

// With bitmaps, a server leaves out any object in the history of what we have.
func TestFetchOfARevertFromARepackedServer(t *testing.T) {
	onEachTransport(t, func(_ *testing.T, f *fixture) {
		f.history(20)
		f.fetched()
		f.foreign("main", "revert", files{"n": "3\n"})
		f.git("repack", "-adb")
		f.agrees(f.fetched().Commit)
	})
}

func TestFetchFollowsForcePushesAndDeletion(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		f.history(20)
		f.fetched()

		f.git("update-ref", "refs/heads/main", "main~5")
		f.agrees(f.fetched().Commit)

		f.git("update-ref", "refs/heads/main", "main~5")
		f.foreign("main", "rewritten", files{"x": "1"})
		f.agrees(f.fetched().Commit)

		f.git("update-ref", "-d", "refs/heads/main")
		f.foreign("main", "unrelated", files{"y": "1"})
		f.git("gc", "--prune=now")
		f.agrees(f.fetched().Commit)

		f.git("update-ref", "-d", "refs/heads/main")
		equal(t, Tip{}, f.fetched())
		f.agrees(f.publish(Tip{}, files{"z": "1"}).Commit)
	})
}

func TestMissingBranchStartsFromCreateFrom(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	remote := f.remote
	remote.CreateFrom = "trunk"
	f.SetRemote(remote)
	equal(t, Tip{}, f.fetched())

	f.foreign("other", "a", files{"a": "1"})
	_, err := f.Fetch(t.Context())
	wantError(t, err, `"trunk"`, "spec.createFrom")

	trunk := f.foreign("trunk", "b", files{"b": "1"})
	if err := f.Push(t.Context(), Tip{}, f.commit(Hash{}, files{"c": "1"})); !errors.Is(err, ErrMoved) {
		t.Fatalf("a root commit beside createFrom: %v, want ErrMoved", err)
	}
	tip := f.fetched()
	equal(t, Tip{Commit: trunk}, tip)
	check(t, f.Push(t.Context(), tip, trunk))
	equal(t, Tip{Commit: trunk, Exists: true}, f.fetched())
}

func TestSHA256IsRefused(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	origin := must(f.server.Create("new", "--object-format=sha256"))(t)
	remote := remoteAt(t, origin.URL)
	wantError(t, checkPush(t, remote), "SHA-256")
	must(origin.Commit("main", "a", files{"a": "1"}))(t)
	_, err := open(t, remote).Fetch(t.Context())
	wantError(t, err, "SHA-256")
}

func TestOversizedFetchesAreRefusedAndHeal(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		f.limits.objectBytes, f.limits.fetchBytes = 1<<20, 2<<20
		f.foreign("main", "a", files{"a": "1"})
		f.fetched()
		f.foreign("main", "huge", files{"huge": strings.Repeat("x", 1<<20+1)})
		_, err := f.Fetch(t.Context())
		wantError(t, err, "a file larger than 1 MiB")

		f.foreign("main", "fixed", nil, "huge")
		f.agrees(f.fetched().Commit)

		f.limits.fetchBytes = 1 << 20
		f.foreign("main", "many", manyFiles(6000, 10))
		_, err = f.Fetch(t.Context())
		wantError(t, err, "more than 1 MiB")
	})
}

func TestAFetchKeepsWithinTheMemoryLimit(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.foreign("main", "large", files{"large": strings.Repeat("x", memory.Step)})
	f.limits = limitsWithin(memory.Step)
	m := f.meter()
	for range 2 {
		_, err := f.Fetch(t.Context())
		wantError(t, err, "more than 8 MiB", "memory limit")
	}
	equal(t, 3, m.requests.Load()) // it is not downloaded again

	// The branch is within its own limit, but others have taken the memory.
	f.foreign("main", "more", files{"a": "1"})
	f.limits = limitsWithin(4 * memory.Step)
	others := make([]byte, 3*memory.Step)
	_, err := f.Fetch(t.Context())
	wantError(t, err, "does not fit in memory")
	small := newFixture(t, gitserver.Options{})
	small.limits = f.limits
	small.foreign("main", "small", files{"a": "1"})
	small.fetched()
	runtime.KeepAlive(others)

	f.limits.heapBytes = memory.InUse() + 2*memory.Step
	equal(t, f.hash("main"), f.fetched().Commit)
}

func TestTruncatedFetchChangesNothing(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.foreign("main", "many", manyFiles(50, 100))
	for _, percent := range []int{0, 2, 30, 60, 99} {
		f.onPost(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, req)
			w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
			_, _ = w.Write(answer.Body.Bytes()[:answer.Body.Len()*percent/100])
		})
		_, err := f.Fetch(t.Context())
		wantError(t, err, f.remote.URL.authority())
		equal(t, 0, len(f.store.commits)+len(f.store.objects))
	}
	f.origin.Intercept(nil)
	f.agrees(f.fetched().Commit)
}

func TestTreesThatSpellBillionsOfPathsAreRefused(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.limits.paths = 10_000
	entry := "100644 blob " + f.gitWith("x", "hash-object", "-w", "--stdin")
	var tree string
	for range 12 {
		var listing strings.Builder
		for i := range 10 {
			fmt.Fprintf(&listing, "%s\t%d\n", entry, i)
		}
		tree = f.gitWith(listing.String(), "mktree")
		entry = "040000 tree " + tree
	}
	f.git("update-ref", "refs/heads/main", f.git("commit-tree", "-m", "bomb", tree))
	tip := f.fetched()
	_, err := f.List(tip.Commit, ".")
	wantError(t, err, "more than 10000 paths")
	equal(t, 10, len(must(f.List(tip.Commit, strings.Repeat("0/", 11)))(t)))
}
