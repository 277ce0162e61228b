package gitrepo

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// edit is what a commit does at one name: to a file of that name, to the
// names in a directory of that name, or to both when one replaces the other.
type edit struct {
	file  *Change
	below map[string]*edit
}

func groupChanges(changes []Change, maxBytes int64) (map[string]*edit, error) {
	var root edit
	for i := range changes {
		change := &changes[i]
		if err := CheckPath(change.Path); err != nil {
			return nil, err
		}
		if int64(len(change.Content)) > maxBytes {
			return nil, failf(errTooLarge, "%q is larger than %d MiB; split it", change.Path, maxBytes>>20)
		}
		e := &root
		for name := range strings.SplitSeq(change.Path, "/") {
			if e.below == nil {
				e.below = map[string]*edit{}
			}
			if e.below[name] == nil {
				e.below[name] = &edit{}
			}
			e = e.below[name]
		}
		e.file = change
	}
	return root.below, nil
}

// treeWriter stores the blobs and trees of one commit.
type treeWriter struct {
	store      *store
	introduced []packItem
}

// write applies edits to a directory, and returns nil if nothing is left of it.
func (w *treeWriter) write(prefix string, dir *object, edits map[string]*edit) (*object, error) {
	t, err := w.store.tree(dir)
	if err != nil {
		return nil, err
	}
	// Sorted, so that errors and packs are the same each time.
	names := make([]string, 0, len(edits))
	for name := range edits {
		names = append(names, name)
	}
	slices.Sort(names)
	updates := make([]treeEntry, 0, len(names)) // one with a zero hash removes
	for _, name := range names {
		before := t.find(name)
		after, err := w.apply(prefix+name, before, edits[name])
		if err != nil {
			return nil, err
		}
		if after.id == before.id {
			continue
		}
		if before.exists() && (!after.exists() || before.isDir() != after.isDir()) {
			updates = append(updates, treeEntry{mode: before.mode, name: before.name})
		}
		if after.exists() {
			after.name = []byte(name)
			updates = append(updates, after)
		}
	}
	if len(updates) == 0 {
		return dir, nil
	}
	slices.SortFunc(updates, compareEntries)
	data := t.splice(updates)
	if len(data) == 0 {
		return nil, nil
	}
	return w.put(plumbing.TreeObject, dir, data)
}

// apply returns the entry that an edit leaves at one name.
func (w *treeWriter) apply(name string, e treeEntry, edit *edit) (treeEntry, error) {
	if edit.file != nil && edit.file.Remove {
		switch {
		case e.kind() == File:
			e = treeEntry{}
		case e.isDir() && edit.below != nil: // the file replaced the directory only within this commit
		default:
			return e, fmt.Errorf("cannot remove %q: it is a %s; remove it in Git", name, e.kind())
		}
	}
	if edit.below != nil {
		dir, err := w.write(name+"/", w.store.subtree(e), edit.below)
		switch {
		case err != nil:
			return e, err
		case dir != nil && e.exists() && !e.isDir():
			return e, fmt.Errorf("cannot write below %q: it is a %s; move it in Git, or use another path", name, e.kind())
		case dir != nil:
			e = treeEntry{mode: []byte(modeDir), id: dir.id}
		case e.isDir():
			e = treeEntry{}
		}
	}
	if edit.file == nil || edit.file.Remove {
		return e, nil
	}
	if e.kind() != File {
		return e, fmt.Errorf("cannot write %q: it is a %s; move it in Git, or use another path", name, e.kind())
	}
	return w.writeFile(e, edit.file)
}

func (w *treeWriter) writeFile(e treeEntry, change *Change) (treeEntry, error) {
	if !e.exists() {
		e.mode = []byte(modeFile)
	}
	data := change.Content
	if !change.Frozen {
		data = append([]byte{}, data...)
	}
	o, err := w.put(plumbing.BlobObject, w.store.objects[e.id], data)
	if err != nil {
		return e, err
	}
	e.id = o.id
	return e, nil
}

// put takes over data, as the next version of base if that is not nil.
func (w *treeWriter) put(kind plumbing.ObjectType, base *object, data []byte) (*object, error) {
	id := plumbing.ComputeHash(kind, data)
	if base != nil && base.id == id {
		return base, nil
	}
	var delta []byte
	if base != nil && base.size >= minDeltaBase {
		old, err := w.store.content(base)
		if err != nil {
			return nil, err
		}
		delta = packfile.DiffDelta(old, data)
	}
	o := w.store.objects[id]
	if o == nil {
		o = w.store.newObject(id, kind, data, base, delta)
		w.store.add(o)
	}
	item := packItem{object: o}
	if worthDelta(base, delta, o.size) {
		item.base, item.delta = base.id, delta
	}
	w.introduced = append(w.introduced, item)
	return o, nil
}

// splice sets or removes the entries in updates, which are sorted. The rest are copied as bytes.
func (t tree) splice(updates []treeEntry) []byte {
	size := len(t.data)
	for _, u := range updates {
		size += len(u.mode) + len(u.name) + 2 + hashSize
	}
	data, next := make([]byte, 0, size), 0
	for _, u := range updates {
		at, found := t.search(u)
		data = append(data, t.data[t.offset(next):t.offset(at)]...)
		if next = at; found {
			next++
		}
		if !u.id.IsZero() {
			data = u.appendTo(data)
		}
	}
	return append(data, t.data[t.offset(next):]...)
}
