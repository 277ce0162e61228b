// Package snapshot decides what of a list of live objects is written into a folder. Nobody saw
// those values being set, so it writes only what neither an applier nor a commit can account for.
package snapshot

import (
	"slices"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Snapshot is the complete contents of a scope.
type Snapshot struct {
	Scope     folder.Scope
	Contents  model.Contents
	Agreement model.Agreement
	Unproven  model.Unproven
	// Spared is what it must leave as it is.
	Spared map[object.ID]model.Spare
	// Trial has what it writes listed among the verdict's doubts, for a pull request.
	Trial bool
}

// Planner plans the snapshots or the edit of one commit. It opens a commit of the past only when it is asked about it.
type Planner struct {
	Past
	folder *folder.Folder
	config folder.Config
	// opened has nil for a commit that cannot be read or built.
	opened map[int]*folder.Folder
	// approved takes what is in doubt for a person's.
	approved bool
}

// NewPlanner takes a nil past for a cluster that wins.
func NewPlanner(f *folder.Folder, past *Past) *Planner {
	p := &Planner{folder: f, config: f.Config(), opened: map[int]*folder.Folder{}}
	if past != nil {
		p.Past = *past
	}
	if p.Current {
		p.Commits, p.Complete = nil, true
	} else if len(p.Commits) == 0 {
		p.Complete = false // an apply that failed may have written all the same
	}
	return p
}

func (p *Planner) hasApplier() bool { return !p.config.Applier.IsZero() }

// Snapshots plans to write the live values of several collections, and returns a verdict on each.
// It removes nothing. One divergence keeps them all from being written, unless isolate confines it to its object.
func (p *Planner) Snapshots(snapshots []Snapshot, isolate bool) []model.Verdict {
	stall := func(problem *model.Problem) (verdicts []model.Verdict) {
		for range snapshots {
			verdicts = append(verdicts, model.Verdict{Diverged: []model.Problem{*problem}})
		}
		return verdicts
	}
	p.folder.Retry()
	if problem := p.folder.Broken(); problem != nil {
		return stall(problem)
	}
	var all []model.Contents
	for _, s := range snapshots {
		all = append(all, s.Contents)
	}
	var changes []folder.Change
	verdicts, counts := make([]model.Verdict, len(snapshots)), make([]int, len(snapshots))
	for i, s := range snapshots {
		own := p.spareGit(p.measure(s, all, &verdicts[i]), s.Agreement, s.Unproven, &verdicts[i])
		if counts[i] = len(own); changes == nil {
			changes = own // a copy would double the memory of a large snapshot
		} else {
			changes = append(changes, own...)
		}
	}
	if !isolate && slices.ContainsFunc(verdicts, func(v model.Verdict) bool { return len(v.Diverged) > 0 }) {
		return verdicts
	}
	missing := p.hasApplier() && !p.folder.Exists()
	if missing {
		if problem := p.establish(snapshots, changes); problem != nil {
			return stall(problem)
		}
	}
	// An object that two collections hold is written once.
	seen := map[object.ID]bool{}
	for i, c := range changes {
		changes[i].Idle, seen[c.ID] = c.Idle || seen[c.ID], true
	}
	results := p.folder.Plan(changes)
	if missing {
		p.folder.Keep()
	}
	for i, s := range snapshots {
		if own := results[:counts[i]]; s.Trial {
			verdicts[i] = itemize(own, folder.Tally(own, verdicts[i]))
		} else {
			verdicts[i] = p.tally(own, verdicts[i])
		}
		results = results[counts[i]:]
	}
	return verdicts
}

// Write plans one write of a commit. It treats live states that are restated as a snapshot would.
func (p *Planner) Write(w model.Write) (v model.Verdict) {
	if len(w.Restate) == 0 {
		return p.folder.Write(w, p)
	}
	if problem := p.folder.Start(); problem != nil {
		return model.Verdict{Diverged: []model.Problem{*problem}}
	}
	p.approved = w.Approved
	var changes, judged []folder.Change
	for _, live := range w.Restate {
		if !p.folder.Follow(object.Edit{Before: live, After: live}) {
			continue
		}
		if c := p.compare(live, w.Spared[live.ID], &v); w.Approved || w.Sent && c.Creates() {
			changes = append(changes, c)
		} else {
			judged = append(judged, c)
		}
	}
	changes = append(changes, p.spareGit(judged, w.Agreement, w.Unproven, &v)...)
	return p.tally(p.folder.Plan(changes), v)
}

func (p *Planner) tally(results []folder.Change, v model.Verdict) model.Verdict {
	v.Ahead = v.Ahead || p.hasApplier() && slices.ContainsFunc(results, func(r folder.Change) bool { return p.awaitsAdoption(r) })
	return folder.Tally(results, v)
}

// itemize turns what a snapshot has written into doubts.
func itemize(results []folder.Change, v model.Verdict) model.Verdict {
	for _, r := range results {
		if r.Pending() {
			var paths []object.Path
			for _, field := range r.Merged.Changes {
				paths = append(paths, field.Path)
			}
			doubt := drift(r, paths)
			doubt.Reason = model.ReasonInReview
			v.Doubts = append(v.Doubts, doubt)
		}
	}
	v.Changed, v.Added = false, 0
	return v
}

// drift is the doubt about some fields of a change. With none, or for a Secret, whose values a delta would hold, it is about all of the object.
func drift(c folder.Change, paths []object.Path) model.Doubt {
	doubt := model.Doubt{Reason: model.ReasonDrift, Problem: model.Problem{Object: c.ID}}
	if len(paths) > 0 && !c.ID.IsSecret() {
		doubt.Deltas = c.Live.DeltasAt(c.Found.Built, paths)
	}
	return doubt
}
