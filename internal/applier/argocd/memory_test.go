package argocd

import (
	"strings"
	"testing"

	"backflow.dev/backflow/internal/applier"
)

func TestCommitThatNeededNoSyncStaysApplied(t *testing.T) {
	s := newScript(t)
	s.wantApplied("")
	s.sync(syncBy("", commitA))
	s.wantApplied(commitA)

	s.compare(commitB, synced) // in the second in which the sync ended
	s.wantApplied(commitB)
	s.compare(commitC, outOfSync)
	if got := s.read(); got.Applied != commitB || got.Fetched != commitC || !got.Drifted {
		t.Fatalf("after drift: %+v", got)
	}
	s.sync(selfHeal(commitC))
	s.wantApplied(commitB)

	s.compare("main", "Unknown")
	if got := s.read(); got.Applied != commitB || got.Fetched != commitC {
		t.Fatalf("after a failed fetch: %+v", got)
	}
	s.UID, s.Status = "uid-2", status{}
	s.wantApplied("")
}

func TestLeftoversKeepNoCommitWaitingUnlessASyncMayPruneThem(t *testing.T) {
	onlyLeftovers := []resourceStatus{listed("a", synced), listed("hook", ""), extraneous("old")}
	for name, c := range map[string]struct {
		automated *automation
		resources []resourceStatus
		applied   bool
	}{
		"without pruning": {&automation{}, onlyLeftovers, true},
		"with drift too":  {&automation{}, []resourceStatus{listed("a", outOfSync), extraneous("old")}, false},
		"with pruning":    {&automation{Prune: true}, onlyLeftovers, false},
		"manual":          {nil, onlyLeftovers, false},
	} {
		s := newScript(t)
		s.Spec.SyncPolicy.Automated = c.automated
		s.sync(syncBy("", commitA))
		s.wantApplied(commitA)
		s.tick()
		s.compare(commitB, outOfSync, c.resources...)
		if got := s.read(); (got.Applied == commitB) != c.applied || got.Drifted == c.applied {
			t.Errorf("%s: applied is %q, and drifted is %t", name, got.Applied, got.Drifted)
		}
	}
}

func TestSyncedCountsOnlyWhileIdle(t *testing.T) {
	s := newScript(t)
	s.set(syncBy("admin", commitA))
	s.compare(commitB, synced)
	s.wantApplied("")
}

// If it went back, the state machine would take Git for ahead, and sync again.
func TestComparisonFromBeforeASyncDoesNotUndoIt(t *testing.T) {
	for _, sameSecond := range []bool{true, false} {
		s := newScript(t)
		s.compare(commitA, synced)
		s.wantApplied(commitA)
		if !sameSecond {
			s.tick()
		}
		s.sync(syncBy(username, commitB))
		s.wantApplied(commitB)
		s.wantApplied(commitB)

		s.tick()
		s.compare(commitA, synced) // the branch was reset
		s.wantApplied(commitA)
	}
}

func TestDriftFromBeforeASyncIsNone(t *testing.T) {
	s := newScript(t)
	s.compare(commitA, outOfSync)
	s.tick()
	s.sync(syncBy("", commitA))
	if s.read().Drifted {
		t.Error("drifted, by a comparison from before the sync")
	}
	s.compare(commitA, outOfSync)
	if !s.read().Drifted {
		t.Error("not drifted, by a comparison from after the sync")
	}
}

func TestHistoryAfterARestart(t *testing.T) {
	for name, c := range map[string]struct {
		steps   func(*script)
		applied bool
	}{
		"a commit is waiting":            {func(s *script) { s.compare(commitB, outOfSync) }, true},
		"it healed the same commit":      {func(s *script) { s.sync(selfHeal(commitA)) }, true},
		"it healed another commit":       {func(s *script) { s.sync(selfHeal(commitB)) }, false},
		"a later commit needed no sync":  {func(s *script) { s.compare(commitB, synced); s.set(selfHeal(commitB)) }, false},
		"it now builds another folder":   {func(s *script) { s.Spec.Source = &source{RepoURL: repoURL, Path: "other"} }, false},
		"its URL has been spelled again": {func(s *script) { s.Spec.Source = &source{RepoURL: repoURL + "/", Path: "./apps/"} }, true},
	} {
		s := newScript(t)
		s.sync(syncBy("", commitA))
		s.tick()
		c.steps(s)
		for range 2 {
			if got := s.read().Applied; c.applied && got != commitA || !c.applied && got != "" {
				t.Errorf("%s: applied is %q", name, got)
			}
		}
	}
}

func TestCompletedChangesOncePerFullSync(t *testing.T) {
	for _, history := range []bool{true, false} {
		s := newScript(t)
		last := ""
		want := func(changed bool, after string) {
			t.Helper()
			if !history {
				s.Status.History = nil
			}
			got := s.read().Completed
			if (got != last) != changed {
				t.Errorf("history %t: after %s, completed went from %q to %q", history, after, last, got)
			}
			last = got
		}
		for range 2 {
			s.tick()
			s.set(syncBy("admin", commitA))
			want(false, "a request")
			s.start()
			s.record()
			want(history, "the entry")
			s.end(phaseSucceeded, "")
			want(!history, "the end")
			s.wantApplied(commitA)
		}
		s.sync(selfHeal(commitA))
		want(false, "a partial sync")
		dry := syncBy("admin", commitB)
		dry.Sync.DryRun = true
		s.sync(dry)
		want(false, "a dry run")
		s.set(syncBy("admin", commitB))
		s.start()
		s.end(phaseFailed, "")
		want(false, "a failure")
		s.wantApplied(commitA)
	}
}

func TestRunKeepsItsName(t *testing.T) {
	s := newScript(t)
	s.set(syncBy("admin", commitA))
	name := s.read().Run
	s.start()
	started := s.read().Run
	s.tick()
	s.awaitRetry("no good")
	if retrying := s.read().Run; name == "" || started != name || retrying != name {
		t.Fatalf("one run is named %q, %q and %q", name, started, retrying)
	}
	s.set(selfHeal(commitA)) // no reading fell between the two
	if next := s.read().Run; next == "" || next == name {
		t.Fatalf("the run after %q is named %q", name, next)
	}
	s.succeed()
	if idle := s.read().Run; idle != "" {
		t.Fatalf("run is %q after its end", idle)
	}
}

func TestInventoryHasWhatWasApplied(t *testing.T) {
	s := newScript(t)
	if got := s.read().Inventory; got != nil {
		t.Fatalf("the inventory is %v before any comparison", got)
	}
	s.compare(commitA, outOfSync, listed("a", outOfSync), listed("b", outOfSync), listed("hook", ""))
	s.wantInventory()
	hook := resourceResult{resourceKey: key("hook"), Status: synced, HookType: "PreSync"}
	s.sync(syncBy("admin", commitA), result("a", synced), result("b", synced), hook)
	s.wantInventory("a", "b")

	// A person deletes a, and a commit adds c and removes b.
	s.tick()
	s.compare(commitB, outOfSync, listed("a", outOfSync), extraneous("b"), listed("c", outOfSync))
	s.wantInventory("a")
	s.restartOperator()
	s.wantInventory("a")

	s.compare("main", "Unknown", extraneous("a"), extraneous("b"))
	s.wantInventory("a")
	s.restartOperator()
	if got := s.read().Inventory; got != nil {
		t.Fatalf("the inventory is %v by a failed comparison", got)
	}
	if got := s.read().Tracked; len(got) != 2 || !got[key("a").id()] || !got[key("b").id()] {
		t.Fatalf("a failed comparison tracks %v", got)
	}
}

func TestInventoryFollowsASyncOfAnotherCommit(t *testing.T) {
	s := newScript(t)
	s.compare(commitB, synced, listed("a", synced), listed("new", synced))
	s.wantInventory("a", "new")

	s.sync(selfHeal(commitA), result("new", pruned), result("old", synced))
	s.wantInventory("a", "old")
	s.tick()
	s.compare(commitB, outOfSync, listed("a", synced), listed("new", outOfSync), extraneous("old"))
	s.wantInventory("a")
	s.compare(commitB, synced, listed("a", synced), listed("new", synced)) // a person put both right
	s.wantInventory("a", "new")
}

func TestInventoryKnowsAClusterScopedObjectByItsResult(t *testing.T) {
	role, inDestination := listed("reader", outOfSync), result("reader", synced)
	role.Kind, role.Namespace, inDestination.Kind = "ClusterRole", "", "ClusterRole"
	s := newScript(t)
	s.sync(syncBy("admin", commitA), inDestination)
	s.tick()
	s.compare(commitB, outOfSync, role)
	s.restartOperator()
	if got := s.read().Inventory; len(got) != 1 || !got[role.id()] {
		t.Errorf("the inventory is %v", got)
	}
}

func TestForcedSyncCountsUntilTheNextComparison(t *testing.T) {
	s := newScript(t)
	op := syncBy("admin", commitA)
	op.Sync.SyncStrategy.Hook.Force = true
	s.set(op)
	asked := s.read().Forces
	s.succeed()
	ended := s.read().Forces
	s.tick()
	s.compare(commitA, synced)
	if later := s.read().Forces; !asked || !ended || later {
		t.Errorf("forces is %t, %t and %t", asked, ended, later)
	}
}

func TestFailure(t *testing.T) {
	s := newScript(t)
	want := func(failure string) {
		t.Helper()
		if got := s.read().Failure; got != failure {
			t.Errorf("the failure is %q, want %q", got, failure)
		}
	}
	want("")
	s.compare("main", "Unknown")
	s.Status.Conditions = []condition{{"SharedResourceWarning", "shared"}, {"ComparisonError", "cannot fetch\n https://me:p@ss@git.example.com/a@b"}}
	want("cannot fetch https://git.example.com/a@b")

	s.Status.Conditions = nil
	s.compare(commitA, outOfSync)
	s.set(syncBy("", commitA))
	s.start()
	want("")
	s.awaitRetry("will retry")
	want("will retry")
	s.end(phaseFailed, strings.Repeat("x", 2*applier.MaxQuote))
	want(strings.Repeat("x", applier.MaxQuote) + "...")

	secret := resourceResult{resourceKey: resourceKey{Kind: "Secret", Namespace: "shop", Name: "db"}, Status: "SyncFailed"}
	s.end(phaseFailed, `invalid value "hunter2"`, secret)
	s.Status.Conditions = []condition{{"SyncError", `invalid value "hunter2"`}}
	want("the sync failed on secret shop/db; see the Application's status.operationState")

	s.compare(commitB, synced)
	want("")
}
