package watch

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Filter says which objects of a scope, and which of their changes, are mirrored.
type Filter struct {
	// Selectors admit an object if any of them matches.
	Selectors []object.Selector
	Rules     *object.Rules
	// Keeps, unless it is nil, narrows them by who keeps an object. Of the subscribers
	// that leave one out so, the first is sent its edits all the same if Tells says so.
	Keeps, Tells func(*object.Object) bool
	// Quota is the same in every filter of a subscription.
	Quota *Quota
}

func (f Filter) selects(o *object.Object) bool {
	return o != nil && object.Selects(f.Selectors, o.ID.Namespace, o.Labels)
}

func (f Filter) admits(o *object.Object) bool {
	return f.selects(o) && (f.Keeps == nil || f.Keeps(o)) && f.Rules.Mirrors(o)
}

// passesOver reports whether a change is an update of an object that somebody else keeps.
func (f Filter) passesOver(c change) bool {
	return f.Keeps != nil && f.selects(c.before) && f.selects(c.after) && !f.Keeps(c.before) && !f.Keeps(c.after)
}

// contents leaves out objects that are being deleted, or whose namespace no
// selector reaches, and sorts the rest.
func (f Filter) contents(objects map[object.ID]*object.Object) model.Contents {
	var c model.Contents
	for id, o := range objects {
		switch {
		case o.Deleting, !object.Reaches(f.Selectors, id.Namespace):
		case f.admits(o):
			c.Objects = append(c.Objects, o)
		default:
			c.Unmirrored = append(c.Unmirrored, id)
		}
	}
	slices.SortFunc(c.Objects, func(a, b *object.Object) int { return a.ID.Compare(b.ID) })
	return c
}

// edit returns the edit that a change is to this filter, if it is one, and how
// the load of mirrored objects moved.
func (f Filter) edit(c change) (edit object.Edit, isEdit bool, growth load) {
	was, is := f.admits(c.before), f.admits(c.after)
	switch {
	case was && is:
		edit, isEdit = f.Rules.Edit(c.before, c.after)
		growth = loadOf(c.after).minus(loadOf(c.before))
	case is:
		edit, isEdit, growth = f.Rules.Entry(c.before, c.after), true, loadOf(c.after)
	case was && c.after == nil:
		edit, isEdit = f.Rules.Edit(c.before, nil)
		if !c.before.Deleting {
			growth = load{}.minus(loadOf(c.before))
		}
	case was: // it left the filter, which is no deletion
		growth = load{}.minus(loadOf(c.before))
		if f.selects(c.after) {
			edit, isEdit = f.Rules.Edit(c.before, c.after)
		}
	}
	edit.ResourceVersion = c.version
	return edit, isEdit, growth
}

// vanished returns the mirrored objects of one state that a later one lacks, and which of them Helm or an applier kept.
func (f Filter) vanished(earlier, later map[object.ID]*object.Object) (ids []object.ID, managed map[object.ID]bool) {
	managed = map[object.ID]bool{}
	for id, o := range earlier {
		if now := later[id]; (now == nil || now.Deleting) && f.admits(o) {
			ids, managed[id] = append(ids, id), o.ManagedBy() != ""
		}
	}
	slices.SortFunc(ids, object.ID.Compare)
	return ids, managed
}
