package secret

import (
	"cmp"
	"errors"
	"fmt"
	"path"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/workspace"
)

const sharedMACReason = "sops encrypted it together with other documents of its file, which could then no longer be decrypted; " +
	"give each a file of its own, or make the change in Git"

// Recipients returns the target's, or else those of the nearest .sops.yaml.
func (w Writer) Recipients(id object.ID, file string) (sops.Recipients, *model.Problem) {
	recipients, problem := w.findRecipients(id, file)
	// Flux, the only applier that decrypts, takes no SSH key as an identity.
	if a := w.Target.Applier; problem == nil && !a.IsZero() && recipients.AreAllSSH() {
		return nil, &model.Problem{Object: id, Lacks: model.LacksKeys, Reason: fmt.Sprintf(
			"every recipient is an SSH key, with which %s cannot decrypt; add the age1... public key of its decryption Secret", a)}
	}
	return recipients, problem
}

func (w Writer) findRecipients(id object.ID, file string) (sops.Recipients, *model.Problem) {
	if recipients := w.Keys.Recipients; len(recipients) > 0 {
		return recipients, nil
	}
	for dir := file; dir != "."; {
		dir = path.Dir(dir)
		name := path.Join(dir, sops.ConfigName)
		entry, exists, err := workspace.Lookup(w.Target.Work, name)
		if !exists && err == nil {
			continue
		}
		var (
			content    []byte
			recipients sops.Recipients
		)
		if err == nil && entry.Kind != gitrepo.File {
			err = fmt.Errorf("it is a %s; make it a file", entry.Kind)
		} else if err == nil {
			content, err = w.Target.Work.Read(name)
		}
		if err == nil && len(content) > workspace.MaxFileSize {
			err = fmt.Errorf("the file is larger than %d MiB; shorten it", workspace.MaxFileSize>>20)
		} else if err == nil {
			recipients, err = sops.RecipientsFor(content, workspace.Relative(dir, file))
		}
		if err != nil {
			return nil, &model.Problem{Object: id, File: name, Reason: err.Error(), Lacks: model.LacksKeys}
		}
		return recipients, nil
	}
	return nil, &model.Problem{Object: id, Lacks: model.LacksKeys, Reason: "there is nobody to encrypt it for, and it is never written in the clear; " +
		"set spec.encryption.age.recipients, or add a .sops.yaml with an age rule to the repository"}
}

// Governs reports whether a file may name the recipients of the folder's Secrets.
func (w Writer) Governs(name string) bool {
	return w.Keys != nil && path.Base(name) == sops.ConfigName && workspace.Overlap(path.Dir(name), w.Target.Path)
}

// Encrypt implements [source.Cipher].
func (v *Values) Encrypt(at workspace.Place, content []byte, document object.Fields) ([]byte, *model.Problem) {
	keys, problem := *v.writer.Keys, (*model.Problem)(nil)
	if keys.Recipients, problem = v.writer.Recipients(v.id, at.File); problem != nil {
		return nil, problem
	}
	var err error
	switch {
	case len(at.Path) > 0:
		err = errors.New("an item of a List cannot be encrypted; give it a file of its own")
	case v.writer.sharesMAC(at):
		err = errors.New(sharedMACReason)
	default:
		content, err = keys.Replace(content, at.Document, WithData(document, v.data))
	}
	if err == nil && len(content) > workspace.MaxFileSize {
		err = fmt.Errorf("encrypted, it would be larger than %d MiB; split the Secret", workspace.MaxFileSize>>20)
	}
	if err != nil {
		problem = source.Problem(v.id, at.File, err)
		problem.Line = cmp.Or(problem.Line, v.writer.Target.Work.Line(at))
		return nil, problem
	}
	return content, nil
}

// Intact implements [source.Cipher].
func (v *Values) Intact(was, is, document object.Fields) bool {
	doc, rest := sops.Document(is), WithData(was, nil)
	return doc.Hashed() && !doc.HidesLess() && object.Equal(dataOf(is), dataOf(document)) && object.Equal(rest, WithData(doc.Assume(rest), nil))
}

// Unremovable refuses to take a Secret out from under a MAC that other documents depend on.
func (w Writer) Unremovable(m *source.Manifest) *model.Problem {
	if m.Own && w.sharesMAC(m.At) {
		return m.Blame(nil, sharedMACReason)
	}
	return nil
}

// sharesMAC reports whether the MAC of a document covers others too.
func (w Writer) sharesMAC(at workspace.Place) bool {
	file, err := w.Target.Work.Open(at.File)
	if err != nil || at.Document >= file.Len() {
		return false
	}
	document := func(position int) sops.Document {
		value, _ := file.Value(position) // one that cannot be read is not encrypted
		return object.AsMap(value)
	}
	own := document(at.Document)
	for position := range file.Len() {
		if position != at.Document && own.Encrypted() && document(position).Encrypted() && own.SharesMAC(document(position)) {
			return true
		}
	}
	return false
}
