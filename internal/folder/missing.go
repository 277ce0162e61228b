package folder

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

const emptyKustomization = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: []\n"

// establish readies a missing folder for the changes of some snapshots, or
// returns why it must stay missing: an applier prunes nothing while it is.
func (f *Folder) establish(h *hindsight, snapshots []Snapshot, changes []*change) *model.Problem {
	if h.Concealed || h.Unread && slices.ContainsFunc(snapshots, f.hasApplied) {
		return &model.Problem{File: f.config.Path, Reason: fmt.Sprintf(
			"the folder is missing, and creating it might have %s prune its objects; "+
				"restore the folder, or do what the Applied condition says", f.config.Applier)}
	}
	if doomed := f.wouldPrune(h, snapshots, changes); len(doomed) > 0 {
		return &model.Problem{File: f.config.Path, Reason: fmt.Sprintf(
			"the folder is missing, and creating it would have %s prune %s; "+
				"restore the folder with those documents, correct spec.path, or turn pruning off", f.config.Applier, f.listed(doomed))}
	}
	return f.start()
}

// start gives a missing folder a kustomization, if it needs one and none is planned yet.
func (f *Folder) start() *model.Problem {
	if f.exists || f.broken != nil || f.config.Applier.IsZero() || f.inOverlay(f.config.Path) {
		return nil
	}
	needed, err := f.needsKustomization()
	if err == nil && needed {
		err = f.startKustomization()
	}
	if err != nil {
		return &model.Problem{File: f.config.Path, Reason: err.Error()}
	}
	return nil
}

// hasApplied reports whether the applier has made an object of a snapshot.
func (f *Folder) hasApplied(s Snapshot) bool {
	a := f.config.Applier
	return slices.ContainsFunc(s.Contents.Objects, func(live *object.Object) bool { return a.Stamps(live) && a.Wrote(live) })
}

// wouldPrune returns the objects of the inventory that a folder made of the changes leaves out.
func (f *Folder) wouldPrune(h *hindsight, snapshots []Snapshot, changes []*change) []object.ID {
	if !h.Prunes {
		return nil
	}
	doomed := maps.Clone(h.Inventory)
	for _, c := range changes {
		if trial := *c; c.creates() && doomed[c.id] {
			f.config.fit(&trial)
			doomed[c.id] = !trial.pending()
		}
	}
	for _, s := range snapshots {
		exists := map[object.ID]bool{}
		for _, id := range s.Contents.Unmirrored {
			exists[id] = true
		}
		for _, live := range s.Contents.Objects {
			exists[live.ID] = true
		}
		maps.DeleteFunc(doomed, func(id object.ID, _ bool) bool {
			return s.Scope.reaches(id) && !exists[id]
		})
	}
	// An applier that builds more than this folder has objects from elsewhere too.
	partial := f.config.Context != nil && f.config.Context.Path != f.config.Path
	maps.DeleteFunc(doomed, func(id object.ID, member bool) bool {
		return !member || f.config.HeldElsewhere != nil && f.config.HeldElsewhere(id) || partial && h.lastHolder(id) < 0
	})
	return slices.SortedFunc(maps.Keys(doomed), object.ID.Compare)
}

// listed names the first few of some objects.
func (f *Folder) listed(ids []object.ID) string {
	const most = 5
	var names []string
	for _, id := range ids[:min(len(ids), most)] {
		names = append(names, f.config.Context.Conceal(id).String())
	}
	if len(ids) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(ids)-most)
	}
	return strings.Join(names, ", ")
}

// needsKustomization reports whether loose manifests would not build: a
// kustomization lists the folder, or Argo CD is told to run kustomize on it.
func (f *Folder) needsKustomization() (bool, error) {
	if c := f.config.Context; c != nil && c.Tool.Kustomizes() == render.WithFile && c.Path == f.config.Path && (c.Namespace != "" || c.Transforms()) {
		return true, nil
	}
	if err := f.neighbours.load(); err != nil {
		return false, err
	}
	for _, outline := range f.neighbours.outlines {
		if slices.Contains(outline.Paths, f.config.Path) {
			return true, nil
		}
	}
	return false, nil
}

func (f *Folder) startKustomization() error {
	name := path.Join(f.config.Path, "kustomization.yaml")
	f.work.write(name, []byte(emptyKustomization))
	f.plain.index.addFile(name)
	return f.addOverlay(f.config.Path)
}
