package folder

import (
	"cmp"
	"errors"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/workspace"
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
func (f *Folder) Sync(files workspace.Files, changed []string) (Update, error) {
	f.exists = !f.work.IsEmpty()
	if err := f.work.Move(files, changed); err != nil {
		return Update{}, err
	}
	if f.alone {
		if err := f.neighbours.Move(files, changed); err != nil {
			return Update{}, err
		}
	}
	near := len(changed) > 0 && f.neighbours.Near(f.config.Path)
	if !near && !f.Reads(changed) && !slices.ContainsFunc(changed, f.secrets().Governs) {
		return Update{}, nil
	}
	lost, err := f.refresh(changed)
	if err = errors.Join(err, f.assess()); err != nil {
		return Update{}, err
	}
	return Update{Touched: true, Removed: f.gone(lost)}, nil
}

// refresh reads the changed files again, and returns the objects that may have come from them.
func (f *Folder) refresh(changed []string) (lost []object.ID, err error) {
	if f.layout.broken != nil || slices.ContainsFunc(changed, f.reshapes) {
		lost = f.objects()
		return lost, f.load()
	}
	for _, s := range f.ownSources() {
		had, err := s.Refresh(changed)
		if err != nil {
			return nil, err
		}
		lost = append(lost, had...)
	}
	err = f.buildLoose()
	had, releasesErr := f.releases.Refresh(changed)
	return append(lost, had...), errors.Join(err, releasesErr)
}

// Poll follows what the folder is built from outside the repository: charts, remote bases, and what the cluster gives
// a release. It also renders the releases that the configuration has gained. Nothing may be planned and not taken.
func (f *Folder) Poll() (Update, error) {
	if slices.ContainsFunc(f.overlays, (*kustomize.Overlay).Outdated) || f.layout.broken != nil && len(f.layout.charts) > 0 {
		was := f.broken
		lost, err := f.refresh(nil)
		err = errors.Join(err, f.assess())
		return Update{Touched: was == nil || f.broken == nil || *was != *f.broken, Removed: f.gone(lost)}, err
	}
	had := len(f.releases.Stamps())
	lost, changed := f.releases.Update()
	if had+len(f.releases.Stamps()) > 0 {
		f.contents = nil
	}
	if !changed {
		return Update{}, nil
	}
	return Update{Touched: true, Removed: f.gone(lost)}, nil
}

// Retry builds a broken folder again, since a build that ran out of time may do better with the same files.
func (f *Folder) Retry() {
	if f.broken == nil && !slices.ContainsFunc(f.overlays, func(o *kustomize.Overlay) bool { return len(o.Faults()) > 0 }) {
		return
	}
	if err := errors.Join(f.load(), f.assess()); err != nil {
		f.broken = &model.Problem{File: f.config.Path, Reason: err.Error()}
		f.layout.broken = f.broken // so that the next Sync loads all of it
	}
}

// Doubts are what a closed folder leaves to the one that is opened in its place.
type Doubts struct {
	path      string
	undecided []object.ID
}

// Doubts returns what the folder's files alone do not tell.
func (f *Folder) Doubts() Doubts { return Doubts{f.config.Path, slices.Clone(f.undecided)} }

// Inherit takes over the doubts of a folder at the same path.
func (f *Folder) Inherit(d Doubts) {
	if d.path == f.config.Path {
		f.undecided = append(f.undecided, d.undecided...)
	}
}

// Reads reports whether changes to some paths of the repository may affect what the folder renders.
func (f *Folder) Reads(changed []string) bool {
	return slices.ContainsFunc(changed, func(name string) bool {
		return (workspace.Overlap(f.config.Path, name) || f.reshapes(name)) && !f.leavesTo(name) || f.releases.Reads(name) ||
			slices.ContainsFunc(f.overlays, func(o *kustomize.Overlay) bool { return o.Reads(name) })
	})
}

// objects returns all of the folder's. One whose document names no namespace is taken to be in the folder's own.
func (f *Folder) objects() (ids []object.ID) {
	for _, s := range f.sources() {
		ids = append(ids, s.Objects()...)
	}
	for i := range ids {
		ids[i].Namespace = cmp.Or(ids[i].Namespace, f.target.HomeNamespace())
	}
	return ids
}

// gone returns those that are certainly not in the folder, of ids and of the
// undecided. Those that a fault may hide are undecided from then on.
func (f *Folder) gone(ids []object.ID) (gone []object.ID) {
	for i, id := range ids {
		id.Namespace = cmp.Or(id.Namespace, f.target.HomeNamespace())
		ids[i] = f.liveID(id)
	}
	ids = append(ids, f.undecided...)
	slices.SortFunc(ids, object.ID.Compare)
	broken := f.layout.broken != nil || slices.ContainsFunc(f.overlays, func(o *kustomize.Overlay) bool { return o.Broken() != nil })
	f.undecided = nil
	for _, id := range slices.Compact(ids) {
		switch _, isTemplate := render.TemplateOf(id); {
		case isTemplate || f.Holds(id):
		case broken || f.doubt(id) != nil:
			f.undecided = append(f.undecided, id)
		default:
			gone = append(gone, id)
		}
	}
	return gone
}
