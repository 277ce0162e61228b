package object

import (
	"slices"
	"time"
)

// Writer is who made a change, as far as managedFields tell.
type Writer int

// The writers of a change.
const (
	ByPerson  Writer = iota // anyone but the applier
	ByApplier               // it owns a changed value, or its entry's time moved
	// ByEither left no trace: it only removed or reordered fields that the applier
	// owns, or those of an object that the applier replaces whole.
	ByEither
)

// Trace is what a change shows of its writer. It is empty for a deletion, and
// under rules without an applier.
type Trace struct {
	Writer Writer
	// Time is when a person made it, by the API server's clock. It may be zero.
	Time time.Time
	// Entered is set for an object that existed before, and is only new in scope.
	Entered bool
	// Helm is set for a release's object if Helm may have made the change, and no entry of the applier shows it:
	// a person ran it, or it is a removal from what was installed without server-side apply.
	Helm bool
	// Released is set for a release's object, unless an entry of the applier shows the change.
	Released bool
}

// WithApplier returns rules whose edits have a [Trace].
func (r *Rules) WithApplier(a Applier) *Rules {
	with := *r
	with.applier = a
	return &with
}

func (r *Rules) traceMoves(moves []move, before, after *Object, was, is *reading) Trace {
	var t Trace
	if r.applier.IsZero() {
		return t
	}
	var person *writer
	if t.Writer, person = r.applier.writerOf(moves, after, was, is); person != nil {
		t.Time = parseTime(person.time)
	}
	release := r.applier.Release(before)
	t.Released = t.Writer != ByApplier && !release.IsZero() && release.Tool.Traits().RunsHelm
	if t.Writer != ByPerson || !t.Released {
		return t
	}
	if person != nil {
		t.Helm = person.manager == helmManager
	} else if !slices.ContainsFunc(moves, func(m move) bool {
		return m.before == nil || !m.before.claims.all(func(c claim) bool { return c.manager == release.Tool.Traits().Manager })
	}) {
		t.Writer, t.Helm = ByEither, true
	}
	return t
}

// writerOf also returns a person's entry, if it can be told.
func (a Applier) writerOf(moves []move, after *Object, was, is *reading) (Writer, *writer) {
	isManager := a.managers(after.ID)
	isApplier := func(c claim) bool { return isManager(c.manager) }
	var person *writer
	for _, w := range is.writers {
		switch {
		case w.time == "" || slices.ContainsFunc(was.writers, w.sameEntry):
		case isManager(w.manager):
			return ByApplier, nil
		case w.subresource != "status":
			person = w
		}
	}
	if person != nil {
		return ByPerson, person
	}
	for _, m := range moves {
		if owners := m.setters(); owners.all(isApplier) {
			return ByApplier, nil
		} else if i := slices.IndexFunc(owners, func(c claim) bool { return !isApplier(c) }); i >= 0 {
			return ByPerson, owners[i].writer
		}
	}
	// A client-side apply that removes a field takes it out of its record too.
	record := func(rd *reading) *field {
		return rd.top.fields["metadata"].children()["annotations"].children()[lastAppliedAnnotation]
	}
	if old, now := record(was), record(is); now != nil && now.claims.all(isApplier) && (old == nil || old.value != now.value) {
		return ByApplier, nil
	}
	applied := func(c claim) bool { return isApplier(c) && c.applies }
	beyondIt := func(m move) bool {
		if m.reorders { // even a client-side apply leaves no trace of that
			return !slices.ContainsFunc(m.before.claims, isApplier)
		}
		return m.before == nil || !m.before.claims.all(applied)
	}
	if slices.ContainsFunc(moves, beyondIt) && !a.Replaces(after) {
		return ByPerson, nil
	}
	return ByEither, nil
}
