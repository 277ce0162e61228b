package kustomize

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// Faults says of each chart that is left out of the build why.
func (o *Overlay) Faults() (faults []model.Problem) {
	for _, fault := range o.view.Unrendered {
		faults = append(faults, model.Problem{File: fault.File, Line: fault.Line, Reason: fault.Reason})
	}
	return faults
}

// Doubt is for an object that was not found. It says why a chart may yield it all the same, or returns nil.
func (o *Overlay) Doubt(id object.ID, live ...*object.Object) *model.Problem {
	a := o.target.Applier
	if o.view.isWhole() || !a.IsZero() && slices.ContainsFunc(live, func(state *object.Object) bool { return state != nil && !a.Stamps(state) }) {
		return nil
	}
	problem := o.Faults()[0]
	problem.Object, problem.Lacks = id, model.LacksChart
	return &problem
}

func (v *view) isWhole() bool { return len(v.Unrendered) == 0 }

// unprovable holds up a change that may reach the objects of a failed chart, which no build would show.
func (o *Overlay) unprovable(r *rendered, want object.Merged) *model.Problem {
	if o.view.isWhole() {
		return nil
	}
	for _, field := range want.Changes {
		e := o.edit(r, field, goal{want: want.Fields})
		if slices.ContainsFunc(e.candidates(prove.Extent{Fields: 1, Objects: len(o.view.list)}), func(c candidate) bool { return c.broad }) ||
			slices.ContainsFunc(o.view.Copied, func(c build.Copy) bool { return c.Reads(r.Origin) && e.mayBeAt(c.From) }) {
			problem := o.Doubt(r.id)
			problem.Reason = "what sets " + field.Path.String() + " may set a chart's objects too, and " + problem.Reason
			return problem
		}
	}
	return nil
}
