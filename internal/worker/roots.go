package worker

import (
	"fmt"
	"maps"
	"slices"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize"
)

// contextFor returns the context in which an applier builds a target's folder,
// or why it is not that target's. Both are nil if the applier's own obstacle says why.
func contextFor(state applier.State, links kustomize.Links, t *Target) (*render.Context, *model.Obstacle) {
	id, root := t.Folder.Applier, rootOf(state, links, t)
	if state.UID == "" {
		return nil, nil
	}
	if !slices.Contains(state.Allowed, t.asksAs()) {
		barred := &model.Obstacle{Kind: model.ApplierNotAllowed, Astray: root == nil, Message: fmt.Sprintf(
			"%s does not allow targets of namespace %s, so it is not asked to apply edits; add that namespace to its %s annotation",
			id, t.Name.Namespace, v1alpha1.AllowedNamespacesAnnotation)}
		if barred.Astray {
			barred.Message += ". It does not apply the folder from this branch just now, so edits wait"
		}
		return nil, barred
	}
	if root != nil || state.Obstacle != nil && state.Obstacle.Kind != model.ApplierSuspended {
		return root, nil
	}
	var paths []string
	for _, root := range state.Roots {
		paths = append(paths, root.Path)
	}
	return nil, &model.Obstacle{Kind: model.ApplierMismatch, Message: fmt.Sprintf(
		"%s applies %q, and the target's folder is %q; correct its path, or spec.path", id, paths, t.Folder.Path)}
}

// rootOf returns the nearest root that builds a target's folder, with or without
// consent. An applier whose source is missing or unreadable keeps its roots.
func rootOf(state applier.State, links kustomize.Links, t *Target) (nearest *render.Context) {
	if state.Obstacle != nil && state.Obstacle.Kind == model.ApplierMismatch {
		return nil
	}
	for _, root := range state.Roots {
		if dir := t.Folder.Path; nearness(root, dir) >= nearness(nearest, dir) && (root.Serves(dir) || len(links.Way(root, dir)) > 0) {
			nearest = root
		}
	}
	return nearest
}

// nearness ranks the roots that build a folder. The innermost is the nearest. One that includes the
// folder from aside comes between the folder itself and its parents, which need not build all that is below them.
func nearness(root *render.Context, dir string) int {
	switch {
	case root == nil:
		return 0
	case root.Path == ".":
		return 1
	case root.Serves(dir):
		return len(root.Path) + 2
	}
	return len(dir) + 1
}

// awaitsLinks is true until the first fetch has ended. Without the branch's kustomizations,
// an applier that includes a folder from aside would pass for one that builds something else.
func (w *worker) awaitsLinks() bool { return w.links == nil && !w.branch.Settings.Paused }

// canPlace reports whether it can be told yet if an applier builds a target's folder.
func (w *worker) canPlace(state applier.State, t *target) bool {
	return !w.awaitsLinks() || len(state.Roots) == 0 || rootOf(state, nil, t.Target) != nil
}

// reviewRoots asks anew about the appliers that may build their targets' folders from aside.
func (w *worker) reviewRoots() {
	for _, t := range w.targets {
		if f := w.followers[t.Folder.Applier]; f != nil && rootOf(f.state, nil, t.Target) == nil {
			f.reread()
		}
		clear(t.search.declined)
		w.lookAgain(t)
		w.look(t) // inputs may have waited for the links
	}
}

// newLinks returns the branch's links if they are not the last that it returned, and otherwise nil.
// A branch that has never been read has none, so that an outage of Git keeps no stream closed.
func (w *writer) newLinks() kustomize.Links {
	links, err := w.readLinks()
	if w.links != nil && (err != nil || links.Equal(w.links)) {
		return nil
	}
	w.links = kustomize.Links{}
	maps.Copy(w.links, links)
	return w.links
}

func (w *writer) readLinks() (_ kustomize.Links, err error) {
	defer w.containPanic(&err)
	w.meetNeighbours()
	return w.neighbours.Links()
}
