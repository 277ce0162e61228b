package object

import "slices"

// Writers returns a test of who left the value at a path of o, going by that one
// state. What is absent, was left to the server, is shared, or is from running Helm on a release
// by hand is ByEither, unless the applier has never written the object.
func (r *Rules) Writers(a Applier, o *Object) func(Path) Writer {
	if !a.Wrote(o) {
		return func(Path) Writer { return ByPerson }
	}
	isManager := a.managers(o.ID)
	top, isApplier := r.read(o).top, func(c claim) bool { return isManager(c.manager) }
	isHelm := func(c claim) bool { return c.manager == helmManager && !a.Release(o).IsZero() }
	return func(path Path) Writer {
		switch f := top.at(path); {
		case f != nil && f.claims.all(isApplier):
			return ByApplier
		case f == nil || slices.ContainsFunc(f.claims, isApplier) || slices.ContainsFunc(f.claims, isHelm):
			return ByEither
		case f.is(chosen) && !f.leftover, len(f.claims) > 0 && !f.claims.ignored():
			return ByPerson
		}
		return ByEither
	}
}

// at returns the field at a path below f, or nil.
func (f *field) at(path Path) *field {
	for _, step := range path {
		values, items := f.list()
		if step.Item == nil {
			f = f.children()[step.Key]
		} else if i := slices.IndexFunc(values, step.selects); i >= 0 {
			f = items[i]
		} else {
			return nil
		}
	}
	return f
}
