package folder

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
)

// Faults says of each chart that cannot be rendered why. It stops only that chart's objects.
func (f *Folder) Faults() (faults []model.Problem) {
	for _, o := range f.overlays {
		faults = append(faults, o.Faults()...)
	}
	return append(faults, f.releases.Faults()...)
}

// Unrendered counts the releases whose objects a later [Folder.Poll] may bring.
func (f *Folder) Unrendered() int { return f.releases.Unrendered() }

// releaseView is the folder as its releases see it.
type releaseView struct{ *Folder }

func (o releaseView) Document(id object.ID) *source.Manifest {
	found, _ := o.findIn(o.ownSources(), id)
	return found
}

func (o releaseView) Doubt(id object.ID) *model.Problem {
	_, doubt := o.findIn(o.ownSources(), id)
	return doubt
}

func (o releaseView) Declared(group, kind string) (ids []object.ID) {
	for _, s := range o.ownSources() {
		for _, id := range s.Objects() {
			if id.Group == group && id.Kind == kind {
				id.Namespace = cmp.Or(id.Namespace, o.target.HomeNamespace())
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func (o releaseView) Rewrite(documents map[object.ID]object.Fields) (undo func(), problem *model.Problem) {
	undos := []func(){o.work.Checkpoint()}
	for _, overlay := range o.overlays {
		undos = append(undos, overlay.Checkpoint())
	}
	undo = func() {
		for _, one := range slices.Backward(undos) {
			one()
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(documents), object.ID.Compare) {
		if problem = o.rewrite(id, documents[id]); problem != nil {
			undo()
			return nil, problem
		}
	}
	return undo, nil
}

// rewrite treats new fields like a person's edit of the object, short of the credentials, which were looked for in the real edit.
func (o releaseView) rewrite(id object.ID, fields object.Fields) *model.Problem {
	found := o.Document(id)
	text, _ := json.Marshal(fields) // it was read from YAML
	live, err := object.Decode(&object.Type{Group: id.Group, Kind: id.Kind, Namespaced: true}, text)
	if err != nil {
		return found.Blame(nil, err.Error())
	}
	merged := object.Merged{Fields: fields, Changes: object.Diff(nil, found.Fields, fields)}
	r := o.ready(Change{ID: id, Live: live, Found: found, Merged: merged, Edited: true, cleared: true})
	switch {
	case r.Refusal != nil:
		return &r.Refusal.Problem
	case r.Idle:
		return nil
	}
	return found.Source.Write([]source.Change{o.forSource(r)})[0].Problem
}
