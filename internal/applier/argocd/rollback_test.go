package argocd

import (
	"testing"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
)

func (s *script) wantRolledBack(want bool) {
	s.t.Helper()
	if got := s.read().RolledBack; got != want {
		s.t.Fatalf("rolled back is %t", got)
	}
}

// compareLater is the next comparison, and a reading of it.
func (s *script) compareLater(commit model.Revision, status string, rolledBack bool) {
	s.t.Helper()
	s.tick()
	s.compare(commit, status)
	s.wantRolledBack(rolledBack)
	s.tick()
}

func TestRollback(t *testing.T) {
	unseen := revision("d")
	// Each begins after a person has synced A, and B has needed no sync.
	for name, story := range map[string]func(*script){
		"holds from its request until the next full sync": func(s *script) {
			s.set(syncBy("admin", commitA))
			s.wantRolledBack(true)
			s.succeed()
			s.wantRolledBack(true)
			s.compareLater(commitB, outOfSync, true)
			s.compareLater(commitC, outOfSync, true)
			s.sync(selfHeal(commitC))
			s.wantRolledBack(true)
			s.set(syncBy("admin", commitC))
			s.wantRolledBack(false)
			s.succeed()
			s.wantRolledBack(false)
		},
		"ends when Git has followed": func(s *script) {
			s.sync(syncBy("admin", commitA))
			s.wantRolledBack(true)
			s.compareLater(commitC, synced, false)
			s.compareLater(unseen, outOfSync, false)
		},
		"ends when the branch is reset to it": func(s *script) {
			s.sync(syncBy("admin", commitA))
			s.compareLater(commitA, outOfSync, false)
		},
		"with no initiator, to another path": func(s *script) {
			s.sync(&operation{Sync: syncBy("", commitA).Sync})
			s.Status.History[1].Source = &source{RepoURL: repoURL, Path: "old"}
			s.wantRolledBack(true)
		},
		"to a commit that was only compared": func(s *script) {
			s.compareLater(commitC, synced, false)
			s.set(syncBy("admin", commitB))
			s.wantRolledBack(true)
		},
		"to a commit that was never seen": func(s *script) {
			s.sync(syncBy("admin", unseen))
			s.wantRolledBack(false)
			s.compareLater(commitB, outOfSync, true)
		},
		"of a release that Argo CD had yet to compare": func(s *script) {
			s.sync(syncBy("admin", commitB))
			s.compareLater(commitB, synced, false)
			s.sync(syncBy("admin", commitC))
			s.sync(syncBy("admin", commitB))
			s.wantRolledBack(false)
			s.compareLater(commitC, outOfSync, true)
		},
		"of an edit whose commit Argo CD has yet to compare": func(s *script) {
			s.sync(syncBy("admin", commitB))
			s.compareLater(commitB, outOfSync, false)
			op := syncBy("admin", commitB)
			op.Sync.SyncStrategy.Apply = &forcing{}
			s.set(op)
			s.wantRolledBack(true)
			s.succeed()
			s.compareLater(commitB, synced, true)
			s.compareLater(commitC, outOfSync, true)
			s.compareLater(unseen, synced, false)
		},
		"that failed, and whose state is wiped": func(s *script) {
			s.set(syncBy("admin", commitA))
			s.start()
			s.end(phaseFailed, "no good")
			s.wantRolledBack(true)
			s.sync(selfHeal(commitB))
			s.wantRolledBack(true)
		},
		"with no history": func(s *script) {
			s.sync(syncBy("admin", commitA))
			s.Status.History = nil
			s.wantRolledBack(true)
		},
		"before a restart": func(s *script) {
			s.sync(syncBy("admin", commitA))
			s.restartOperator()
			s.compareLater(commitB, outOfSync, true)
		},
		"before a restart, with its own entry alone": func(s *script) {
			op := syncBy("admin", commitA)
			op.Sync.SyncStrategy.Apply = &forcing{}
			s.sync(op)
			s.Status.History = s.Status.History[1:]
			s.restartOperator()
			s.compareLater(commitB, outOfSync, true)
		},

		"not an automated Application's sync without hooks": func(s *script) {
			s.sync(syncBy("admin", commitB))
			s.compareLater(commitB, synced, false)
			s.Spec.SyncPolicy.Automated = &automation{}
			op := syncBy("admin", commitB)
			op.Sync.SyncStrategy.Apply = &forcing{}
			s.sync(op)
			s.wantRolledBack(false)
		},
		"not a release that waits across a restart": func(s *script) {
			s.restartOperator()
			s.compareLater(commitC, outOfSync, false)
		},
		"not a repeated sync that Git has left behind, across a restart": func(s *script) {
			s.sync(syncBy("admin", commitA))
			s.restartOperator()
			s.compareLater(commitB, synced, false)
		},
		"not a release that is synced twice before Argo CD has compared it": func(s *script) {
			s.sync(syncBy("admin", unseen))
			s.wantRolledBack(false)
			s.set(syncBy("admin", unseen))
			s.wantRolledBack(false)
			s.succeed()
			s.wantRolledBack(false)
			s.compareLater(commitC, outOfSync, false)
		},
		"not a release that is compared during its second sync": func(s *script) {
			s.sync(syncBy("admin", unseen))
			s.wantRolledBack(false)
			s.set(syncBy("admin", unseen))
			s.compareLater(unseen, outOfSync, false)
			s.succeed()
			s.wantRolledBack(false)
			s.compareLater(commitC, outOfSync, false)
		},
		"not a sync that raced with a push": func(s *script) {
			s.set(syncBy("admin", commitB))
			s.compareLater(commitC, outOfSync, false)
			s.wantRolledBack(false)
			s.succeed()
			s.wantRolledBack(false)
			s.compareLater(commitC, outOfSync, false)
		},
		"not a release that Argo CD had yet to compare": func(s *script) {
			s.set(syncBy("admin", unseen))
			s.wantRolledBack(false)
			s.succeed()
			s.wantRolledBack(false)
			s.compareLater(unseen, synced, false)
		},
		"not such a release that raced with a push": func(s *script) {
			s.sync(syncBy("admin", unseen))
			s.compareLater(commitC, outOfSync, false)
		},
		"not a dry run, or a sync that is no person's": func(s *script) {
			dryRun := syncBy("admin", commitA)
			dryRun.Sync.DryRun = true
			for _, op := range []*operation{dryRun, syncBy("", commitA), syncBy(username, commitA)} {
				s.set(op)
				s.wantRolledBack(false)
				s.succeed()
				s.compareLater(commitB, outOfSync, false)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			s.sync(syncBy("admin", commitA))
			s.compareLater(commitA, synced, false)
			s.compareLater(commitB, synced, false)
			story(s)
		})
	}
}

func testNoSyncAfterRollback(s *served) {
	request := s.create()
	s.wantFreeze("")
	s.patch(`status: {operationState: {finishedAt: "2026-01-01T00:00:09Z"},
		history: [{id: 5, deployedAt: "2026-01-01T00:00:09Z", revision: %s, initiatedBy: {username: admin}}]}`, commitA)
	request.Completed = "5@1767225609"
	// Argo CD has yet to compare, and then finds the branch where it was.
	for _, comparedAt := range []string{"03", "10"} {
		s.patch(`status: {reconciledAt: "2026-01-01T00:00:%sZ"}`, comparedAt)
		state, err := s.Read(s.t.Context())
		if must(s.t, err); state.Completed != request.Completed || state.RolledBack != (comparedAt == "10") {
			s.t.Errorf("got %+v", state)
		}
		s.wantError(s.call(s.Apply, request)(), applier.ErrBusy, 0)
	}
}
