// Package applier is the one face that Flux and Argo CD show to a worker. Its
// implementations know how to ask and how to tell an answer; when to ask is the
// state machine's decision.
package applier

import (
	"context"
	"errors"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

// Applier is one Kustomization or Application. It is safe for concurrent use.
type Applier interface {
	// Watch calls changed whenever the state may have changed, until ctx ends.
	// It outlasts errors, and the absence of the applier or of its kind. Changed must not block.
	Watch(ctx context.Context, changed func())
	// Read asks the API server. A missing or forbidden applier is a state, and
	// an error means only that there was no answer.
	Read(ctx context.Context) (State, error)
	// Refresh has the applier look at the branch, and waits until it has.
	Refresh(ctx context.Context, r Request) error
	// Apply has it apply the branch, and waits for a run that began after the call.
	Apply(ctx context.Context, r Request) error
	// AwaitRelease waits for one of its releases, and asks that what it takes if the applier consents to one of
	// the namespaces. There is nothing to wait for if the release is gone, or is not stamped as this applier's.
	// An error may come with the known hindrance, if that has lasted.
	AwaitRelease(ctx context.Context, namespaces []string, r model.ReleaseRequest) (model.Hindrance, error)
	// ReadRelease asks the API server about the run of one of its releases.
	ReadRelease(ctx context.Context, release object.Applier) (model.ReleaseRun, error)
}

// Branch is what an applier is expected to follow.
type Branch struct {
	URL  gitrepo.URL
	Name string
	// HeadIsElsewhere is set if another branch is known to be the default.
	HeadIsElsewhere bool
	// Remote lets it apply to another cluster than its own.
	Remote bool
}

// Is reports whether a URL and a revision name the branch. An empty revision is HEAD.
func (b Branch) Is(url, revision string) bool {
	return Repository(url) == b.URL.Repository() && b.IsNamed(revision)
}

// IsNamed reports whether a revision of its repository is the branch.
func (b Branch) IsNamed(revision string) bool {
	if revision == "" || revision == "HEAD" {
		return !b.HeadIsElsewhere
	}
	return revision == b.Name || revision == "refs/heads/"+b.Name
}

// Request is one refresh or apply.
type Request struct {
	// Commit is on the branch.
	Commit model.Revision
	// Namespaces are those of the targets that ask. The applier must consent to one.
	Namespaces []string
	// Completed is the state's field as the asker knows it.
	Completed string
	// Deleted objects were deleted by a person, and are to be pruned.
	Deleted []object.ID
	// Rewrite, if set, has the only objects that need applying. Each must reach admission, although it matches the commit.
	Rewrite []object.ID
}

var (
	// ErrBusy means that nothing was asked, because the applier is not in the
	// state that the asker knew.
	ErrBusy = errors.New("the applier's state has changed")
	// ErrFailed means that the applier took the request, and did not succeed.
	ErrFailed = errors.New("the applier failed")
)

// State is an applier at one moment.
type State struct {
	model.ApplierState
	// Roots are the folders of the branch that it builds.
	Roots []*render.Context
	// ReadsSecrets is set if it takes variables from Secrets, whose changes Watch does not tell.
	ReadsSecrets bool
	// Tracked are the objects that it would prune from an empty folder, if the Inventory is unknown.
	Tracked map[object.ID]bool
	// Allowed are the namespaces whose targets may drive it, its own included.
	Allowed []string
	// Verifier, unless it is empty, says what would stop following the branch at an unsigned commit.
	Verifier string
}
