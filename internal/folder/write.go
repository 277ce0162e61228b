package folder

import (
	"fmt"

	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

// step is what one object needs, worked out but not yet done. With neither a
// problem nor a document, the object is new to the folder.
type step struct {
	id      object.ID
	live    *object.Object
	doc     *document
	merged  object.Merged
	problem *mirror.Problem
	// token says that the problem is a substituted token.
	token bool
}

func (s step) needed() bool {
	return s.problem != nil || s.doc == nil || len(s.merged.Changes) > 0
}

// Edit plans one edit. An object with no document gets one.
func (f *Folder) Edit(e object.Edit) mirror.Verdict {
	if e.After == nil {
		return f.Remove([]object.ID{e.ID})
	}
	if f.broken != nil {
		return f.brokenVerdict()
	}
	var v mirror.Verdict
	f.carryOut(f.prepare(e.Before, e.After), &v)
	return v
}

// Remove plans to take out the documents of objects. Those that have none need nothing.
func (f *Folder) Remove(ids []object.ID) mirror.Verdict {
	if f.broken != nil {
		return f.brokenVerdict()
	}
	var v mirror.Verdict
	for _, id := range ids {
		doc, problem := f.plain.locate(id)
		if doc != nil {
			o, err := f.plain.open(doc)
			if err == nil {
				err = f.plain.remove(o)
			}
			if problem = f.refusal(id, doc, err); problem == nil {
				f.journal.removed(id, o.fields)
				v.Changed = true
			}
		}
		if problem != nil {
			v.Refused = append(v.Refused, *problem)
		}
	}
	return v
}

func (f *Folder) brokenVerdict() mirror.Verdict {
	return mirror.Verdict{Diverged: []mirror.Problem{*f.broken}}
}

// prepare merges a change into its document. A nil before asks for the whole live state.
func (f *Folder) prepare(before, after *object.Object) step {
	s := step{id: after.ID, live: after}
	if s.doc, s.problem = f.plain.locate(s.id); s.doc == nil {
		if s.problem == nil {
			s.problem = f.plain.templated(s.id)
			s.token = s.problem != nil
		}
		return s
	}
	o, err := f.plain.open(s.doc)
	if err == nil {
		s.merged, err = f.config.Rules.Merge(o.fields, before, after)
	}
	if s.problem = f.refusal(s.id, s.doc, err); s.problem != nil || len(s.merged.Changes) == 0 {
		return s
	}
	if isEncrypted(o.fields) {
		s.problem = f.plain.problem(s.id, s.doc, nil, "the document is encrypted with SOPS; edit it in Git, or add it to spec.ignore.objects")
		return s
	}
	for _, c := range s.merged.Changes {
		live := c.New
		if before != nil {
			if live = c.Was; !c.Foreign {
				continue
			}
		}
		if token, found := render.SubstitutedToken(c, live); found {
			field, _ := c.Path.Resolve(o.fields)
			s.problem, s.token = f.plain.problem(s.id, s.doc, field, tokenReason(c.Path.String(), token)), true
			break
		}
	}
	return s
}

func isEncrypted(doc object.Fields) bool {
	sops, _ := doc["sops"].(object.Fields)
	return sops["mac"] != nil
}

func tokenReason(field, token string) string {
	return fmt.Sprintf("%s holds the token %s, but the live value does not; "+
		"write the value out in Git, or add the field to spec.ignore.fields", field, token)
}

func (f *Folder) carryOut(s step, v *mirror.Verdict) {
	switch {
	case s.problem != nil:
	case s.doc == nil && s.live.ManagedBy() != "":
		return // its manifest lives elsewhere
	case s.doc == nil:
		fields := f.config.Rules.Document(s.live)
		if s.problem = f.plain.create(s.live, fields); s.problem == nil {
			f.journal.created(s.live, fields)
		}
	case len(s.merged.Changes) == 0:
		return
	default:
		s.problem = f.update(s, v)
	}
	if s.problem != nil {
		v.Refused = append(v.Refused, *s.problem)
	} else {
		v.Changed = true
	}
}

func (f *Folder) update(s step, v *mirror.Verdict) *mirror.Problem {
	o, err := f.plain.open(s.doc)
	if err == nil {
		err = f.plain.update(o, s.merged.Fields)
	}
	if err != nil {
		return f.refusal(s.id, s.doc, err)
	}
	for _, c := range f.journal.updated(s.live, o.fields, s.merged) {
		v.Replaced = append(v.Replaced, fmt.Sprintf("%s %s, which was %s in Git", s.id, c.Path, object.Brief(c.Old)))
	}
	return nil
}

// refusal is nil for a nil error.
func (f *Folder) refusal(id object.ID, doc *document, err error) *mirror.Problem {
	if err == nil {
		return nil
	}
	line, reason := describe(err)
	problem := f.plain.problem(id, doc, nil, reason)
	if line > 0 {
		problem.Line = line
	}
	return problem
}
