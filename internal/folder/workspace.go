package folder

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/internal/yamledit"
)

// workspace lays planned changes over files that it never writes.
type workspace0 struct {
	base    Files
	planned map[string]plannedFile
	// parsed keeps files of several documents, so that a snapshot splits each
	// once. Other files are cheaper to parse again than to keep.
	parsed map[string]*yamledit.File
}

type plannedFile struct {
	content []byte // nil while the file is in parsed
	removed bool
}

func newWorkspace(base Files) *workspace0 {
	w := &workspace0{}
	w.reset(base)
	return w
}

func (w *workspace0) reset(base Files) {
	w.base, w.planned, w.parsed = base, map[string]plannedFile{}, map[string]*yamledit.File{}
}

func (w *workspace0) open(name string) (*yamledit.File, error) {
	if file := w.parsed[name]; file != nil {
		return file, nil
	}
	content, err := w.Read(name)
	if err != nil {
		return nil, err
	}
	file, err := yamledit.Parse(content)
	if err == nil && file.Len() > 1 {
		w.parsed[name] = file
	}
	return file, err
}

// Read returns a file as planned.
func (w *workspace0) Read(name string) ([]byte, error) {
	planned, found := w.planned[name]
	switch {
	case !found:
		return w.base.Read(name)
	case planned.removed:
		return nil, fs.ErrNotExist
	case w.parsed[name] != nil:
		return w.parsed[name].Bytes(), nil
	default:
		return planned.content, nil
	}
}

func (w *workspace0) save(name string, file *yamledit.File) {
	if file.Len() > 1 {
		w.parsed[name], w.planned[name] = file, plannedFile{}
	} else {
		w.write(name, file.Bytes())
	}
}

func (w *workspace0) write(name string, content []byte) {
	delete(w.parsed, name)
	w.planned[name] = plannedFile{content: content}
}

func (w *workspace0) remove(name string) {
	delete(w.parsed, name)
	w.planned[name] = plannedFile{removed: true}
}

func (w *workspace0) removesFiles() bool {
	for _, planned := range w.planned {
		if planned.removed {
			return true
		}
	}
	return false
}

// Stat lets a kustomization be built with the planned changes.
func (w *workspace0) Stat(name string) (gitrepo.Entry, error) {
	planned, found := w.planned[name]
	switch {
	case !found:
		return w.base.Stat(name)
	case planned.removed:
		return gitrepo.Entry{}, fs.ErrNotExist
	default:
		return gitrepo.Entry{Path: name, Kind: gitrepo.File, Size: int64(len(planned.content))}, nil
	}
}

// List returns the files below dir as planned, in no particular order.
func (w *workspace0) List(dir string) ([]gitrepo.Entry, error) {
	entries, err := w.base.List(dir)
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry gitrepo.Entry) bool {
		_, planned := w.planned[entry.Path]
		return planned
	})
	for name, planned := range w.planned {
		if !planned.removed && within(dir, name) {
			entries = append(entries, gitrepo.Entry{Path: name, Kind: gitrepo.File, Size: int64(len(planned.content))})
		}
	}
	return entries, err
}

// stat reports false for a missing path.
func (w *workspace0) stat(name string) (gitrepo.Entry, bool, error) {
	entry, err := w.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return entry, false, nil
	}
	return entry, err == nil, err
}

// line returns that of a place, or of as much of it as exists.
func (w *workspace0) line(at workspace.Place) int {
	steps := make([]yamledit.Step, len(at.Path))
	for i, step := range at.Path {
		if key, isKey := step.(string); isKey {
			steps[i] = yamledit.Key(key)
		} else {
			steps[i] = yamledit.Index(step.(int))
		}
	}
	file, err := w.open(at.File)
	if err != nil {
		return 0
	}
	return file.Line(at.Document, steps...)
}

// checkpoint returns a function that undoes every later write and remove.
func (w *workspace0) checkpoint() (undo func()) {
	planned := maps.Clone(w.planned)
	return func() {
		w.planned = planned
		maps.DeleteFunc(w.parsed, func(name string, _ *yamledit.File) bool {
			p, found := planned[name]
			return !found || p.content != nil || p.removed
		})
	}
}

// obstacle returns what keeps dir from being a directory, if anything does.
func (w *workspace0) obstacle(dir string) (gitrepo.Entry, bool, error) {
	for ; dir != "."; dir = path.Dir(dir) {
		entry, exists, err := w.stat(dir)
		if exists || err != nil {
			return entry, exists && entry.Kind != gitrepo.Dir, err
		}
	}
	return gitrepo.Entry{}, false, nil
}

// changes leaves out what the planned edits put back as it was.
func (w *workspace0) changes() ([]gitrepo.Change, error) {
	var changes []gitrepo.Change
	for _, name := range slices.Sorted(maps.Keys(w.planned)) {
		old, err := w.base.Read(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		existed := err == nil
		if w.planned[name].removed {
			if existed {
				changes = append(changes, gitrepo.Change{Path: name, Remove: true})
			}
		} else if content, _ := w.Read(name); !existed || !bytes.Equal(old, content) {
			changes = append(changes, gitrepo.Change{Path: name, Content: content, Frozen: true})
		}
	}
	return changes, nil
}
