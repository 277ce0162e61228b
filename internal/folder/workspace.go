package folder

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/yamledit"
)

// workspace lays planned changes over files that it never writes.
type workspace struct {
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

func newWorkspace(base Files) *workspace {
	w := &workspace{}
	w.reset(base)
	return w
}

func (w *workspace) reset(base Files) {
	w.base, w.planned, w.parsed = base, map[string]plannedFile{}, map[string]*yamledit.File{}
}

func (w *workspace) open(name string) (*yamledit.File, error) {
	if file := w.parsed[name]; file != nil {
		return file, nil
	}
	content, err := w.read(name)
	if err != nil {
		return nil, err
	}
	file, err := yamledit.Parse(content)
	if err == nil && file.Len() > 1 {
		w.parsed[name] = file
	}
	return file, err
}

func (w *workspace) read(name string) ([]byte, error) {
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

func (w *workspace) save(name string, file *yamledit.File) {
	if file.Len() > 1 {
		w.parsed[name], w.planned[name] = file, plannedFile{}
	} else {
		w.write(name, file.Bytes())
	}
}

func (w *workspace) write(name string, content []byte) {
	delete(w.parsed, name)
	w.planned[name] = plannedFile{content: content}
}

func (w *workspace) remove(name string) {
	delete(w.parsed, name)
	w.planned[name] = plannedFile{removed: true}
}

func (w *workspace) removesFiles() bool {
	for _, planned := range w.planned {
		if planned.removed {
			return true
		}
	}
	return false
}

// stat reports false for a missing path.
func (w *workspace) stat(name string) (gitrepo.Entry, bool, error) {
	if planned, found := w.planned[name]; found {
		return gitrepo.Entry{Path: name, Kind: gitrepo.File}, !planned.removed, nil
	}
	entry, err := w.base.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return entry, false, nil
	}
	return entry, err == nil, err
}

// obstacle returns what keeps dir from being a directory, if anything does.
func (w *workspace) obstacle(dir string) (gitrepo.Entry, bool, error) {
	for ; dir != "."; dir = path.Dir(dir) {
		entry, exists, err := w.stat(dir)
		if exists || err != nil {
			return entry, exists && entry.Kind != gitrepo.Dir, err
		}
	}
	return gitrepo.Entry{}, false, nil
}

// changes leaves out what the planned edits put back as it was.
func (w *workspace) changes() ([]gitrepo.Change, error) {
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
		} else if content, _ := w.read(name); !existed || !bytes.Equal(old, content) {
			changes = append(changes, gitrepo.Change{Path: name, Content: content})
		}
	}
	return changes, nil
}
