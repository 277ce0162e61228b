package object

import "slices"

// A controller reads a custom object into its Go type, which cannot tell most zero
// values from absent ones. So when it writes the object back, a false or a 0 is gone.

// hasController reports whether a program has written the object that may have sent all of it.
func (rd *reading) hasController() bool {
	return slices.ContainsFunc(rd.writers, func(w *writer) bool { return w.ignored || w.fields.has("status") || rd.wroteBack(w) })
}

// mayDrop reports whether writing the object back may lose a value.
func (rd *reading) mayDrop(value any, at place) bool {
	if at.parent.isBuiltin() || !at.parent.isStruct() {
		return false
	}
	if rd.writtenBack == nil {
		return isZero(value)
	}
	// The tool also removes the structures that are left empty.
	if slices.Contains(rd.writtenBack.KeptZeros, at.key) {
		return false
	}
	fields, isMap := value.(Fields)
	for key, child := range fields {
		if !rd.mayDrop(child, at.field(key)) {
			return false
		}
	}
	return isMap || isZero(value)
}

// isWriteBack reports whether a write has done nothing to mirrored fields but lose zero values, and was a program's.
// Where no writer is recorded it may be a person's, to whom a false can matter. Of a tool's appliers it is known which ones do.
func isWriteBack(was, is *reading) bool {
	if is.at.schema == nil || is.at.schema.builtin {
		return false
	}
	moves := movesBetween(was.top, is.top, nil, is.at.schema)
	if len(moves) == 0 || slices.ContainsFunc(moves, func(m move) bool { return !is.dropsOnlyZeros(m) }) {
		return false
	}
	isProgram := func(w *writer) bool { return !w.applies && !w.isKubectl() && !w.appliesClientSide() }
	return is.writtenBack != nil || slices.ContainsFunc(latestWriters(was.writers, is.writers), isProgram)
}

func (rd *reading) dropsOnlyZeros(m move) bool {
	at := rd.at
	for _, step := range m.path {
		if step.Item == nil {
			at = at.field(step.Key)
		} else {
			at = at.item(-1, nil)
		}
	}
	var after any = missing{}
	if m.after != nil {
		after = m.after.value
	}
	return m.before != nil && rd.lacksOnlyZeros(m.before.value, after, at)
}

// lacksOnlyZeros reports whether a later value, which may be missing, is an earlier one as it may be written back.
func (rd *reading) lacksOnlyZeros(before, after any, at place) bool {
	if was, is, _, ok := allOf[Fields](before, after, after); ok {
		return !slices.ContainsFunc(keysOf(was, is), func(key string) bool { return !rd.lacksOnlyZeros(lookup(was, key), lookup(is, key), at.field(key)) })
	}
	if was, is, _, ok := allOf[[]any](before, after, after); ok {
		return slices.EqualFunc(was, is, func(a, b any) bool { return rd.lacksOnlyZeros(a, b, at.item(-1, a)) })
	}
	return at.schema.same(before, after) || isMissing(after) && rd.mayDrop(before, at)
}

// isByIgnored reports whether an ignored manager made a write. Its moves are then removals, which nothing else records.
func isByIgnored(moves []move, was, is *reading) bool {
	if slices.ContainsFunc(moves, func(m move) bool { return len(m.setters()) > 0 && !m.setters().ignored() }) {
		return false
	}
	latest := latestWriters(was.writers, is.writers)
	return len(latest) > 0 && !slices.ContainsFunc(latest, func(w *writer) bool { return !w.ignored })
}
