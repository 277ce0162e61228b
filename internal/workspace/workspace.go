package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/yamledit"
)

// Workspace is a repository with the changes that are planned for one folder.
// As [Files], it has those changes. It is not safe for concurrent use.
type Workspace struct {
	base    Files
	dir     string
	planned map[string]plannedFile
	// parsed keeps files of several documents, so that a snapshot splits each
	// once. Other files are cheaper to parse again than to keep.
	parsed map[string]*yamledit.File
	// spellings has the paths in the folder, as planned, by their lower-case form.
	spellings map[string][]string
}

type plannedFile struct {
	content []byte // nil while the file is in parsed
	removed bool
}

// New returns a workspace for the folder dir, with nothing planned.
func New(base Files, dir string) (*Workspace, error) {
	entries, err := base.List(dir)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", dir, err)
	}
	w := &Workspace{dir: dir, spellings: make(map[string][]string, len(entries))}
	for _, entry := range entries {
		w.note(entry.Path, true)
	}
	return w, w.Move(base, nil)
}

// Move forgets the plan, and goes on with other files. Changed are the paths in which those differ from the plan.
func (w *Workspace) Move(base Files, changed []string) error {
	w.base, w.planned, w.parsed = base, map[string]plannedFile{}, map[string]*yamledit.File{}
	return w.recheck(changed)
}

func (w *Workspace) recheck(names []string) error {
	for _, name := range names {
		if name == w.dir || !Within(w.dir, name) {
			continue
		}
		entry, exists, err := Lookup(w, name)
		if err != nil {
			return err
		}
		w.note(name, exists && entry.Kind != gitrepo.Dir)
	}
	return nil
}

func (w *Workspace) note(name string, exists bool) {
	lower := strings.ToLower(name)
	names := slices.DeleteFunc(w.spellings[lower], func(other string) bool { return other == name })
	if exists {
		names = append(names, name)
	}
	if w.spellings[lower] = names; len(names) == 0 {
		delete(w.spellings, lower)
	}
}

// Names yields the paths in the folder, in no particular order.
func (w *Workspace) Names(yield func(string) bool) {
	for _, names := range w.spellings {
		for _, name := range names {
			if !yield(name) {
				return
			}
		}
	}
}

// IsEmpty reports whether the folder has no file.
func (w *Workspace) IsEmpty() bool { return len(w.spellings) == 0 }

// Clashes reports whether a new path differs from one in the folder only by case.
func (w *Workspace) Clashes(name string) bool {
	names := w.spellings[strings.ToLower(name)]
	return len(names) > 0 && !slices.Contains(names, name)
}

// Open parses a file. After editing the result, call Save.
func (w *Workspace) Open(name string) (*yamledit.File, error) {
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
func (w *Workspace) Read(name string) ([]byte, error) {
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

// Save plans to write a parsed file.
func (w *Workspace) Save(name string, file *yamledit.File) {
	if file.Len() <= 1 {
		w.Write(name, file.Bytes())
		return
	}
	w.Write(name, nil)
	w.parsed[name] = file
}

// Write plans to give a file some content.
func (w *Workspace) Write(name string, content []byte) { w.plan(name, plannedFile{content: content}) }

// Remove plans to remove a file.
func (w *Workspace) Remove(name string) { w.plan(name, plannedFile{removed: true}) }

func (w *Workspace) plan(name string, file plannedFile) {
	delete(w.parsed, name)
	w.planned[name] = file
	w.note(name, !file.removed)
}

// RemovesFiles reports whether any removal is planned.
func (w *Workspace) RemovesFiles() bool {
	for _, planned := range w.planned {
		if planned.removed {
			return true
		}
	}
	return false
}

// Stat describes a path as planned.
func (w *Workspace) Stat(name string) (gitrepo.Entry, error) {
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
func (w *Workspace) List(dir string) ([]gitrepo.Entry, error) {
	entries, err := w.base.List(dir)
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry gitrepo.Entry) bool {
		_, planned := w.planned[entry.Path]
		return planned
	})
	for name, planned := range w.planned {
		if !planned.removed && Within(dir, name) {
			entries = append(entries, gitrepo.Entry{Path: name, Kind: gitrepo.File, Size: int64(len(planned.content))})
		}
	}
	return entries, err
}

// Line returns that of a place, or of as much of it as exists. It is 0 in a file that cannot be parsed.
func (w *Workspace) Line(at Place) int {
	file, err := w.Open(at.File)
	if err != nil {
		return 0
	}
	return file.Line(at.Document, at.Path...)
}

// Checkpoint returns a function that undoes all that is planned later. It may be called once.
func (w *Workspace) Checkpoint() (undo func()) {
	// Parsed files are edited in place, so the checkpoint needs their text.
	for name, file := range w.parsed {
		if _, found := w.planned[name]; found {
			w.Write(name, file.Bytes())
		}
	}
	planned := maps.Clone(w.planned)
	return func() {
		touched := slices.Collect(maps.Keys(w.planned))
		for _, name := range touched {
			delete(w.parsed, name)
		}
		w.planned = planned
		_ = w.recheck(touched) // these paths were looked up before they were planned
	}
}

// Obstacle returns what keeps dir from being a directory, if anything does.
func (w *Workspace) Obstacle(dir string) (entry gitrepo.Entry, found bool, err error) {
	for ; dir != "."; dir = path.Dir(dir) {
		entry, exists, err := Lookup(w, dir)
		if exists || err != nil {
			return entry, exists && entry.Kind != gitrepo.Dir, err
		}
	}
	return gitrepo.Entry{}, false, nil
}

// Changes returns the plan, without the files that it puts back as they were.
func (w *Workspace) Changes() ([]gitrepo.Change, error) {
	changes := slices.Grow([]gitrepo.Change(nil), len(w.planned))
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
	if len(changes) == 0 {
		return nil, nil
	}
	return changes, nil
}
