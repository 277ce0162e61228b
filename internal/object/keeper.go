package object

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	helmRelease = "meta.helm.sh/release-name"
	helmManager = "helm"
)

// Stamp returns the applier that the object is marked with, or the zero one. It may lack its namespace.
func (o *Object) Stamp() (a Applier) {
	for _, tool := range o.tools() {
		if a = tool.Stamp(o); !a.IsZero() {
			break
		}
	}
	return a
}

// ManagedBy returns "Helm" or the name of a tool when that keeps the object,
// and otherwise "". Labels that any manifest may carry prove nothing.
func (o *Object) ManagedBy() string {
	if o.Annotation(helmRelease) != "" || o.writtenBy(func(manager string) bool { return manager == helmManager }) {
		return "Helm" // its hooks and CRDs have no annotation
	}
	if stamp := o.Stamp(); !stamp.IsZero() {
		return stamp.Tool.Traits().Name
	}
	return ""
}

// Keeper names the release or the applier that has the object's manifest. It is empty if [Object.ManagedBy] is.
func (o *Object) Keeper() string {
	switch stamp, release := o.Stamp(), o.Annotation(helmRelease); {
	case release != "" && (stamp.IsZero() || !stamp.Tool.Traits().RunsHelm):
		return "Helm release " + strings.TrimPrefix(o.Annotation("meta.helm.sh/release-namespace")+"/"+release, "/")
	case !stamp.IsZero():
		return stamp.String()
	}
	return o.ManagedBy()
}

// OnlyMarked reports whether neither Helm nor a tool has written an object that has a [Object.Keeper], as with a person's copy of one.
func (o *Object) OnlyMarked() bool { return o.ManagedBy() != "" && !o.writtenBy(o.tools().keeps) }

// ByTool reports whether the edit has a field manager under which some tool applies.
func (e Edit) ByTool() bool { return cmp.Or(e.After, e.Before).tools().applying(e.Manager) != nil }

// ByKeeper reports whether Helm or a tool is known to have made the edit, whoever ran it.
func (e Edit) ByKeeper() bool { return cmp.Or(e.After, e.Before).tools().keeps(e.Manager) }

// keeps reports whether Helm or a tool writes manifests under a field manager's name.
func (ts Tools) keeps(manager string) bool {
	return manager == helmManager || ts.applying(manager) != nil
}

// EditedByHand reports whether a mirrored value of the object was set by somebody other than
// its keeper. Any controller may add to metadata, so there only kubectl counts. The removal
// of a field leaves no such trace.
func (r *Rules) EditedByHand(o *Object) bool {
	for key, f := range r.read(o).top.fields {
		if f.hasChosen(func(c claim) bool {
			return c.isKubectl() || key != "metadata" && c.wrote() && !o.tools().keeps(c.manager)
		}) {
			return true
		}
	}
	return false
}

// hasChosen reports whether f has a chosen leaf, all of whose owners pass a test.
func (f *field) hasChosen(owner func(claim) bool) bool {
	parts := slices.AppendSeq(slices.Clone(f.items), maps.Values(f.fields))
	if len(parts) == 0 {
		return f.is(chosen) && f.claims.all(owner)
	}
	return slices.ContainsFunc(parts, func(part *field) bool { return part.hasChosen(owner) })
}
