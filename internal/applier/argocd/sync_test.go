package argocd

import (
	"errors"
	"slices"
	"testing"
	"time"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/object"
)

func (s *script) wantOutcome(request syncRequest, want string) {
	s.t.Helper()
	got := "pending"
	done, err := request.outcome(s.reading())
	switch {
	case errors.Is(err, applier.ErrFailed):
		got = "failed"
	case err != nil:
		got = "unproven"
	case done:
		got = "succeeded"
	}
	if got != want {
		s.t.Fatalf("the sync is %s (%v), want %s", got, err, want)
	}
}

func TestSyncIsConfirmedAtItsEnd(t *testing.T) {
	s := newScript(t)
	ours := s.ask(commitA)
	s.wantOutcome(ours, "pending")
	s.start()
	s.wantOutcome(ours, "pending")
	s.record()
	s.wantOutcome(ours, "pending")
	s.end(phaseSucceeded, "")
	s.wantOutcome(ours, "succeeded")

	s.Status.History = nil // the token is proof enough
	s.wantOutcome(ours, "succeeded")
}

func TestLaterSyncWipesOurToken(t *testing.T) {
	for name, earlier := range map[string]int{"first entry of all": 0, "later entry": 3} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			for range earlier {
				s.sync(syncBy(username, commitA))
			}
			ours := s.ask(commitA)
			s.succeed()
			s.set(syncBy("admin", commitB))
			s.wantOutcome(ours, "succeeded")
			s.start()
			s.end(phaseFailed, "no good")
			s.wantOutcome(ours, "succeeded")
		})
	}
}

func TestEarlierEntryForTheSameCommitProvesNothing(t *testing.T) {
	s := newScript(t)
	// An operator that has since died left a sync behind. Argo CD's clock is an hour ahead, and is then set right.
	s.ask(commitA)
	s.restartOperator()
	s.now = s.now.Add(time.Hour)
	s.succeed()
	s.now = s.now.Add(-time.Hour)

	ours := s.ask(commitA)
	s.start()
	s.end(phaseFailed, "no good")
	s.set(selfHeal(commitA))
	s.wantOutcome(ours, "unproven")
}

func TestWhatDoesNotProveASync(t *testing.T) {
	inherit := func(s *script, op *operation) {
		op.Info = s.Operation.Info
		s.sync(op)
	}
	for name, steps := range map[string]func(*script){
		"another's entry for our commit": func(s *script) { s.sync(syncBy("admin", commitA)) },
		"our name on another commit":     func(s *script) { s.sync(syncBy(username, commitB)) },
		"our token on another's sync":    func(s *script) { inherit(s, syncBy("admin", commitA)) },
		"our token on another commit":    func(s *script) { inherit(s, syncBy(username, commitB)) },
		"our token on a partial sync": func(s *script) {
			op := selfHeal(commitA)
			op.InitiatedBy.Username = username
			inherit(s, op)
		},
		"a removed operation": func(s *script) { s.start(); s.Operation = nil },
		"a new Application":   func(s *script) { s.succeed(); s.UID = "uid-2" },
		"no history":          func(s *script) { s.succeed(); s.Status.History = nil; s.set(selfHeal(commitA)) },
		"a dropped pin": func(s *script) {
			s.start()
			s.Status.OperationState.SyncResult.Revision = string(commitB)
			s.end(phaseSucceeded, "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			ours := s.ask(commitA)
			steps(s)
			s.wantOutcome(ours, "unproven")
		})
	}
}

func TestOperationWrittenOverOursDoesNotStopIt(t *testing.T) {
	s := newScript(t)
	ours := s.ask(commitA)
	s.start()
	s.Operation = syncBy("admin", commitB)
	s.wantOutcome(ours, "pending")
	s.end(phaseSucceeded, "")
	s.wantOutcome(ours, "succeeded")
}

func TestPendingRetryIsNoEnd(t *testing.T) {
	for phase, want := range map[string]string{phaseSucceeded: "succeeded", phaseFailed: "failed", phaseError: "failed"} {
		s := newScript(t)
		ours := s.ask(commitA)
		s.start()
		s.awaitRetry("no good")
		s.wantOutcome(ours, "pending")
		s.end(phase, "")
		s.wantOutcome(ours, want)
	}
}

func TestSeveralSources(t *testing.T) {
	s := newScript(t)
	chart := source{RepoURL: "https://charts.example.com", Chart: "db", TargetRevision: "1.*"}
	s.Spec.sourceList = sourceList{Sources: []source{chart, *s.Spec.Source, {RepoURL: repoURL, Path: "more"}}}
	compare := func(status string, revisions ...string) {
		s.tick()
		s.compare("", status)
		s.Status.Sync.Revisions = revisions
	}
	wantPins := func(want ...string) {
		t.Helper()
		if got := s.Operation.Sync; !slices.Equal(got.Revisions, want) || got.Revision != "" {
			t.Fatalf("the sync pins %+v, want %q", got.revisionList, want)
		}
	}
	a, b, c := string(commitA), string(commitB), string(commitC)

	compare(synced, "1.1.0", a, a)
	s.wantApplied(commitA)
	compare(synced, "1.1.0", a, b) // the branch moved between the two
	s.wantApplied(commitA)

	compare(outOfSync, "1.2.0", b, b)
	ours := s.ask(commitB)
	wantPins("1.1.0", b, b)
	s.succeed()
	s.set(&operation{})
	s.wantOutcome(ours, "succeeded")
	s.wantApplied(commitB)

	s.Spec.SyncPolicy.Automated = &automation{}
	s.Spec.Sources = []source{s.Spec.Sources[1], s.Spec.Sources[2], chart}
	s.wantApplied(commitB) // the status is still in the former order
	ours = s.ask(commitC)
	wantPins(c, c, "")
	s.start()
	s.Status.OperationState.SyncResult.Revisions = []string{c, b, "1.2.0"}
	s.record()
	s.end(phaseSucceeded, "")
	s.wantOutcome(ours, "unproven")
}

func TestSyncDoesNotEmptyTheApplication(t *testing.T) {
	last := []resourceStatus{extraneous("a"), extraneous("b"), listed("hook", "")}
	for name, c := range map[string]struct {
		policy    automation
		resources []resourceStatus
		deleted   []object.ID
		refused   bool
	}{
		"nothing was deleted": {automation{Prune: true}, last, nil, true},
		"one was deleted":     {automation{Prune: true}, last, []object.ID{key("a").id()}, true},
		"all were deleted":    {automation{Prune: true}, last, []object.ID{key("a").id(), key("b").id()}, false},
		"it may be empty":     {automation{Prune: true, AllowEmpty: true}, last, nil, false},
		"it does not prune":   {automation{}, last, nil, false},
		"one stays":           {automation{Prune: true}, []resourceStatus{extraneous("a"), listed("b", outOfSync)}, nil, false},
		"it is empty":         {automation{Prune: true}, nil, nil, false},
	} {
		s := newScript(t)
		s.Spec.SyncPolicy.Automated = &c.policy
		s.compare(commitA, outOfSync, c.resources...)
		if err := s.reading().checkEmptying(c.deleted); errors.Is(err, applier.ErrFailed) != c.refused || !c.refused && err != nil {
			t.Errorf("%s: got %v", name, err)
		}
	}

	s := newScript(t)
	s.Spec.SyncPolicy.Automated = &automation{Prune: true}
	s.compare("main", "Unknown")
	if err := s.reading().checkEmptying(nil); err == nil || errors.Is(err, applier.ErrFailed) {
		t.Errorf("with no comparison: got %v, want an error that is tried again", err)
	}
}

func TestASelectiveSyncWritesItsObjectsAndPrunesNothing(t *testing.T) {
	s := newScript(t)
	ours := newSyncRequest(s.reading(), commitA, "token")
	ours.only = []resourceKey{{Kind: "ConfigMap", Namespace: "shop", Name: "a"}}
	op := ours.operation(s.reading(), deployment{})
	if op.Sync.Prune || !slices.Equal(op.Sync.Resources, ours.only) || !slices.Contains(op.Sync.SyncOptions, "ServerSideApply=true") || op.Sync.Revision != string(commitA) {
		t.Fatalf("the sync is %+v", op.Sync)
	}
	s.set(op)
	s.start()
	s.wantOutcome(ours, "pending")
	s.end(phaseSucceeded, "")
	s.wantOutcome(ours, "succeeded")
}
