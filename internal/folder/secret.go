package folder

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/sops"
)

// A Secret is merged like any other object, with the values that its hashes
// confirm standing in for the ciphertexts. The values are then taken out of the
// change, so that neither the stores nor the journal ever see one, and only
// secretwrite.go puts them back, encrypted.

const unappliedReason = "a commit has changed its document and is not applied yet, and a Secret can only be replaced whole; " +
	"make the edit again once the commit is applied, or make it in Git with sops"

// secretChange is the part of a change that is written encrypted.
type secretChange struct {
	data object.Fields
	// changes are those to data, with the values concealed.
	changes []object.Change
}

// vetSecret refuses an edit of a Secret whose document cannot be replaced just now.
func (f *Folder) vetSecret(c *change, e object.Edit, past *Past) {
	if c.problem != nil || c.found == nil || c.found.stored == nil {
		return
	}
	// Without hashes, nothing shows that the document has this state already.
	c.idle = c.idle && (e.Before != nil || !c.found.isOpaque())
	if h := f.hindsight(past); h != nil && !c.idle && f.awaitsApply(c, h) {
		c.problem = unapplied(c)
	}
	if c.pending() && c.found.isOpaque() {
		f.refuseSubstituted(c, cmp.Or(e.Before, e.After))
	}
}

// reveal makes a Secret's manifest comparable with its live states.
func (m *manifest) reveal(rules *object.Rules, before, after *object.Object) {
	doc, keys := sops.Document(m.built), m.config.Secrets
	if keys == nil || !doc.Encrypted() && len(dataOf(m.built)) > 0 {
		m.fields = withData(m.fields, dataOf(m.fields))
		if keys != nil {
			m.sealed = "its values are not in a SOPS document, and are never updated in the clear; " +
				"replace its document or generator with a file that sops has encrypted, or add it to spec.ignore.objects"
		}
		return
	}
	m.stored, m.sealed = doc, ""
	was := rules.Document(cmp.Or(before, after))
	var revealed object.Fields
	if m.isOpaque() {
		revealed = doc.Assume(was)
		data := dataOf(revealed)
		for key, value := range asMap(was["data"]) {
			if data[key] != nil {
				data[key] = value // also for what it has as stringData
			}
		}
		revealed = withData(revealed, data)
	} else {
		revealed = doc.Reveal(keys.Hash, was, rules.Document(after))
	}
	m.built = withData(revealed, nil)
	m.config.finish(m)
	m.fields = withData(m.fields, dataOf(revealed))
}

// isOpaque reports whether a revealed manifest has values that no hash tells anything about.
// Without an applier the cluster wins, so a snapshot replaces a document with the hashes of
// another key. With one it would spare the values as the applier's, and none would ever match.
func (m *manifest) isOpaque() bool {
	return m.stored.Encrypted() && (!m.stored.Hashed() || !m.config.Applier.IsZero() && !m.stored.HashedWith(m.config.Secrets.Hash))
}

// dataOf returns the data of a Secret's manifest, with stringData folded in as the server does.
func dataOf(manifest object.Fields) object.Fields {
	data := maps.Clone(asMap(manifest["data"]))
	for key, value := range asMap(manifest["stringData"]) {
		if data[key] = value; !sops.IsCiphertext(value) {
			text, _ := value.(string)
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
	}
	return data
}

// withData returns a Secret's manifest with no other values than these, and no sops block.
func withData(manifest, data object.Fields) object.Fields {
	manifest = maps.Clone(manifest)
	delete(manifest, "stringData")
	delete(manifest, "sops")
	if manifest["data"] = data; len(data) == 0 {
		delete(manifest, "data")
	}
	return manifest
}

func isData(field object.Change) bool { return len(field.Path) > 0 && field.Path[0].Key == "data" }

// measureSecret is for a Secret that a snapshot has a document for. Kept says that the applier's values were left out.
func (f *Folder) measureSecret(c *change, kept bool, h *hindsight, v *model.Verdict) {
	if c.found == nil || c.found.stored == nil {
		return
	}
	if c.found.isOpaque() {
		c.idle, c.problem = true, nil // it counts as equal
		v.Ahead = v.Ahead || h != nil && len(h.Commits) > 0 && f.awaitsApply(c, h)
		return
	}
	if c.idle && !kept && c.found.stored.Encrypted() {
		recipients, problem := f.recipients(c.id, c.found.file)
		c.idle = problem != nil || c.found.stored.IsFor(recipients)
	}
	if c.pending() && h != nil && f.awaitsApply(c, h) {
		c.problem = unapplied(c)
	}
}

// awaitsApply reports whether somebody else may have changed a Secret's document since the applied commit.
func (f *Folder) awaitsApply(c *change, h *hindsight) bool {
	if f.journal.entries[c.id] != nil {
		return false // this plan has written it, so that was settled
	}
	doubtful := !h.Complete
	for commit := range h.Commits {
		if h.mirrored(commit) {
			continue
		}
		was, known := h.find(commit, c.id)
		is, _ := f.find(c.id)
		if commit+1 < len(h.Commits) && known {
			is, known = h.find(commit+1, c.id)
		}
		if known && was != is && (was == nil || is == nil || !object.Equal(was.built, is.built)) {
			return true
		}
		doubtful = doubtful || !known
	}
	// Hashes show by themselves whether a value would be lost.
	return doubtful && c.found.isOpaque()
}

func unapplied(c *change) *model.Problem {
	problem := c.found.blame(nil, unappliedReason)
	problem.Lacks = model.LacksApply
	return problem
}

// refuseSubstituted keeps a live value from replacing a token that the encryption hides.
func (f *Folder) refuseSubstituted(c *change, live *object.Object) {
	data := asMap(f.config.Rules.Document(live)["data"])
	for _, key := range sortedKeys(asMap(c.found.stored["stringData"])) {
		if name, found := f.config.Context.VariableIn(c.found.built, decoded(data[key])); found {
			c.problem = c.found.blame(nil, fmt.Sprintf("stringData.%s may hold the token ${%s}, which replacing the Secret would destroy; "+
				"make the change in Git with sops, or turn substitution off for this document", key, name))
			return
		}
	}
}

func decoded(value any) string {
	text, _ := value.(string)
	plain, _ := base64.StdEncoding.DecodeString(text) // what is not base64 is no live value
	return string(plain)
}

// conceal moves the values out of a change to a Secret, or refuses it.
func (f *Folder) conceal(c *change) {
	refuse := func(reason string) { c.problem = &model.Problem{Object: c.id, Reason: reason} }
	if c.found != nil {
		refuse = func(reason string) { c.problem = c.found.blame(nil, reason) }
	}
	if f.config.Secrets == nil {
		refuse(secretReason)
		return
	}
	live := f.config.Rules.Document(c.live)
	if reason := f.undecryptable(live); reason != "" {
		refuse(reason)
		c.problem.Lacks = model.LacksKeys
		return
	}
	var written, had object.Fields
	secret, want := &secretChange{data: asMap(live["data"])}, live
	if c.found != nil {
		want, written, had = c.merged.Fields, c.found.built, asMap(c.found.fields["data"])
		if !f.config.Applier.IsZero() {
			secret.data = asMap(want["data"]) // a value that the applier has put back is not to be mirrored
		}
		if reason := irreplaceable(c.found.stored, withData(want, secret.data)); reason != "" {
			refuse(reason)
			return
		}
		secret.changes = concealedChanges(had, secret.data, c.edited)
		c.merged = object.Merged{Fields: withData(want, nil), Changes: slices.DeleteFunc(slices.Clone(c.merged.Changes), isData)}
	}
	if field, found := exposure(c.id, want, written, c.live.Data(), had); found {
		refuse(fmt.Sprintf("%s may give away one of its values, and would not be encrypted; remove it, or add it to spec.ignore.fields", field))
		return
	}
	c.secret, c.live = secret, c.live.WithoutData()
}

// undecryptable says why the applier would fail on a Secret's SOPS document, if it would.
func (f *Folder) undecryptable(doc object.Fields) string {
	switch a, context := f.config.Applier, f.config.Context; {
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
	eachField(want, nil, want, func(field object.Path, value any) {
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
