package kustomize

import (
	"slices"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
)

func (e *fieldEdit) patchSetter(p *build.Patch) []setter {
	var found []setter
	if formOf(p).json {
		found = e.operationSetter(p)
	} else {
		found = e.mergeSetter(p)
	}
	if found == nil && !p.Broad && e.o.owns(p.Text.File) {
		found = []setter{{patch: p}}
	}
	return append(e.keyOperation(p), found...)
}

func patchCandidate(p *build.Patch) candidate {
	c := candidate{file: p.Text.File, what: "patch", broad: p.Broad, last: p.Stage == build.Last}
	if p.Text.Path != nil && !c.last {
		c.what = "inline patch"
	}
	return c
}

func (e *fieldEdit) extend(p *build.Patch) []candidate {
	return e.spelled(patchCandidate(p), func(e *fieldEdit, d *draft) { e.writeInto(d, p, formOf(p)) })
}

func (e *fieldEdit) writeInto(d *draft, p *build.Patch, form patchForm) {
	d.updatePatch(p, func(old any) any {
		if form.json {
			return e.WithOperation(object.AsList(old))
		}
		return e.Merge(old, 0)
	})
}

func (e *fieldEdit) addPatch(form patchForm) []candidate {
	c := candidate{file: e.o.patchFile(e.in.Origin, form), what: "new patch", last: form.last}
	return e.spelled(c, func(e *fieldEdit, d *draft) {
		e.writeInto(d, d.newPatch(e.in.Origin, e.in.fields["apiVersion"], form), form)
	})
}

// mergeSetter is a strategic merge patch that sets, or removes, the field.
func (e *fieldEdit) mergeSetter(p *build.Patch) []setter {
	fields, depth := object.AsMap(p.Value), e.MergeDepth()
	steps, held := e.Path[:depth].Resolve(fields)
	value, _ := e.Path[:len(steps)].Get(fields)
	if !held && value != nil && object.AsMap(value)[patch.Directive] != "delete" {
		return nil
	}
	depth = len(steps)
	return []setter{{file: p.Text.File, change: func(below *setter) (candidates []candidate) {
		if e.Op == object.Remove && depth == len(e.Path) || below.mayYield(depth) {
			for _, trim := range []bool{true, false} {
				c := patchCandidate(p)
				c.last, c.apply = false, func(d *draft) { e.unset(d, p, depth, trim) }
				if candidates = append(candidates, c); !slices.ContainsFunc(e.Path, func(s object.Step) bool { return s.Item != nil }) && !e.Reorders() {
					break
				}
			}
		}
		return append(candidates, e.extend(p)...)
	}}}
}

// unset takes the field out of a patch that holds it at a depth, and the patch
// out of the overlay if that was all. With trim, stubs that nothing follows go too.
func (e *fieldEdit) unset(d *draft, p *build.Patch, held int, trim bool) {
	d.updatePatch(p, func(old any) any { return e.Without(old, 0, held, trim) })
	d.tidying = append(d.tidying, func() {
		d.updatePatch(p, func(left any) any {
			if object.Equal(left, patch.IdentityOf(object.AsMap(left))) {
				return patch.Dropped{}
			}
			return left
		})
	})
}

// copiedLists returns how to find the items of the lists that a patch of a
// shared document would replace whole, and none replaces or splices yet.
func (o *Overlay) copiedLists(r *rendered) patch.ListKeys {
	if o.owns(r.Origin.Document.File) {
		return nil
	}
	return func(list object.Path, was, is []any) object.Keys {
		if patch.MergeKeys(r.fields, list) != nil || slices.ContainsFunc(r.Origin.Patches, func(p *build.Patch) bool {
			_, holds := list.Get(object.AsMap(p.Value))
			e := patch.Edit{Change: object.Change{Path: list}, Before: r.fields}
			return (holds || e.IsSpliced(object.AsList(p.Value))) && o.owns(p.Text.File)
		}) {
			return nil
		}
		return patch.GuessKeys(was, is)
	}
}
