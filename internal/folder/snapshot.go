package folder

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/object"
)

// Scope is the documents that a snapshot speaks for.
type Scope struct {
	// Type needs no schema.
	Type      *object.Type
	Namespace string
	// Selectors admit a document if any of them matches its labels.
	Selectors []labels.Selector
}

// Snapshot is the complete contents of a scope.
type Snapshot struct {
	Scope    Scope
	Contents mirror.Contents
}

// Snapshots plans to write the live values of several collections, and returns
// a verdict on each. It removes nothing. One divergence keeps them all from
// being written, unless isolate confines it to its object.
func (f *Folder) Snapshots(snapshots []Snapshot, isolate bool) []mirror.Verdict {
	verdicts := make([]mirror.Verdict, len(snapshots))
	steps := make([][]step, len(snapshots))
	for i, snapshot := range snapshots {
		if f.broken != nil {
			verdicts[i] = f.brokenVerdict()
		} else {
			steps[i], verdicts[i] = f.measure(snapshot)
		}
	}
	if !isolate && slices.ContainsFunc(verdicts, func(v mirror.Verdict) bool { return len(v.Diverged) > 0 }) {
		return verdicts
	}
	for i := range snapshots {
		for _, s := range steps[i] {
			f.carryOut(s, &verdicts[i])
		}
	}
	return verdicts
}

func (f *Folder) measure(snapshot Snapshot) ([]step, mirror.Verdict) {
	var (
		steps []step
		v     mirror.Verdict
	)
	exists := make(map[object.ID]bool, len(snapshot.Contents.Objects))
	for _, id := range snapshot.Contents.Unmirrored {
		exists[id] = true
	}
	for _, live := range snapshot.Contents.Objects {
		exists[live.ID] = true
		s := f.prepare(nil, live)
		if s.doc != nil {
			v.Documents++
		}
		if s.token {
			v.Diverged = append(v.Diverged, *s.problem)
		} else if s.needed() {
			steps = append(steps, s)
		}
	}
	scope := snapshot.Scope
	for _, id := range f.plain.objects(scope.Type.Group, scope.Type.Kind, scope.Namespace) {
		if !exists[id] && f.inScope(scope, id) {
			v.Documents++
			v.Absent = append(v.Absent, id)
		}
	}
	return steps, v
}

// inScope is false for a document that cannot be read, or told from another.
func (f *Folder) inScope(scope Scope, id object.ID) bool {
	doc, _ := f.plain.locate(id)
	if doc == nil {
		return false
	}
	o, err := f.plain.open(doc)
	if err != nil {
		return false
	}
	metadata, _ := o.fields["metadata"].(object.Fields)
	written, _ := metadata["labels"].(object.Fields)
	set := labels.Set{}
	for key, value := range written {
		set[key], _ = value.(string)
	}
	return slices.ContainsFunc(scope.Selectors, func(s labels.Selector) bool { return s.Matches(set) }) &&
		f.config.Rules.Covers(scope.Type, id, o.fields)
}
