package gitrepo

import (
	"fmt"
	"strings"
	"testing"

	"backflow.dev/backflow/test/cluster/gitserver"
)

func TestContainsDeepensWithinItsBound(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		f.history(300)
		f.limits.searchDepth = 200
		tip := f.fetched().Commit
		contains := func(tip, commit Hash) bool { return must(f.Contains(t.Context(), tip, commit))(t) }

		equal(t, true, contains(tip, tip))
		equal(t, true, contains(tip, Hash{}))
		equal(t, false, contains(Hash{}, tip))
		equal(t, 1, len(f.store.commits))

		for _, back := range []int{1, 150} {
			old := f.hash(fmt.Sprint("main~", back))
			equal(t, true, contains(tip, old))
			equal(t, files{"n": fmt.Sprintln(299 - back)}, contentOf(t, f.Repo, old))
			equal(t, false, contains(old, tip))
		}
		equal(t, false, contains(tip, f.hash("main~250")))
		equal(t, false, contains(tip, Hash{1}))
		equal(t, 200, len(f.store.commits))

		newer := f.foreign("main", "newer", files{"a": "1"})
		equal(t, false, contains(tip, newer))
		f.collect()
		equal(t, true, contains(newer, tip))
		f.agrees(f.fetched().Commit)
	})
}

func TestContainsFailsWhenItCannotLook(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.history(3)
	tip := f.fetched().Commit
	check(t, f.server.Close())
	_, err := f.Contains(t.Context(), tip, f.hash("main~2"))
	wantError(t, err, f.remote.URL.authority())
}

const logFormat = "--format=%H %ce %s"

func formatLog(entries []LogEntry) string {
	var b strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&b, "%s %s %s", e.Commit, e.Committer, e.Message)
	}
	return strings.TrimSpace(b.String())
}

func TestLogAgreesWithGit(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.history(60)
	f.git("branch", "side", "main~40")
	f.git("branch", "abandoned", "main~3")
	f.foreign("abandoned", "abandoned", files{"x": "1"})
	f.foreign("side", "side", files{"side": "1"})
	f.merge("side")
	f.foreign("main", "last", files{"a": "1"})

	for _, c := range []struct {
		since string
		limit int
	}{{"", 1}, {"", 30}, {"", 1000}, {"main", 5}, {"main~1", 5}, {"main~2", 100}, {"main~30", 100}, {"main~30", 7}, {"side", 100}} {
		r := open(t, f.remote)
		tip := must(r.Fetch(t.Context()))(t).Commit
		args, since := []string{"log", "--date-order", logFormat, fmt.Sprint("-n", c.limit), "main"}, Hash{}
		if c.since != "" {
			args, since = append(args, "^"+c.since), f.hash(c.since)
		}
		equal(t, f.git(args...), formatLog(must(r.Log(t.Context(), tip, since, c.limit))(t)))
	}

	// What a commit that the branch never held excludes cannot be known.
	got := must(f.Log(t.Context(), f.fetched().Commit, f.hash("abandoned"), 1000))(t)
	equal(t, f.git("log", "--date-order", logFormat, "main"), formatLog(got))
}

func TestEachLoggedCommitCanBeComparedWithItsParent(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.history(20)
	// The first fetch has one commit, and the first deepening 16.
	for _, count := range []int{1, 2, 15, 16, 17} {
		r := open(t, f.remote)
		tip := must(r.Fetch(t.Context()))(t).Commit
		log := must(r.Log(t.Context(), tip, f.hash(fmt.Sprint("main~", count)), 100))(t)
		equal(t, count, len(log))
		equal(t, []string{"n"}, must(r.Changed(log[count-1].Parent, log[count-1].Commit, "."))(t))
	}
}

func TestRecentCommitsNeedNoRequest(t *testing.T) {
	f := newFixture(t, gitserver.Options{})
	f.history(5)
	base := f.fetched()
	tip := f.publish(base, files{"a": "1"})
	m := f.meter()
	since := must(f.Log(t.Context(), tip.Commit, base.Commit, 100))(t)
	equal(t, 1, len(since))
	equal(t, base.Commit, since[0].Parent)
	equal(t, f.git("log", logFormat, "-n2", "main"), formatLog(must(f.Log(t.Context(), tip.Commit, Hash{}, 2))(t)))
	equal(t, 0, m.requests.Load())
}
