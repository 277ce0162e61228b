// Package secret keeps the values of Secrets out of everything but their SOPS documents.
//
// A Secret is merged like any other object, with the values that its hashes confirm standing in
// for the ciphertexts. The values are then taken out of the change, so that no source and no
// commit message ever sees one. Only [Values.Encrypt] puts them back.
package secret

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/source"
)

const clearReason = "a Secret's values are never written in the clear; edit it in Git, or add it to spec.ignore.objects"

// Seal says why no document like this one may be edited, wherever it is.
func Seal(id object.ID, doc object.Fields) string {
	if sops.Document(doc).Encrypted() {
		return "the document is encrypted with SOPS; edit it in Git, or add it to spec.ignore.objects"
	}
	if id.IsSecret() {
		return clearReason
	}
	return ""
}

// Writer handles the Secrets of one folder.
type Writer struct {
	Target *source.Target
	// Keys is nil if none may be written. Without recipients, a .sops.yaml names them.
	Keys *sops.Keys
}

// Stored is what the files give for a Secret that may be replaced. It is zero for any other object.
type Stored struct {
	Document sops.Document
	// Opaque is set if it has values that no hash tells anything about.
	Opaque bool
}

// Reveal returns a Secret's manifest as it can be compared with its live states. Its Built lacks the values.
func (w Writer) Reveal(m source.Manifest, before, after *object.Object) (*source.Manifest, Stored) {
	doc := sops.Document(m.Built)
	if w.Keys == nil || !doc.Encrypted() && len(dataOf(m.Built)) > 0 {
		m.Fields = WithData(m.Fields, dataOf(m.Fields))
		if w.Keys != nil {
			m.Sealed = "its values are not in a SOPS document, and are never updated in the clear; " +
				"replace its document or generator with a file that sops has encrypted, or add it to spec.ignore.objects"
		}
		return &m, Stored{}
	}
	// Without an applier the cluster wins, so a snapshot replaces a document with the hashes of
	// another key. With one it would spare the values as the applier's, and none would ever match.
	stored := Stored{Document: doc, Opaque: doc.Encrypted() && (!doc.Hashed() || !w.Target.Applier.IsZero() && !doc.HashedWith(w.Keys.Hash))}
	was := w.Target.Rules.Document(cmp.Or(before, after))
	var revealed, data object.Fields
	if stored.Opaque {
		revealed = doc.Assume(was)
		data = dataOf(revealed)
		for key, value := range object.AsMap(was["data"]) {
			if data[key] != nil {
				data[key] = value // also for what it has as stringData
			}
		}
	} else {
		revealed = doc.Reveal(w.Keys.Hash, was, w.Target.Rules.Document(after))
		data = dataOf(revealed)
	}
	m.Built, m.Sealed = WithData(revealed, nil), ""
	finished := w.Target.Finish(m)
	finished.Fields = WithData(finished.Fields, data)
	return finished, stored
}

// Over returns a manifest with the stored ciphertexts, which a source leaves as they are.
func (s Stored) Over(manifest object.Fields) object.Fields {
	manifest = maps.Clone(manifest)
	for _, key := range []string{"data", "stringData", "sops"} {
		if value, found := s.Document[key]; found {
			manifest[key] = value
		}
	}
	return manifest
}

// dataOf returns the data of a Secret's manifest, with stringData folded in as the server does.
func dataOf(manifest object.Fields) object.Fields {
	data := maps.Clone(object.AsMap(manifest["data"]))
	for key, value := range object.AsMap(manifest["stringData"]) {
		if data[key] = value; !sops.IsCiphertext(value) {
			text, _ := value.(string)
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
	}
	return data
}

// WithData returns a Secret's manifest with no other values than these, and no sops block.
func WithData(manifest, data object.Fields) object.Fields {
	manifest = maps.Clone(manifest)
	delete(manifest, "stringData")
	delete(manifest, "sops")
	if manifest["data"] = data; len(data) == 0 {
		delete(manifest, "data")
	}
	return manifest
}

// IsData reports whether a change is to a value.
func IsData(field object.Change) bool { return len(field.Path) > 0 && field.Path[0].Key == "data" }

// Substituted refuses to replace a token that the encryption may hide with a live value.
func (w Writer) Substituted(m *source.Manifest, stored Stored, live *object.Object) *model.Problem {
	data := object.AsMap(w.Target.Rules.Document(live)["data"])
	for _, key := range slices.Sorted(maps.Keys(object.AsMap(stored.Document["stringData"]))) {
		if name, found := w.Target.Context.VariableIn(m.Built, decoded(data[key])); found {
			return m.Blame(nil, fmt.Sprintf("stringData.%s may hold the token ${%s}, which replacing the Secret would destroy; "+
				"make the change in Git with sops, or turn substitution off for this document", key, name))
		}
	}
	return nil
}

func decoded(value any) string {
	text, _ := value.(string)
	plain, _ := base64.StdEncoding.DecodeString(text) // what is not base64 is no live value
	return string(plain)
}
