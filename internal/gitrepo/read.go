package gitrepo

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// Kind is what a path is in a commit.
type Kind int

// The kinds of path. File includes executables.
const (
	File Kind = iota
	Symlink
	Submodule
	Dir
)

// String names the kind for messages.
func (k Kind) String() string {
	return [...]string{"file", "symbolic link", "submodule", "directory"}[k]
}

// Entry describes a path in a commit.
type Entry struct {
	// Path is relative to the repository's root.
	Path string
	Kind Kind
	// Size is zero for a directory or submodule.
	Size int64
}

// Stat describes a path, or returns fs.ErrNotExist. It never follows a
// symbolic link, so nothing exists below one.
func (r *Repo) Stat(commit Hash, name string) (Entry, error) {
	e, err := r.store.existing(commit, name)
	if err != nil {
		return Entry{}, err
	}
	return r.store.describe(path.Clean(name), e), nil
}

// Read returns a copy of a regular file's content, or fs.ErrNotExist.
func (r *Repo) Read(commit Hash, name string) ([]byte, error) {
	e, err := r.store.existing(commit, name)
	if err != nil {
		return nil, err
	}
	if e.kind() != File {
		return nil, fmt.Errorf("%q is a %s; only regular files are read", name, e.kind())
	}
	data, err := r.store.content(r.store.objects[e.id])
	return bytes.Clone(data), err
}

// List returns everything but directories at any depth below dir, sorted by
// path. "." is the root. If dir is not a directory, there is nothing below it.
func (r *Repo) List(commit Hash, dir string) ([]Entry, error) {
	var entries []Entry
	err := r.compare(Hash{}, commit, dir, func(name string, e treeEntry) {
		entries = append(entries, r.store.describe(name, e))
	})
	return entries, err
}

// Changed returns the sorted paths below dir, directories aside, that were
// added, removed or altered between two commits. It does not open directories
// that are the same in both.
func (r *Repo) Changed(from, to Hash, dir string) ([]string, error) {
	var names []string
	err := r.compare(from, to, dir, func(name string, _ treeEntry) { names = append(names, name) })
	return names, err
}

func (r *Repo) compare(from, to Hash, dir string, visit func(name string, after treeEntry)) error {
	before, err := r.store.resolve(from, dir)
	if err != nil {
		return err
	}
	after, err := r.store.resolve(to, dir)
	if err != nil {
		return err
	}
	prefix := path.Clean(dir) + "/"
	if prefix == "./" {
		prefix = ""
	}
	c := comparison{store: r.store, visit: visit, limit: r.limits.paths}
	return c.dirs(prefix, r.store.subtree(before), r.store.subtree(after))
}

// comparison walks two trees. It counts its steps, since a few trees that
// repeat each other can spell billions of paths.
type comparison struct {
	store        *store
	visit        func(name string, after treeEntry)
	steps, limit int
}

func (c *comparison) dirs(prefix string, from, to *object) error {
	const maxPrefix = 2 * maxPathLength
	if from == to {
		return nil
	}
	a, err := c.store.tree(from)
	if err != nil {
		return err
	}
	b, err := c.store.tree(to)
	if err != nil {
		return err
	}
	for before, after := range differences(a, b) {
		e := after
		if !e.exists() {
			e = before
		}
		name := prefix + string(e.name)
		const bytesPerStep = 256 // long paths count for more
		if c.steps += 1 + len(name)/bytesPerStep; c.steps > c.limit || len(prefix) > maxPrefix {
			return failf(errTooLarge, "the folder has more than %d paths, or paths that are too long; use a smaller folder", c.limit)
		}
		if !e.isDir() {
			c.visit(name, after)
		} else if err := c.dirs(name+"/", c.store.subtree(before), c.store.subtree(after)); err != nil {
			return err
		}
	}
	return nil
}

// subtree returns the tree that an entry names, or nil if it is not a directory.
func (s *store) subtree(e treeEntry) *object {
	if !e.isDir() {
		return nil
	}
	return s.objects[e.id]
}

// resolve returns the entry at a path, which is zero if there is none. A
// commit that is not held is an error, and never evidence of absence.
func (s *store) resolve(commit Hash, name string) (treeEntry, error) {
	e := treeEntry{mode: []byte(modeDir)}
	if !commit.IsZero() {
		c := s.commits[commit]
		if c == nil {
			return treeEntry{}, fmt.Errorf("commit %s was not fetched, or is no longer kept", commit)
		}
		e.id = c.tree
	}
	if name = path.Clean(name); name == "." {
		return e, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		t, err := s.tree(s.subtree(e))
		if err != nil {
			return treeEntry{}, err
		}
		e = t.find(part)
	}
	return e, nil
}

func (s *store) existing(commit Hash, name string) (treeEntry, error) {
	e, err := s.resolve(commit, name)
	if err == nil && !e.exists() {
		err = &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return e, err
}

func (s *store) describe(name string, e treeEntry) Entry {
	entry := Entry{Path: name, Kind: e.kind()}
	if entry.Kind == File || entry.Kind == Symlink {
		entry.Size = int64(s.objects[e.id].size)
	}
	return entry
}
