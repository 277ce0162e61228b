package argocd

import (
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const repoURL = "https://git.example.com/acme/shop.git"

var commitA, commitB, commitC = revision("a"), revision("b"), revision("c")

func revision(digit string) model.Revision { return model.Revision(strings.Repeat(digit, 40)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mainBranch(t *testing.T) applier.Branch {
	t.Helper()
	u, err := gitrepo.ParseURL(repoURL)
	must(t, err)
	return applier.Branch{URL: u, Name: "main"}
}

func key(name string) resourceKey {
	return resourceKey{Kind: "ConfigMap", Namespace: "shop", Name: name}
}

func listed(name, status string) resourceStatus {
	return resourceStatus{resourceKey: key(name), Status: status}
}

func extraneous(name string) resourceStatus {
	return resourceStatus{resourceKey: key(name), Status: outOfSync, RequiresPruning: true}
}

func result(name, status string) resourceResult {
	return resourceResult{resourceKey: key(name), Status: status}
}

// script takes an Application through the writes that Argo CD makes, one at a time.
type script struct {
	*manifest
	t      *testing.T
	memory memory
	now    time.Time
	reads  int
}

func newScript(t *testing.T) *script {
	app := &manifest{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "shop", UID: "uid-1"}}
	app.Spec.Source = &source{RepoURL: repoURL, Path: "apps", TargetRevision: "main"}
	app.Spec.Destination = destination{Server: "https://kubernetes.default.svc", Namespace: "shop"}
	return &script{manifest: app, t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
}

func (s *script) tick() { s.now = s.now.Add(time.Second) }

func (s *script) restartOperator() { s.memory = memory{} }

func (s *script) reading() reading { return newReading(s.manifest, mainBranch(s.t)) }

func (s *script) read() applier.State {
	s.reads++
	s.ResourceVersion = strconv.Itoa(s.reads)
	return s.memory.observe(s.reading())
}

func (s *script) compare(commit model.Revision, status string, resources ...resourceStatus) {
	s.Status.Sync = comparison{revisionList: revisionList{Revision: string(commit)}, Status: status, ComparedTo: s.Spec.sourceList}
	s.Status.Resources, s.Status.ReconciledAt = resources, metav1.NewTime(s.now)
}

func (s *script) set(op *operation) { s.Operation, s.Status.OperationState = op, nil }

// ask requests a sync as Apply does.
func (s *script) ask(commit model.Revision) syncRequest {
	s.read()
	request := newSyncRequest(s.reading(), commit, "token-"+s.ResourceVersion)
	s.set(request.operation(s.reading(), s.memory.applied))
	return request
}

// syncBy takes no user for an automated sync.
func syncBy(user string, commit model.Revision) *operation {
	return &operation{Sync: syncOperation{revisionList: revisionList{Revision: string(commit)}}, InitiatedBy: initiator{user, user == ""}}
}

func selfHeal(commit model.Revision) *operation {
	op := syncBy("", commit)
	op.Sync.Resources = make([]resourceKey, 1)
	return op
}

func (s *script) start() {
	s.Status.OperationState = &operationState{
		Operation: *s.Operation, Phase: "Running", StartedAt: metav1.NewTime(s.now),
		SyncResult: syncResult{deployment: deployment{s.Spec.sourceList, s.Operation.Sync.revisionList}},
	}
}

func (s *script) record() {
	state := s.Status.OperationState
	entry := historyEntry{deployment: state.SyncResult.deployment, DeployedAt: metav1.NewTime(s.now), InitiatedBy: state.Operation.InitiatedBy}
	if n := len(s.Status.History); n > 0 {
		entry.ID = s.Status.History[n-1].ID + 1
	}
	s.Status.History = append(s.Status.History, entry)
}

func (s *script) end(phase, message string, results ...resourceResult) {
	state := s.Status.OperationState
	state.Phase, state.Message, state.FinishedAt, state.SyncResult.Resources = phase, message, metav1.NewTime(s.now), results
	s.Operation = nil
}

// succeed runs the operation that is set from start to end.
func (s *script) succeed(results ...resourceResult) {
	s.start()
	if s.Operation.Sync.full() {
		s.record()
	}
	s.end(phaseSucceeded, "", results...)
}

func (s *script) sync(op *operation, results ...resourceResult) {
	s.set(op)
	s.succeed(results...)
}

func (s *script) awaitRetry(message string) {
	s.Status.OperationState.FinishedAt, s.Status.OperationState.Message = metav1.NewTime(s.now), message
}

func (s *script) wantApplied(want model.Revision) {
	s.t.Helper()
	if got := s.read().Applied; got != want {
		s.t.Fatalf("applied is %q, want %q", got, want)
	}
}

func (s *script) wantInventory(names ...string) {
	s.t.Helper()
	got := s.read().Inventory
	want := map[object.ID]bool{}
	for _, name := range names {
		want[key(name).id()] = true
	}
	if got == nil || !maps.Equal(got, want) {
		s.t.Fatalf("the inventory is %#v, want %q", got, names)
	}
}
