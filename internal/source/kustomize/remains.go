package kustomize

import (
	"slices"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/patch"
)

// withRemains returns a goal in which what an edit takes out of a shared document is emptied and not
// removed, wherever the server takes the two for the same. A patch then names only the fields
// that went, and those that the base gains beside them still show.
func (o *Overlay) withRemains(g goal, r *rendered, live *object.Object) goal {
	if o.owns(r.Origin.Document.File) {
		return g
	}
	for _, change := range object.Diff(g.t, r.fields, g.want) {
		steps, _ := change.Path.Resolve(g.want)
		if change.Op != object.Remove || change.Path[len(steps)].Item != nil {
			continue
		}
		at := change.Path[:len(steps)+1]
		had, _ := at.Get(r.fields)
		_, shared := at.Get(r.Origin.Fields)
		if object.IsScalar(had) || object.IsHollow(had) || len(at) == len(change.Path) && object.AsList(had) != nil && !shared {
			continue
		}
		want := object.AsMap(patch.Updated(object.Copy(g.want), append(steps, at[len(steps)].Key), func(any) any { return emptied(had) }))
		merged, err := o.target.Rules.Merge(o.target.Finish(source.Manifest{Built: want}).Fields, nil, live)
		if err == nil && !slices.ContainsFunc(merged.Changes, func(c object.Change) bool { return c.Path.Overlaps(at) }) {
			g.want, g.remains = want, append(g.remains, at)
		}
	}
	return g
}

// emptied returns a map or a list with nothing in it but maps that are emptied too.
func emptied(value any) any {
	fields, isMap := value.(object.Fields)
	if !isMap {
		return []any{}
	}
	out := object.Fields{}
	for key, below := range fields {
		if _, isMap := below.(object.Fields); isMap {
			out[key] = emptied(below)
		}
	}
	return out
}

// isRemains reports whether a difference is only in whether the goal's remains are there.
func (g goal) isRemains(c object.Change) bool {
	return slices.ContainsFunc(g.remains, c.Path.Overlaps) &&
		!object.Any([]any{c.Old, c.New}, "", func(_ string, value any) bool { return value != nil && object.IsScalar(value) })
}
