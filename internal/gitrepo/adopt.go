package gitrepo

import (
	"context"

	"github.com/go-git/go-git/v5/plumbing"
)

// adopter adds commits to a store with all that they refer to, taking what
// the store lacks from a source. It both checks a fetch for completeness and
// copies what survives a collection.
type adopter struct {
	store  *store
	source objectSet
	// previous is a root tree in the store. Only entries that differ from it
	// need a look, which makes neighbouring commits cheap.
	previous *object
}

// adoptPack adds a pack's commits, or returns errIncomplete. near is a commit
// in the store that they resemble, or zero.
func (s *store) adoptPack(ctx context.Context, p pack, near Hash) error {
	if p.unresolved {
		return errIncomplete
	}
	a := adopter{store: s, source: p.objects}
	if c := s.commits[near]; c != nil {
		a.previous = s.objects[c.tree]
	}
	for _, c := range p.commits {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := a.root(c.tree); err != nil {
			return err
		}
	}
	// All or none, so that holding a tip means that its fetch was finished.
	for _, c := range p.commits {
		if s.commits[c.id] == nil {
			s.addCommit(c)
		}
	}
	return nil
}

func (a *adopter) root(id Hash) error {
	if err := a.object(id, plumbing.TreeObject, a.previous, 0); err != nil {
		return err
	}
	a.previous = a.store.objects[id]
	return nil
}

// object adds an object after all that it refers to. like is a tree in the store, or nil.
func (a *adopter) object(id Hash, kind plumbing.ObjectType, like *object, depth int) error {
	o, held := a.store.objects[id]
	if !held {
		o = a.source[id]
	}
	switch {
	case o == nil:
		return errIncomplete
	case o.kind != kind:
		return errMalformed(id)
	case held:
		return nil
	case depth > maxTreeDepth:
		return failf(errTooLarge, "the branch has directories nested more than %d deep; remove them", maxTreeDepth)
	case kind == plumbing.TreeObject:
		if err := a.entries(o, like, depth); err != nil {
			return err
		}
	}
	a.store.add(o)
	return nil
}

func (a *adopter) entries(o, like *object, depth int) error {
	known, err := a.store.tree(like)
	if err != nil {
		return err
	}
	t, err := a.store.tree(o)
	if err != nil {
		return err
	}
	for before, e := range differences(known, t) {
		switch {
		case !e.exists() || e.kind() == Submodule:
		case e.isDir():
			err = a.object(e.id, plumbing.TreeObject, a.store.subtree(before), depth+1)
		default:
			err = a.object(e.id, plumbing.BlobObject, nil, depth)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
