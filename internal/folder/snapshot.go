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
// being written, unless isolate confines it to its object. Past is nil without an applier.
func (f *Folder) Snapshots(snapshots []Snapshot, isolate bool, past *Past) []mirror.Verdict {
	verdicts := make([]mirror.Verdict, len(snapshots))
	changes := make([][]*change, len(snapshots))
	for i, snapshot := range snapshots {
		if f.broken != nil {
			verdicts[i] = f.brokenVerdict()
		} else {
			changes[i], verdicts[i] = f.measure(snapshot, snapshots)
		}
	}
	if !isolate && slices.ContainsFunc(verdicts, func(v mirror.Verdict) bool { return len(v.Diverged) > 0 }) {
		return verdicts
	}
	// An object that two collections hold is written once.
	seen := map[object.ID]bool{}
	for _, c := range slices.Concat(changes...) {
		c.idle, seen[c.id] = c.idle || seen[c.id], true
	}
	f.carryOut(slices.Concat(changes...))
	for i := range snapshots {
		f.record(changes[i], &verdicts[i])
	}
	return verdicts
}

func (f *Folder) measure(snapshot Snapshot, all []Snapshot) ([]*change, mirror.Verdict) {
	var (
		changes []*change
		v       mirror.Verdict
	)
	exists := make(map[object.ID]bool, len(snapshot.Contents.Objects))
	for _, id := range snapshot.Contents.Unmirrored {
		exists[f.renderedID(id)] = true
	}
	for _, live := range f.followSnapshot(snapshot, all) {
		exists[f.renderedID(live.ID)] = true
		c := f.prepare(nil, live)
		if c.found != nil {
			v.Documents++
		}
		if c.token {
			v.Diverged = append(v.Diverged, *c.problem)
		} else if c.problem != nil || !c.idle {
			changes = append(changes, c)
		}
	}
	var written []object.ID
	for _, s := range f.stores() {
		written = append(written, s.objects(snapshot.Scope.Type, snapshot.Scope.Namespace)...)
	}
	slices.SortFunc(written, object.ID.Compare)
	for _, id := range written {
		if !exists[id] && f.inScope(snapshot.Scope, id) {
			v.Documents++
			v.Absent = append(v.Absent, id)
			delete(f.lineages, lineageOf(id))
		}
	}
	return changes, v
}

// inScope is false for a document that cannot be read, or told from another.
func (f *Folder) inScope(scope Scope, id object.ID) bool {
	found, _ := f.find(id)
	if found == nil {
		return false
	}
	metadata, _ := found.fields["metadata"].(object.Fields)
	written, _ := metadata["labels"].(object.Fields)
	set := labels.Set{}
	for key, value := range written {
		set[key], _ = value.(string)
	}
	return slices.ContainsFunc(scope.Selectors, func(s labels.Selector) bool { return s.Matches(set) }) &&
		f.config.Rules.Covers(scope.Type, id, found.fields)
}
