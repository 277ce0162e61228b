package snapshot

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// establish readies a missing folder for the changes of some snapshots, or
// returns why it must stay missing: an applier prunes nothing while it is.
func (p *Planner) establish(snapshots []Snapshot, changes []folder.Change) *model.Problem {
	if p.Concealed || p.Unread && slices.ContainsFunc(snapshots, p.hasApplied) {
		return &model.Problem{File: p.config.Path, Lacks: model.LacksPath, Reason: fmt.Sprintf(
			"the folder is missing, and creating it might have %s prune its objects; "+
				"restore the folder, or do what the Applied condition says", p.config.Applier)}
	}
	if p.Elsewhere && slices.ContainsFunc(snapshots, p.hasApplied) {
		return &model.Problem{File: p.config.Path, Lacks: model.LacksPath, Reason: fmt.Sprintf(
			"the folder is missing, and %s applies its objects from another; correct spec.path", p.config.Applier)}
	}
	if doomed := p.wouldPrune(snapshots, changes); len(doomed) > 0 {
		return &model.Problem{File: p.config.Path, Lacks: model.LacksPath, Reason: fmt.Sprintf(
			"the folder is missing, and creating it would have %s prune %s; "+
				"restore the folder with those documents, correct spec.path, or turn pruning off", p.config.Applier, p.listed(doomed))}
	}
	return p.folder.Start()
}

// hasApplied reports whether the applier has made an object of a snapshot.
func (p *Planner) hasApplied(s Snapshot) bool {
	a := p.config.Applier
	return slices.ContainsFunc(s.Contents.Objects, func(live *object.Object) bool { return a.Stamps(live) && a.Wrote(live) })
}

// wouldPrune returns the objects of the inventory that a folder made of the changes leaves out.
func (p *Planner) wouldPrune(snapshots []Snapshot, changes []folder.Change) []object.ID {
	if !p.Prunes {
		return nil
	}
	doomed := maps.Clone(p.Inventory)
	for _, c := range changes {
		if c.Creates() && doomed[c.ID] {
			doomed[c.ID] = !p.folder.Accepts(c)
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
			return s.Scope.Reaches(id) && !exists[id]
		})
	}
	// An applier that builds more than this folder has objects from elsewhere too.
	partial := p.config.Context != nil && p.config.Context.Path != p.config.Path
	maps.DeleteFunc(doomed, func(id object.ID, member bool) bool {
		return !member || p.config.HeldElsewhere != nil && p.config.HeldElsewhere(id) || partial && p.lastHolder(id) < 0
	})
	return slices.SortedFunc(maps.Keys(doomed), object.ID.Compare)
}

// listed names the first few of some objects.
func (p *Planner) listed(ids []object.ID) string {
	const most = 5
	var names []string
	for _, id := range ids[:min(len(ids), most)] {
		names = append(names, p.config.Context.Conceal(id).String())
	}
	if len(ids) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(ids)-most)
	}
	return strings.Join(names, ", ")
}
