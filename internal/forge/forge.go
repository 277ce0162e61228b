// Package forge is what Backflow needs of a Git host's API: the pull requests into one branch of
// one repository. Each host has a package of its own below this one.
package forge

import (
	"context"
	"errors"
)

// ErrDenied means that the host did not accept the credentials, does not let them do this, or shows them no such repository.
var ErrDenied = errors.New("access denied")

// Forge is not safe for concurrent use. The text of an error names the remedy, is the same
// on each retry and holds no credentials, so it can go into a status. While the host has
// asked for a pause, every call fails without a request.
type Forge interface {
	// Check changes nothing, and reports what it can find against the credentials opening a pull request.
	Check(ctx context.Context) error
	// Find returns the newest pull request from a branch of the same repository, in any state. It is zero if there is none.
	Find(ctx context.Context, head string) (PullRequest, error)
	// Get returns a pull request as it is now. One that was deleted is closed.
	Get(ctx context.Context, number int) (PullRequest, error)
	// Open makes a pull request. After an error, it may exist all the same.
	Open(ctx context.Context, head string, text Text) (PullRequest, error)
	// Update changes nothing but the text, and returns the pull request as it is then.
	Update(ctx context.Context, number int, text Text) (PullRequest, error)
	Close(ctx context.Context, number int) error
	// Announce adds labels and asks for reviews. It does as much as it can, and may be repeated.
	Announce(ctx context.Context, number int, labels, reviewers []string) error
	// AutoMerge has the host merge a pull request once its rules allow that, and at once if they
	// do already. Head is the commit that was just pushed to it. It may be repeated.
	AutoMerge(ctx context.Context, number int, head string) error
}

// State is how far a pull request is.
type State string

// The states.
const (
	Open   State = "open"
	Merged State = "merged"
	Closed State = "closed"
)

// PullRequest is a merge request to GitLab.
type PullRequest struct {
	Number int
	// URL is that of its page.
	URL, Title string
	// State is Closed also for one that was merged into another branch.
	State State
	// Branch is the one that it is from, also after that was deleted.
	Branch string
	// Head is its last commit. That of one which has ended does not follow later pushes to its branch.
	Head string
	// Rearm is set if it is to be merged automatically, and the host forgets that at a push.
	Rearm bool
}

// Text is a pull request's title, which is one line, and its body in Markdown.
type Text struct{ Title, Body string }
