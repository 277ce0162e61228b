package gitrepo

import (
	"context"
	"errors"
)

// A side branch is another branch of the same repository, whose commits share the Repo's store.

// side returns a Repo that stands for one.
func (r *Repo) side(name string) *Repo {
	side := *r
	side.remote.Branch, side.remote.CreateFrom = name, ""
	return &side
}

// FetchSide returns the head of a side branch, or zero if there is none, and makes readable the commits that the Repo's own branch lacks.
func (r *Repo) FetchSide(ctx context.Context, name string) (head Hash, err error) {
	tip, err := r.side(name).Fetch(ctx)
	return tip.Commit, err
}

// PushSide moves a side branch to head, which Commit must have built on base, or deletes it if both are zero.
// It forces, but only if the side branch is at lease, which is zero for a missing one. Its errors are those of [Repo.Push].
func (r *Repo) PushSide(ctx context.Context, name string, lease, base, head Hash) error {
	if name == r.remote.Branch {
		return errors.New("the side branch is the branch itself")
	}
	return r.side(name).pushFrom(ctx, Tip{Commit: lease, Exists: !lease.IsZero()}, base, head)
}
