package sim

import (
	"slices"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/model"
)

// lapse is what has happened to a folder since it last agreed with the cluster, as the folder side is told.
type lapse struct {
	// stages are the commits since that changed the folder, oldest first.
	stages    []stage
	tip       *tree
	agreement model.Agreement
	unproven  model.Unproven
	// mirrored is set if they are its whole history, and unread if the base is not on the branch.
	mirrored, unread bool
	missing, applied bool
}

func (f *folder) lapse(w *model.Write) *lapse {
	r, t := &f.w.remote, tenantOf(w.Target)
	l := &lapse{tip: &r.commits[f.parent].tree, agreement: w.Agreement, unproven: w.Unproven}
	l.missing = l.tip.missing[t] || len(f.w.appliers) == 0 && l.tip.isEmpty(t)
	l.applied = f.past(t) != nil && f.past(t).known
	if f.commit.Base != "" {
		l.stages, l.unread = r.stages(number(f.commit.Base), f.parent, t), r.since(number(f.commit.Base), f.parent) == nil
	}
	began := f.parent
	if f.commit.Began != "" && r.since(number(f.commit.Began), f.parent) != nil {
		began = number(f.commit.Began)
	}
	if w.Agreement == model.AgreementUnknown && slices.ContainsFunc(r.stages(0, began, t), func(s stage) bool { return !s.foreign }) {
		l.stages, l.mirrored, l.unread = r.stages(0, f.parent, t), true, false
	}
	return l
}

// stages returns the commits after an ancestor of a tip that changed a folder.
func (r *remote) stages(ancestor, tip int, t tenant) (stages []stage) {
	for i, c := range r.since(ancestor, tip) {
		made := r.commits[c]
		if before := &r.commits[made.parent].tree; i > 0 && !before.rendersAlike(&made.tree, t) {
			stages = append(stages, stage{before, &made.tree, made.foreign})
		}
	}
	return stages
}

// facts returns what the stages say of a live value of a part, which is gone for a missing object.
func (l *lapse) facts(o thing, p part, value int) actor.Lapse {
	facts := actor.Lapse{Applied: l.applied, Removed: p == existence || l.tip.documents[o].at(p) == 0, Added: value == 0}
	for _, s := range l.stages {
		by, was, is := actor.BeforeOurs, s.before.documents[o], s.after.documents[o]
		if s.foreign {
			by = actor.BeforeOthers
		}
		if was.at(p) == value {
			facts.Rendered = by
		}
		if was.at(p) != is.at(p) || p == existence && was.body != is.body {
			facts.Changed = by
		}
	}
	return facts
}

func (l *lapse) proves(o thing, p part, stamped, documented bool) bool {
	unproven := l.unproven.Has(o.id(), nil) && (p == existence || p.among(l.unproven[o.id()]))
	return l.missing || !l.unread && !unproven && l.agreement != model.AgreementLost && (l.agreement == model.Agreed || !stamped && (!l.mirrored || !documented))
}

func (l *lapse) side(live state, o thing, p part) actor.Side {
	facts := l.facts(o, p, live.at(p))
	facts.Proven = l.proves(o, p, live.stamped, p != existence)
	return actor.SideOf(facts)
}

func (l *lapse) doubtsAbsence(o thing) bool {
	facts := l.facts(o, existence, gone)
	facts.Proven = l.proves(o, existence, false, true)
	return !facts.Proven || actor.SideOf(facts) != actor.Cluster && !l.applied
}
