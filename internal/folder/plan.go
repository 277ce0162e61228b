package folder

import (
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/secret"
	"backflow.dev/backflow/internal/source"
)

// Tally adds what became of some planned changes to a verdict.
func Tally(results []Change, v model.Verdict) model.Verdict {
	for _, r := range results {
		if r.withheld != nil {
			v.Doubts = append(v.Doubts, *r.withheld)
		}
		if r.Refusal != nil {
			v.Refused = append(v.Refused, r.Refusal.Problem)
		}
		if v.Changed = v.Changed || r.Pending(); r.Creates() {
			v.Added++
		}
		for _, field := range r.replaced {
			v.Replaced = append(v.Replaced, fmt.Sprintf("%s %s, which was %s in Git", r.ID, field.Path, object.Brief(field.Old)))
		}
	}
	return v
}

// looseBatch is how many changes to loose manifests are held as documents at once. A snapshot may bring very many.
const looseBatch = 128

// Plan has each source write its changes together, so that it can prove them at once. It notes the outcome
// in each, and returns them: one that is still pending was written.
func (f *Folder) Plan(changes []Change) []Change {
	bySource := map[source.Source][]*Change{}
	for i, c := range changes {
		if c.Pending() {
			s := f.sourceFor(c)
			bySource[s] = append(bySource[s], &changes[i])
		}
		f.summary.reserve(c)
	}
	for _, s := range f.sources() {
		size := max(1, len(bySource[s]))
		if s == f.plain {
			size = looseBatch
		}
		for batch := range slices.Chunk(bySource[s], size) {
			f.planBatch(s, batch)
			if slices.ContainsFunc(batch, func(r *Change) bool {
				return r.Pending() && (r.Found == nil || !r.Found.Installed) && f.releases.Uses(r.ID)
			}) {
				f.releases.Update()
				f.contents = nil
			}
		}
	}
	return changes
}

func (f *Folder) sourceFor(c Change) source.Source {
	if c.Found != nil {
		return c.Found.Source
	}
	if len(f.overlays) > 0 {
		if o := f.overlayOf(f.target.Place(c.Live)); o != nil {
			return o
		}
	}
	return f.plain
}

func (f *Folder) planBatch(s source.Source, batch []*Change) {
	all := make([]readied, len(batch))
	// A new object needs nothing of the files, which only one goroutine may read.
	source.InParallel(len(batch), func(i int) {
		if batch[i].Found == nil {
			all[i] = f.ready(*batch[i])
		}
	})
	var (
		pending []int
		changes []source.Change
	)
	for i, r := range batch {
		if r.Found != nil {
			all[i] = f.ready(*r)
		}
		if *r = all[i].Change; r.Pending() {
			pending, changes = append(pending, i), append(changes, f.forSource(all[i]))
		}
	}
	if len(changes) == 0 {
		return
	}
	for n, outcome := range s.Write(changes) {
		r, ready := batch[pending[n]], all[pending[n]]
		if r.Refusal, r.Idle = source.Refuse(outcome.Problem), outcome.Idle; !r.Pending() {
			continue
		}
		if ready.values == nil {
			ready.want = outcome.Written
		}
		r.replaced = f.summary.note(ready, f.config.Rules)
	}
}

// readied is a change with what the files must build for it.
type readied struct {
	Change
	want object.Merged
	// values is set for a Secret, whose change no longer has them.
	values *secret.Values
}

// Accepts reports whether nothing but its source could still refuse a change.
func (f *Folder) Accepts(c Change) bool { return f.ready(c).Pending() }

func (f *Folder) ready(c Change) readied {
	r := f.compose(c)
	if r.Pending() && f.config.Unwritable != nil && f.config.Unwritable() != "" {
		r.Change, r.withheld = r.Refused(&model.Problem{Object: c.ID, Reason: f.config.Unwritable()}), nil
	}
	return r
}

func (f *Folder) compose(c Change) (r readied) {
	if c.ID.IsSecret() {
		c, r.values = f.conceal(c)
	}
	if c.Pending() {
		r.want, c.Refusal = f.wanted(c)
	}
	if r.Change = c; c.Live == nil || !c.Pending() {
		return r
	}
	if r.Idle = c.Found != nil && len(r.want.Changes) == 0 && r.values == nil; r.Idle {
		return r
	}
	return f.screen(r)
}

// conceal moves the values out of a change to a Secret.
func (f *Folder) conceal(c Change) (Change, *secret.Values) {
	var (
		values  *secret.Values
		problem *model.Problem
	)
	switch {
	case c.Live == nil:
		return c.Refused(f.secrets().Unremovable(c.Found)), nil
	case c.Found == nil:
		values, problem = f.secrets().Conceal(c.Live)
	default:
		values, problem = f.secrets().ConcealMerged(c.Live, c.Found, c.Stored, c.Merged.Fields, c.Edited)
		c.Merged = object.Merged{Fields: secret.WithData(c.Merged.Fields, nil), Changes: slices.DeleteFunc(slices.Clone(c.Merged.Changes), secret.IsData)}
	}
	c.Live = c.Live.WithoutData()
	return c.Refused(problem), values
}

// wanted works out what the files must build for a change, if the applier lets them.
func (f *Folder) wanted(c Change) (object.Merged, *source.Refusal) {
	if c.Found == nil {
		return f.target.Document(c.Live)
	}
	// A commit's message names the object.
	written, _ := object.Identify(c.Found.Built)
	if name, found := f.target.Context.SecretIn(c.ID.Name, written.Name); found {
		return object.Merged{}, source.Refuse(c.Found.Blame(nil, fmt.Sprintf("its name holds the value of %s, which comes from a Secret; "+
			"make the change in Git, or move the variable to a ConfigMap", name)))
	}
	if c.Live == nil {
		return object.Merged{}, nil
	}
	return f.target.Unfinish(c.Found, c.Live.Type, c.Merged)
}

func (f *Folder) forSource(r readied) source.Change {
	c := source.Change{ID: r.ID, Live: r.Live, Found: r.Found, Want: r.want, Edited: r.Edited, Outlived: f.isGeneration(r.ID)}
	if r.values != nil {
		c.Cipher, c.Want.Fields = r.values, r.Stored.Over(r.want.Fields)
	}
	return c
}
