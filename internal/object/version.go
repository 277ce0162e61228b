package object

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// acrossVersions limits a merge into a document of another version to what
// plainly has the same shape in both. was.top is nil for a snapshot.
func acrossVersions(doc Fields, t *Type, was, is *reading) (Merged, error) {
	version := text(doc, "apiVersion")
	if version == "autoscaling/v1" && t.APIVersion() == "autoscaling/v2" {
		if merged, ok := mergeAutoscaler(doc, t, was, is); ok {
			return merged, nil
		}
	}
	merged := mergeDocument(doc, t, was, is)
	var unclear Path
	if was.top == nil {
		merged, unclear = snapshotAcross(doc, merged.Changes, version, is)
	} else {
		unclear = editAcross(doc, merged.Changes, was, is)
	}
	if unclear == nil {
		return merged, nil
	}
	return Merged{}, fmt.Errorf("cannot carry %s over from %s to a document in %s; "+
		"name the resource as %s in the target, or update the document to %s",
		unclear, t.APIVersion(), version,
		qualified(t.Resource+"."+version[strings.LastIndex(version, "/")+1:], t.Group), t.APIVersion())
}

func inMetadata(p Path) bool { return p[0].Key == "metadata" }

// editAcross returns the path of an edited field that the document does not
// hold with its live value, or nil.
func editAcross(doc Fields, changes []Change, was, is *reading) Path {
	for _, c := range changes {
		if !inMetadata(c.Path) && (c.Foreign || c.Op == Add) {
			return c.Path
		}
	}
	// A field that went away, or to its default, may live on in the document's shape.
	for _, m := range movesBetween(was.top, is.top, nil, is.at.schema) {
		if _, ok := m.path.Get(doc); !ok && !inMetadata(m.path) {
			return m.path
		}
	}
	return nil
}

// snapshotAcross keeps the changes to metadata, and to scalars that both sides
// have. Any other difference is one of shape alone if the document's author is
// the only one who wrote the object; otherwise its path is returned.
func snapshotAcross(doc Fields, changes []Change, version string, is *reading) (Merged, Path) {
	merged := Merged{Fields: doc}
	reshaped := unknownField(doc, is.at.schema, nil)
	for _, c := range changes {
		sameType := reflect.TypeOf(canonical(c.Old)) == reflect.TypeOf(canonical(c.New))
		switch {
		case inMetadata(c.Path), c.Op == Set && IsScalar(c.New) && sameType:
			merged.Fields, _ = withChange(merged.Fields, c.Path, c).(Fields)
			merged.Changes = append(merged.Changes, c)
		case reshaped == nil:
			reshaped = c.Path
		}
	}
	authors := 0
	for _, w := range is.writers {
		if w.ignored || !w.ownsContent() || ownsOnlyShared(w.fields, doc, is.top) {
			continue
		}
		if authors++; w.apiVersion != version || authors > 1 {
			return merged, reshaped
		}
	}
	if len(is.writers) == 0 {
		return merged, reshaped
	}
	return merged, nil
}

// unknownField returns the path of a field that s does not declare, or nil.
func unknownField(doc any, s *Schema, path Path) Path {
	fields, _ := doc.(Fields)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		next := path.Below(Step{Key: key})
		if s.prunes(key) {
			return next
		}
		if found := unknownField(fields[key], s.property(key).schema, next); found != nil {
			return found
		}
	}
	return nil
}

// ownsOnlyShared reports whether each field in a set is a scalar that the
// document and the live object both have.
func ownsOnlyShared(set *fieldSet, doc any, live *field) bool {
	if live == nil || doc == nil || len(set.items) > 0 {
		return false
	}
	if set.leaf {
		return IsScalar(doc) && IsScalar(live.value)
	}
	for key, child := range set.keys {
		if key != "metadata" && !ownsOnlyShared(child, dig(doc, key), live.fields[key]) {
			return false
		}
	}
	return true
}

// withChange returns a copy of value with a change made at the rest of its path.
func withChange(value any, rest Path, c Change) any {
	if len(rest) == 0 {
		if c.Op == Remove {
			return missing{}
		}
		return c.New
	}
	if list, ok := value.([]any); ok && rest[0].Item != nil {
		list = slices.Clone(list)
		if i := slices.IndexFunc(list, rest[0].selects); i >= 0 {
			list[i] = withChange(list[i], rest[1:], c)
		}
		return list
	}
	out := overlay(value)
	store(out, rest[0].Key, withChange(out[rest[0].Key], rest[1:], c))
	if len(out) == 0 {
		return missing{}
	}
	return out
}
