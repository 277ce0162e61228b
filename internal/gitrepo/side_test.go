package gitrepo

import "testing"

func TestASideBranchIsForcedOnlyWithALease(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		f.history(3)
		tip := f.fetched().Commit
		equal(t, Hash{}, must(f.FetchSide(t.Context(), "side/a"))(t))

		first, second := f.commit(tip, files{"ours": "1"}), f.commit(tip, files{"ours": "2"})
		check(t, f.PushSide(t.Context(), "side/a", Hash{}, tip, first))
		wantKind(t, f.PushSide(t.Context(), "side/a", Hash{}, tip, second), ErrMoved)
		check(t, f.PushSide(t.Context(), "side/a", first, tip, second))
		equal(t, second, f.hash("side/a"))

		theirs := f.foreign("side/a", "theirs", files{"theirs": "1"})
		wantKind(t, f.PushSide(t.Context(), "side/a", second, tip, first), ErrMoved)
		wantKind(t, f.PushSide(t.Context(), "side/a", second, Hash{}, Hash{}), ErrMoved)
		check(t, f.PushSide(t.Context(), "side/a", theirs, Hash{}, Hash{}))
		equal(t, "refs/heads/main", f.git("for-each-ref", "--format=%(refname)"))

		wantError(t, f.PushSide(t.Context(), "main", tip, tip, first), "the branch itself")
		equal(t, tip, f.hash("main"))
	})
}

func TestASideBranchOfAnOlderCommitCanBeReadAndAddedTo(t *testing.T) {
	onEachTransport(t, func(t *testing.T, f *fixture) {
		f.history(3)
		f.git("branch", "side", "main")
		fork := f.hash("main")
		f.foreign("side", "first", files{"theirs": "1"})
		head := f.foreign("side", "second", files{"theirs": "2"})
		for _, value := range []string{"1", "2"} {
			f.foreign("main", "later", files{"later": value})
		}
		tip := f.fetched().Commit

		equal(t, head, must(f.FetchSide(t.Context(), "side"))(t))
		log := must(f.Log(t.Context(), head, tip, 10))(t)
		if len(log) != 2 || log[1].Parent != fork {
			t.Fatalf("the side branch has the commits %+v, want two after %s", log, fork)
		}
		equal(t, files{"n": "2\n"}, contentOf(t, f.Repo, fork))
		added := f.commit(head, files{"ours": "1"})
		check(t, f.PushSide(t.Context(), "side", head, head, added))
		equal(t, added, f.hash("side"))
	})
}
