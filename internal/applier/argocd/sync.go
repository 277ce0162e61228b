package argocd

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	// username is the initiator of our syncs. Unlike the token, it reaches the history.
	username  = "backflow"
	tokenName = "backflow.dev/request"

	respectIgnored = "RespectIgnoreDifferences=true"
)

// errUnproven is not [applier.ErrFailed], so the sync is asked for again if it is still needed.
var errUnproven = errors.New("the sync left no record of how it ended")

// syncRequest is what it takes to recognize a sync that we asked for. It does not
// outlive the call, so one from before a restart is waited out like anyone's.
type syncRequest struct {
	uid    types.UID
	commit model.Revision
	token  string
	// lastID is that of the newest history entry when we asked, or -1.
	lastID int64
	// only are the objects of a selective sync.
	only []resourceKey
}

func newSyncRequest(r reading, commit model.Revision, token string) syncRequest {
	request := syncRequest{uid: r.UID, commit: commit, token: token, lastID: -1}
	for _, entry := range r.Status.History {
		request.lastID = max(request.lastID, entry.ID)
	}
	return request
}

// operation carries the spec's options, which Argo CD does not fill in.
func (s syncRequest) operation(r reading, applied deployment) *operation {
	policy := r.Spec.SyncPolicy
	op := &operation{
		Sync:        syncOperation{Prune: policy.prunes(), SyncOptions: policy.SyncOptions},
		InitiatedBy: initiator{Username: username},
		Info:        []info{{Name: tokenName, Value: s.token}},
		Retry:       policy.Retry,
	}
	// A client-side apply sends nothing for an object that matches. A selective sync runs no hooks.
	if len(s.only) > 0 {
		op.Sync, op.Retry = syncOperation{Resources: s.only, SyncOptions: []string{"ServerSideApply=true"}}, nil
		if slices.Contains(policy.SyncOptions, respectIgnored) {
			op.Sync.SyncOptions = append(op.Sync.SyncOptions, respectIgnored)
		}
	}
	if len(r.Spec.Sources) == 0 {
		op.Sync.Revision = string(s.commit)
	}
	for i, source := range r.Spec.Sources {
		revision := "" // its targetRevision
		switch {
		case slices.Contains(r.positions, i):
			revision = string(s.commit)
		case !policy.automated():
			revision = applied.revisionOf(source) // what is newer is for a person to release
		}
		op.Sync.Revisions = append(op.Sync.Revisions, revision)
	}
	return op
}

// outcome reports whether the sync has succeeded. With no error, false means that it may yet.
func (s syncRequest) outcome(r reading) (bool, error) {
	if r.UID != s.uid {
		return false, errUnproven
	}
	if s.marks(r.Operation) {
		return false, nil
	}
	// Times prove nothing: an entry's are by another clock, and in whole seconds.
	if slices.ContainsFunc(r.Status.History, func(entry historyEntry) bool {
		return entry.ID > s.lastID && entry.InitiatedBy.Username == username && entry.commit(r.roots) == s.commit
	}) {
		return true, nil
	}
	switch state := r.Status.OperationState; {
	case state == nil || !s.marks(&state.Operation):
	case state.underWay() && r.Operation != nil:
		return false, nil // an operation that is written over a running one does not stop it
	case state.failed():
		return false, fmt.Errorf("%w: %s", applier.ErrFailed, state.cause())
	case state.Phase == phaseSucceeded && state.SyncResult.commit(r.roots) == s.commit:
		return true, nil
	}
	return false, errUnproven
}

// marks looks at more than the token, which the state of a later sync inherits
// unless its author cleared ours.
func (s syncRequest) marks(op *operation) bool {
	return op != nil && slices.Contains(op.Info, info{Name: tokenName, Value: s.token}) &&
		op.InitiatedBy.Username == username && (op.Sync.full() || len(s.only) > 0 && len(op.Sync.Resources) == len(s.only)) &&
		(op.Sync.Revision == string(s.commit) || slices.Contains(op.Sync.Revisions, string(s.commit)))
}

// guardsEmptying reports whether a sync could prune everything against the
// Application's wish. Argo CD guards only the syncs that it starts itself.
func (r reading) guardsEmptying() bool {
	return r.Spec.SyncPolicy.prunes() && !r.Spec.SyncPolicy.Automated.AllowEmpty
}

// checkEmptying refuses to prune the last objects, unless a person deleted each of them.
func (r reading) checkEmptying(deleted []object.ID) error {
	if !r.guardsEmptying() {
		return nil
	}
	if !r.Status.Sync.conclusive() {
		return fmt.Errorf("it cannot tell what a sync would prune: %s", r.comparisonFailure())
	}
	unwanted := false
	for _, resource := range r.Status.Resources {
		switch {
		case resource.Status == "":
		case !resource.RequiresPruning:
			return nil
		case !slices.Contains(deleted, resource.id()):
			unwanted = true
		}
	}
	if unwanted {
		return fmt.Errorf("%w: a sync would prune all of its objects; if that is meant, set spec.syncPolicy.automated.allowEmpty", applier.ErrFailed)
	}
	return nil
}
