package secret

import (
	"fmt"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/patch"
)

// Values is the part of a change that is written encrypted. It is a [source.Cipher].
type Values struct {
	// Changes are those to the data, with the values concealed.
	Changes []object.Change

	writer Writer
	id     object.ID
	data   object.Fields
}

// Conceal takes the values of a Secret that is new to the folder.
func (w Writer) Conceal(live *object.Object) (*Values, *model.Problem) {
	return w.conceal(live, nil, w.Target.Rules.Document(live))
}

// ConcealMerged takes the values of a Secret's revealed manifest with a live change merged into it.
// With edited, the change was seen to happen.
func (w Writer) ConcealMerged(live *object.Object, m *source.Manifest, stored Stored, merged object.Fields, edited bool) (*Values, *model.Problem) {
	values, problem := w.conceal(live, m, merged)
	if problem != nil {
		return nil, problem
	}
	if !w.Target.Applier.IsZero() {
		values.data = object.AsMap(merged["data"]) // a value that the applier has put back is not to be mirrored
	}
	if reason := irreplaceable(stored.Document, WithData(merged, values.data)); reason != "" {
		return nil, m.Blame(nil, reason)
	}
	values.Changes = concealedChanges(object.AsMap(m.Fields["data"]), values.data, edited)
	return values, nil
}

// conceal takes a nil manifest for a new Secret.
func (w Writer) conceal(live *object.Object, m *source.Manifest, want object.Fields) (*Values, *model.Problem) {
	if m == nil {
		m = &source.Manifest{Blame: func(_ object.Path, reason string) *model.Problem {
			return &model.Problem{Object: live.ID, Reason: reason}
		}}
	}
	if w.Keys == nil {
		return nil, m.Blame(nil, clearReason)
	}
	doc := w.Target.Rules.Document(live)
	if reason := w.undecryptable(doc); reason != "" {
		problem := m.Blame(nil, reason)
		problem.Lacks = model.LacksKeys
		return nil, problem
	}
	if field, found := exposure(live.ID, want, m.Built, live.Data(), object.AsMap(m.Fields["data"])); found {
		return nil, m.Blame(nil, fmt.Sprintf("%s may give away one of its values, and would not be encrypted; remove it, or add it to spec.ignore.fields", field))
	}
	return &Values{writer: w, id: live.ID, data: object.AsMap(doc["data"])}, nil
}

// undecryptable says why the applier would fail on a Secret's SOPS document, if it would.
func (w Writer) undecryptable(doc object.Fields) string {
	switch a, context := w.Target.Applier, w.Target.Context; {
	case a.IsZero():
		return ""
	case context == nil:
		return fmt.Sprintf("it is not known whether %s decrypts SOPS documents; see the Applied condition", a)
	case context.Tool.CannotDecrypt(doc) != "":
		return fmt.Sprintf("%s %s", a, context.Tool.CannotDecrypt(doc))
	}
	return ""
}

// irreplaceable says what would be lost if a document gave way to want, if anything would.
func irreplaceable(stored sops.Document, want object.Fields) (reason string) {
	if kind := stored.OtherKeys(); kind != "" {
		return fmt.Sprintf("its document is also encrypted for %s, and Backflow encrypts only for age; "+
			"take those keys out with `sops updatekeys`, or make the change in Git", kind)
	}
	if stored.HidesMore() {
		return "its document has more encrypted than data and stringData, and that would be written in the clear; " +
			"encrypt it again with --encrypted-regex '^(data|stringData)$', or make the change in Git"
	}
	patch.EachField(want, func(field object.Path, value any) {
		if sops.IsCiphertext(value) && reason == "" {
			reason = fmt.Sprintf("%s in Git is not the live value, and a Secret can only be replaced whole; "+
				"make the edit again once the folder is applied, or make it in Git with sops", field)
		}
	})
	return reason
}

// concealedChanges marks as foreign an edit's change to a value that was not the live one.
func concealedChanges(from, to object.Fields, edited bool) []object.Change {
	changes := object.Diff(nil, object.Fields{"data": from}, object.Fields{"data": to})
	for i, field := range changes {
		changes[i] = object.Change{
			Path: field.Path, Op: field.Op, Old: object.Concealed{}, New: object.Concealed{},
			Foreign: edited && sops.IsCiphertext(field.Old),
		}
	}
	return changes
}
