package folder

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// Update is how somebody else's changes affect a folder.
type Update struct {
	// Touched is set if they may change what the folder renders or accepts.
	Touched bool
	// Removed objects no longer have a document. One that a broken build or a
	// damaged file may hide is reported when that is mended.
	Removed []object.ID
}

// Sync moves the folder to other files. Changed are the paths, anywhere in the
// repository, that differ from the files of the last plan taken. Nothing may
// be planned and not taken. After an error, open the folder anew.
func (f *Folder) Sync(files Files, changed []string) (Update, error) {
	f.work.reset(files)
	f.exists = len(f.plain.index.files) > 0
	near, err := f.neighbours.sync(changed, f.config.Path)
	if err != nil {
		return Update{}, err
	}
	affected := slices.DeleteFunc(slices.Clone(f.overlays), func(o *overlay) bool {
		return !slices.ContainsFunc(changed, o.affectedBy)
	})
	near = near || slices.ContainsFunc(changed, f.governs)
	if !near && len(affected) == 0 && !slices.ContainsFunc(changed, func(name string) bool { return Overlap(f.config.Path, name) || f.relays(name) }) {
		return Update{}, nil
	}
	var lost []object.ID
	if slices.ContainsFunc(changed, f.reshapes) {
		lost = f.declared()
		err = f.load()
	} else if lost, err = f.refresh(changed, affected); err == nil {
		err = f.buildLoose()
	}
	if err = errors.Join(err, f.assess()); err != nil {
		return Update{}, err
	}
	return Update{Touched: true, Removed: f.gone(lost)}, nil
}

// Broken reports whether the folder as a whole cannot be built.
func (f *Folder) Broken() bool { return f.broken != nil }

// Undecided returns the objects that the folder had before a Sync, and that a
// broken build or a damaged file may now hide.
func (f *Folder) Undecided() []object.ID { return slices.Clone(f.undecided) }

// Doubts are what a closed folder leaves to the one that is opened in its place.
type Doubts struct {
	path      string
	undecided []object.ID
}

// Doubts returns what the folder's files alone do not tell.
func (f *Folder) Doubts() Doubts { return Doubts{f.config.Path, f.Undecided()} }

// Inherit takes over the doubts of a folder at the same path.
func (f *Folder) Inherit(d Doubts) {
	if d.path == f.config.Path {
		f.undecided = append(f.undecided, d.undecided...)
	}
}

// Reads reports whether changes to some paths of the repository may affect what the folder renders.
func (f *Folder) Reads(changed []string) bool {
	return slices.ContainsFunc(changed, func(name string) bool {
		return Overlap(f.config.Path, name) || f.relays(name) || slices.ContainsFunc(f.overlays, func(o *overlay) bool { return o.affectedBy(name) })
	})
}

// reshapes reports whether a changed file makes or unmakes an overlay.
func (f *Folder) reshapes(name string) bool {
	if f.relays(name) {
		return true
	}
	if !build.IsKustomization(name) || !within(f.config.Path, name) {
		return false
	}
	_, exists, _ := f.work.stat(name) // an error comes back when the folder is loaded
	return !exists || !f.inOverlay(path.Dir(name))
}

func (f *Folder) declared() (ids []object.ID) {
	for _, file := range f.plain.index.files {
		for _, d := range file.documents {
			ids = append(ids, d.id)
		}
	}
	for _, o := range f.overlays {
		ids = append(ids, o.yielded()...)
	}
	return ids
}

// refresh reads the changed files again, and returns the objects that came from them.
func (f *Folder) refresh(changed []string, affected []*overlay) (lost []object.ID, err error) {
	for _, o := range affected {
		lost = append(lost, o.yielded()...)
		if err := o.load(); err != nil {
			return nil, err
		}
	}
	for _, name := range changed {
		if name == f.config.Path || !within(f.config.Path, name) {
			continue
		}
		lost = append(lost, f.plain.index.drop(name)...)
		entry, err := f.work.Stat(name)
		if errors.Is(err, fs.ErrNotExist) || err == nil && entry.Kind == gitrepo.Dir {
			continue
		}
		if err == nil {
			err = f.index(entry)
		}
		if err != nil {
			return nil, err
		}
	}
	return lost, nil
}

// gone returns those that are certainly not in the folder, of ids and of the
// undecided. Those that a fault may hide are undecided from then on.
func (f *Folder) gone(ids []object.ID) (gone []object.ID) {
	ids = append(ids, f.undecided...)
	for i := range ids {
		ids[i].Namespace = cmp.Or(ids[i].Namespace, f.config.homeNamespace())
	}
	slices.SortFunc(ids, object.ID.Compare)
	broken := slices.ContainsFunc(f.overlays, func(o *overlay) bool { return o.broken != nil })
	f.undecided = nil
	for _, id := range slices.Compact(ids) {
		switch _, isTemplate := render.TemplateOf(id); {
		case isTemplate || f.Holds(id):
		case broken || f.plain.suspect(id) != nil:
			f.undecided = append(f.undecided, id)
		default:
			gone = append(gone, id)
		}
	}
	return gone
}
