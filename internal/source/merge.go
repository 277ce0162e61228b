package source

import (
	"cmp"
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

// contextOf returns what the applier does to a manifest.
func (t *Target) contextOf(m *Manifest) *render.Context {
	if m.Installed {
		return nil
	}
	return t.Context
}

// Finish returns a manifest with the fields that the applier makes of the built ones.
func (t *Target) Finish(m Manifest) *Manifest {
	var err error
	if m.Fields, err = t.contextOf(&m).Finish(m.Built); err != nil {
		m.Fields, m.Sealed = m.Built, cmp.Or(m.Sealed, err.Error())
	}
	return &m
}

// Merge lays a live change over a manifest's fields. A nil before asks for the whole live state.
// The result is valid beside a refusal too, unless it has no fields.
func (t *Target) Merge(m *Manifest, before, after *object.Object) (object.Merged, *Refusal) {
	merged, err := t.Rules.Merge(m.Fields, before, after)
	if err != nil {
		reason := err.Error()
		// The error names a field, whose path may have a substituted key.
		if _, secret := t.Context.SecretIn(reason, ""); secret {
			reason = "the change does not carry over to the document's version; update the document to " + after.Type.APIVersion()
		}
		return merged, Refuse(m.Blame(nil, reason))
	}
	if m.Fetched && before == nil {
		merged = merged.Only(after.Type, m.Fields, func(field object.Change) bool { return render.CountVeiled(field.Old) == 0 })
	}
	for _, field := range merged.Changes {
		if m.Fetched && render.CountVeiled(field.New) < render.CountVeiled(field.Old) {
			return merged, Refuse(m.Blame(nil, field.Path.String()+" differs from one render of its chart to the next, or comes from a Secret, "+
				"and is not mirrored; change it where it comes from"))
		}
	}
	if len(merged.Changes) > 0 && m.Sealed != "" {
		return merged, Refuse(m.Blame(nil, m.Sealed))
	}
	if m.Installed {
		return merged, nil
	}
	if field, lacks := t.Context.Lacks(merged.Fields); lacks && before != nil && m.Sealed == "" {
		return merged, Refuse(m.Blame(nil, t.ImposedReason(field)))
	}
	if t.Context != nil && t.Context.Substitution != nil {
		// Other conflicts can wait until it is settled which of the changes land.
		if _, refusal := t.Unfinish(m, after.Type, merged); refusal != nil && refusal.Token {
			return merged, refusal
		}
		return merged, nil
	}
	for _, field := range merged.Changes {
		live := field.New
		if before != nil {
			if live = field.Was; !field.Foreign {
				continue
			}
		}
		if token, substituted := render.SubstitutedToken(field, live); substituted {
			return merged, &Refusal{Problem: *m.Blame(field.Path, TokenReason(field.Path.String(), token)), Token: true}
		}
	}
	return merged, nil
}

// Unfinish turns the result of Merge into what the files must build.
func (t *Target) Unfinish(m *Manifest, of *object.Type, merged object.Merged) (object.Merged, *Refusal) {
	switch {
	case !t.contextOf(m).Finishes():
		return merged, nil
	case len(merged.Changes) == 0:
		return object.Merged{Fields: m.Built}, nil
	}
	fields, conflict := t.Context.Unfinish(of, m.Built, merged.Fields)
	if conflict != nil {
		return object.Merged{Fields: m.Built}, &Refusal{Problem: *m.Blame(conflict.Field, t.conflictReason(conflict)), Token: conflict.Token != ""}
	}
	changes := object.Diff(of, m.Built, fields)
	for i, field := range changes {
		changes[i].Foreign = slices.ContainsFunc(merged.Changes, func(c object.Change) bool { return c.Foreign && c.Path.Overlaps(field.Path) })
	}
	return object.Merged{Fields: fields, Changes: changes}, nil
}

// Document returns what the files must build for a new object.
func (t *Target) Document(live *object.Object) (object.Merged, *Refusal) {
	refuse := func(reason string) (object.Merged, *Refusal) {
		return object.Merged{}, Refuse(&model.Problem{Object: live.ID, Reason: reason})
	}
	if !t.Context.Yields(live.ID) {
		return refuse(t.ApplierName() + " would give it another name or namespace; create it under those, or add it to spec.ignore.objects")
	}
	if err := t.Rules.Incomplete(live); err != nil {
		return refuse(err.Error())
	}
	fields, conflict := t.Context.Unfinish(live.Type, nil, t.Rules.Document(live))
	if conflict != nil {
		return refuse(t.conflictReason(conflict))
	}
	return object.Merged{Fields: fields}, nil
}

func (t *Target) conflictReason(conflict *render.Conflict) string {
	switch {
	case conflict.Imposed:
		return t.ImposedReason(conflict.Field)
	case conflict.Known:
		return fmt.Sprintf("%s holds the token %s, and the live value is not what %s makes of it; "+
			"change the variable, write the value out in Git, or add the field to spec.ignore.fields", conflict.Field, conflict.Token, t.ApplierName())
	case conflict.Token != "":
		return TokenReason(conflict.Field.String(), conflict.Token)
	}
	return fmt.Sprintf("%s would not substitute its way to the live values; make the change in Git", t.ApplierName())
}
