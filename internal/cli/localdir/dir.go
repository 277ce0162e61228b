// Package localdir shows a directory on disk as Git would see it, so that the
// commands work on a checkout with the code that the operator uses on a commit.
package localdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
)

const gitDir = ".git"

// Dir is a directory tree. Names are slash-separated and relative to its root.
// Nothing exists outside the root, in .git, or below a symbolic link or a
// nested repository.
type Dir struct {
	root *os.Root
}

// Open opens an existing directory, such as the root that [Locate] returns.
func Open(root string) (*Dir, error) {
	r, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	return &Dir{root: r}, nil
}

// Close releases the directory.
func (d *Dir) Close() error { return d.root.Close() }

// Stat describes a path, or returns fs.ErrNotExist.
func (d *Dir) Stat(name string) (gitrepo.Entry, error) {
	entry := gitrepo.Entry{Path: ".", Kind: gitrepo.Dir}
	if name = path.Clean(name); name == "." {
		return entry, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		if entry.Kind != gitrepo.Dir || part == "" || part == ".." || part == gitDir {
			return gitrepo.Entry{}, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
		next := path.Join(entry.Path, part)
		info, err := d.root.Lstat(next)
		if err == nil {
			entry, err = d.describe(next, info)
		}
		if err != nil {
			return gitrepo.Entry{}, err
		}
	}
	return entry, nil
}

var errSpecial = errors.New("a device, pipe or socket cannot be kept in Git; move it")

func (d *Dir) describe(name string, info fs.FileInfo) (gitrepo.Entry, error) {
	switch info.Mode().Type() {
	case 0:
		return gitrepo.Entry{Path: name, Kind: gitrepo.File, Size: info.Size()}, nil
	case fs.ModeSymlink:
		return gitrepo.Entry{Path: name, Kind: gitrepo.Symlink, Size: info.Size()}, nil
	case fs.ModeDir:
		if _, err := d.root.Lstat(path.Join(name, gitDir)); err == nil {
			return gitrepo.Entry{Path: name, Kind: gitrepo.Submodule}, nil
		}
		return gitrepo.Entry{Path: name, Kind: gitrepo.Dir}, nil
	default:
		return gitrepo.Entry{}, fmt.Errorf("%s: %w", name, errSpecial)
	}
}

// Read returns a regular file's content, or fs.ErrNotExist.
func (d *Dir) Read(name string) ([]byte, error) {
	entry, err := d.Stat(name)
	if err != nil {
		return nil, err
	}
	if entry.Kind != gitrepo.File {
		return nil, fmt.Errorf("%q is a %s; only regular files are read", name, entry.Kind)
	}
	return d.root.ReadFile(entry.Path)
}

// List returns everything but directories at any depth below dir, sorted by
// path. If dir is not a directory, there is nothing below it.
func (d *Dir) List(dir string) ([]gitrepo.Entry, error) {
	top, err := d.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && top.Kind != gitrepo.Dir {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	entries, err := d.walk(nil, top.Path)
	slices.SortFunc(entries, func(a, b gitrepo.Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries, err
}

func (d *Dir) walk(entries []gitrepo.Entry, dir string) ([]gitrepo.Entry, error) {
	file, err := d.root.Open(dir)
	if err != nil {
		return nil, err
	}
	children, err := file.Readdir(0)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	for _, child := range children {
		entry, err := d.describe(path.Join(dir, child.Name()), child)
		switch {
		case child.Name() == gitDir || errors.Is(err, errSpecial):
		case entry.Kind != gitrepo.Dir:
			entries = append(entries, entry)
		default:
			if entries, err = d.walk(entries, entry.Path); err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}
