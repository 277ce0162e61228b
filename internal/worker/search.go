package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize"
)

// The stamps of objects at rest are looked into again after these times: if
// the applier exists and builds something else, and if it is missing.
const (
	trustElsewhere = 5 * time.Minute
	trustMissing   = 20 * time.Second
)

// search is how a target whose spec names no applier finds one. The stamps on
// its objects name the candidates, and one counts if it builds the folder from the branch.
//
// An input with a stamp stays in the queue until that has been looked into, and so do the
// target's later ones. To the machine, that is a stream that lags. So neither a snapshot
// nor an applier's write is judged as if there were no applier, when there is one.
type search struct {
	// found holds the inputs back until the target is set with it, which starts its streams anew.
	found object.Applier
	// looking is set while a look is under way, and holding if inputs wait for its end.
	looking, holding bool
	// declined are the stamps that were looked into, and wanted those for the next look.
	declined map[object.Applier]declined
	wanted   map[object.Applier]bool
	// fresh are those of a look that has ended just now. They let inputs pass, once.
	fresh []object.Applier
}

type declined struct {
	at        time.Time
	elsewhere bool
}

// candidate is an applier that builds a target's folder, as a part of root.
type candidate struct {
	id, stamp object.Applier
	root      *render.Context
}

// appliedRoot returns the root of which its applier builds the target's folder, or nil if it does not just now.
func (w *worker) appliedRoot(t *target) *render.Context {
	if f := w.followers[t.Folder.Applier]; f != nil {
		return rootOf(f.state, w.links, t.Target)
	}
	return nil
}

// seeks is false once no other applier could be a better one.
func (w *worker) seeks(t *target) bool {
	if !t.FindsApplier {
		return false
	}
	root := w.appliedRoot(t)
	return root == nil || root.Path != t.Folder.Path
}

// takeInputs takes from the queue all that need not wait for a search.
func (w *worker) takeInputs() []model.Input {
	waiting := map[*target]bool{}
	inputs := w.queue.DrainIf(func(source model.Source, in model.Input) bool {
		t := w.targets[source.Target]
		if t == nil || !w.seeks(t) {
			return true
		}
		if t.search.holding || t.search.found != t.Folder.Applier {
			return false
		}
		stamps := t.stampsOf(in)
		if !waiting[t] && !slices.ContainsFunc(stamps, func(s object.Applier) bool { return !slices.Contains(t.search.fresh, s) }) {
			return true
		}
		waiting[t] = true
		for _, stamp := range stamps {
			t.search.wanted[stamp] = true
		}
		return false
	})
	for t := range waiting {
		t.search.holding = true
		w.look(t)
	}
	return inputs
}

// stampsOf returns those of other appliers than the target's.
func (t *target) stampsOf(in model.Input) (stamps []object.Applier) {
	var objects []*object.Object
	switch in := in.(type) {
	case model.Listed:
		objects = in.Contents.Objects
	case model.Managed:
		objects = append(objects, in.Live)
	case model.Edited:
		objects = append(objects, cmp.Or(in.Edit.After, in.Edit.Before))
	}
	for _, o := range objects {
		if stamp := t.rivalStamp(o); !stamp.IsZero() && !slices.Contains(stamps, stamp) {
			stamps = append(stamps, stamp)
		}
	}
	return stamps
}

func (t *target) rivalStamp(o *object.Object) object.Applier {
	if o == nil || t.Folder.Applier.Stamps(o) {
		return object.Applier{}
	}
	return o.Stamp()
}

// lookAgain finds an applier that has come, or has turned to the folder, without writing anything.
func (w *worker) lookAgain(t *target) {
	if !w.seeks(t) || t.search.found != t.Folder.Applier {
		return
	}
	live := t.rivals.stamps()
	maps.DeleteFunc(t.search.declined, func(stamp object.Applier, _ declined) bool {
		_, present := live[stamp]
		return !present
	})
	for stamp := range live {
		d := t.search.declined[stamp]
		if age := time.Since(d.at); age > trustElsewhere || age > trustMissing && !d.elsewhere {
			t.search.wanted[stamp] = true
		}
	}
	w.look(t)
}

// look reads the wanted appliers off the loop. One that cannot be read counts as missing.
func (w *worker) look(t *target) {
	s := t.search
	if s.looking || len(s.wanted) == 0 || w.awaitsLinks() {
		return
	}
	stamps := slices.SortedFunc(maps.Keys(s.wanted), func(a, b object.Applier) int { return cmp.Compare(a.String(), b.String()) })
	s.looking, s.wanted = true, map[object.Applier]bool{}
	config, links, log := t.Target, w.links, t.log
	branch := w.followed(t.Cluster.Remote)
	go func() {
		ctx, cancel := context.WithTimeout(w.ctx, readTimeout)
		defer cancel()
		var candidates []candidate
		elsewhere := map[object.Applier]bool{}
		for _, stamp := range stamps {
			found, exists, err := w.lookInto(ctx, stamp, branch, links, config)
			if err != nil {
				log.V(1).Info("Cannot tell whether an applier builds the folder; this is retried", "cause", err.Error())
			}
			candidates, elsewhere[stamp] = append(candidates, found...), exists && len(found) == 0
		}
		_ = w.do(func() { // a worker that has stopped needs no applier
			if s.looking, s.holding = false, false; t.search == s {
				w.choose(t, candidates, elsewhere)
			}
			s.fresh = stamps
			w.drainQueue()
			s.fresh = nil
		})
	}()
}

// lookInto also reports whether an applier with the stamp exists, and has a source.
func (w *worker) lookInto(ctx context.Context, stamp object.Applier, branch applier.Branch, links kustomize.Links, t *Target) (found []candidate, exists bool, err error) {
	ids, err := w.options.Locate(ctx, stamp)
	for _, id := range ids {
		state, err := w.options.Applier(id, branch).Read(ctx)
		if err != nil {
			return found, false, err
		}
		// Without its source, nothing says which repository it builds.
		if o := state.Obstacle; o != nil && (o.Kind == model.ApplierNotFound || o.Kind == model.ApplierForbidden) {
			continue
		}
		exists = true
		if root := rootOf(state, links, t); root != nil {
			found = append(found, candidate{id: id, stamp: stamp, root: root})
		}
	}
	return found, exists, err
}

// choose takes the candidate with the nearest root. An applier that the target has
// gives way to a nearer one. While it is gone or builds something else, it gives way
// only to one that is evidently its successor, and not to any that builds a parent folder.
func (w *worker) choose(t *target, candidates []candidate, elsewhere map[object.Applier]bool) {
	now, root, documented := time.Now(), w.appliedRoot(t), t.rivals.stamps()
	for stamp, is := range elsewhere {
		t.search.declined[stamp] = declined{at: now, elsewhere: is}
	}
	orphaned := root == nil && !t.Folder.Applier.IsZero()
	for _, n := range candidates {
		if orphaned && n.root.Path != t.Folder.Path && !documented[n.stamp] {
			continue
		}
		if nearness(n.root, t.Folder.Path) > nearness(root, t.Folder.Path) {
			t.search.found, root = n.id, n.root
		}
	}
	if t.search.found != t.Folder.Applier {
		t.log.Info("Found the applier of the folder", "applier", t.search.found.String())
		w.options.Observer.TargetChanged(t.Name)
	}
}

// restartSearch forgets what was learnt of the appliers, and voids the answer to a look under way.
func (t *target) restartSearch() {
	t.search = &search{found: t.Folder.Applier, declined: map[object.Applier]declined{}, wanted: map[object.Applier]bool{}}
}
