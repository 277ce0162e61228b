// Package workspace lays planned changes over the files of a repository, which it never writes.
package workspace

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
)

// MaxFileSize is the size above which a file is neither parsed nor changed.
const MaxFileSize = 16 << 20

// Files is a repository at one commit, or a directory on disk. Paths are
// relative to its root, and symbolic links are never followed.
type Files interface {
	// Stat returns fs.ErrNotExist for a missing path.
	Stat(name string) (gitrepo.Entry, error)
	// List returns everything but directories at any depth below dir.
	List(dir string) ([]gitrepo.Entry, error)
	Read(name string) ([]byte, error)
}

// Lookup is Stat for which a missing path is no error.
func Lookup(files Files, name string) (entry gitrepo.Entry, exists bool, err error) {
	entry, err = files.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return entry, false, nil
	}
	return entry, err == nil, err
}

// Place is a value in a YAML file.
type Place struct {
	File     string
	Document int
	// Path has the keys (string) and indexes (int) within the document.
	Path []any
}

// At returns the place of a value below p.
func (p Place) At(steps ...any) Place {
	p.Path = slices.Concat(p.Path, steps)
	return p
}

// Within reports whether a clean path is dir, or below it.
func Within(dir, name string) bool {
	if dir == "." {
		return !Within("..", name)
	}
	rest, found := strings.CutPrefix(name, dir)
	return found && (rest == "" || rest[0] == '/')
}

// Overlap reports whether one of two clean paths is within the other. Case is
// ignored, as it is on the file systems that many people check out to.
func Overlap(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	return Within(a, b) || Within(b, a)
}

// Relative returns a path below dir as a file there refers to it.
func Relative(dir, name string) string {
	if dir == "." {
		return name
	}
	return strings.TrimPrefix(name, dir+"/")
}
