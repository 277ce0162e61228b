package worker

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/workspace"
)

// isNested reports whether a file is in another target's folder, below that of t.
func (j *job) isNested(t *Target, name string) bool {
	for _, other := range j.targets {
		if dir := other.Folder.Path; dir != t.Folder.Path && workspace.Within(t.Folder.Path, dir) && workspace.Within(dir, name) {
			return true
		}
	}
	return false
}

// rendersElsewhere reports whether a release that t could render has a target of its own.
func (j *job) rendersElsewhere(id model.TargetID, release object.Applier) bool {
	t := j.targets[id]
	return slices.ContainsFunc(j.byApplier[release], func(other model.TargetID) bool {
		return other != id && (release != t.Folder.Applier || j.contexts[other].IsChart() && !j.contexts[id].IsChart())
	})
}

// conflict says which file an older target keeps from a target whose folder is open, if any.
func (w *writer) conflict(j *job, id model.TargetID) *model.Problem {
	delete(w.pathConflict, id)
	for _, name := range j.targets[id].OlderTargets {
		older := targetID(name)
		if j.targets[older] == nil || w.pathConflict[older] || w.openFolder(j, older) != nil {
			continue
		}
		if file := w.folders[id].Shares(w.folders[older]); file != "" {
			w.pathConflict[id] = true
			return &model.Problem{File: file, Lacks: model.LacksFolder, Reason: fmt.Sprintf(
				"the older GitTarget %s writes it too; give each a folder of its own, or have the outer folder list only its own files", name)}
		}
	}
	return nil
}

// reviewPathConflicts counts a folder as touched if it has begun or ceased to share a file with an older target.
func (w *writer) reviewPathConflicts(j *job, touched map[model.TargetID][]object.ID) {
	maps.DeleteFunc(w.pathConflict, func(id model.TargetID, _ bool) bool { return j.targets[id] == nil })
	isTouched := func(name types.NamespacedName) bool { _, is := touched[targetID(name)]; return is }
	for id := range w.folders {
		t, was := j.targets[id], w.pathConflict[id]
		if (was || isTouched(t.Name) || slices.ContainsFunc(t.OlderTargets, isTouched)) && was != (w.conflict(j, id) != nil) {
			touched[id] = slices.Clip(touched[id]) // what it has lost stays
		}
	}
}
