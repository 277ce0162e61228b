package folder

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
)

const sharedMACReason = "sops encrypted it together with other documents of its file, which could then no longer be decrypted; " +
	"give each a file of its own, or make the change in Git"

// recipients returns the target's, or else those of the nearest .sops.yaml.
func (f *Folder) recipients(id object.ID, file string) (sops.Recipients, *model.Problem) {
	if recipients := f.config.Secrets.Recipients; len(recipients) > 0 {
		return recipients, nil
	}
	for dir := file; dir != "."; {
		dir = path.Dir(dir)
		name := path.Join(dir, sops.ConfigName)
		entry, exists, err := f.work.stat(name)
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
			content, err = f.work.Read(name)
		}
		if err == nil && len(content) > MaxFileSize {
			err = fmt.Errorf("the file is larger than %d MiB; shorten it", MaxFileSize>>20)
		} else if err == nil {
			recipients, err = sops.RecipientsFor(content, relative(dir, file))
		}
		if err != nil {
			return nil, &model.Problem{Object: id, File: name, Reason: err.Error(), Lacks: model.LacksKeys}
		}
		return recipients, nil
	}
	return nil, &model.Problem{Object: id, Lacks: model.LacksKeys, Reason: "there is nobody to encrypt it for, and it is never written in the clear; " +
		"set spec.encryption.age.recipients, or add a .sops.yaml with an age rule to the repository"}
}

// governs reports whether a file may name the recipients of the folder's Secrets.
func (f *Folder) governs(name string) bool {
	return f.config.Secrets != nil && path.Base(name) == sops.ConfigName && Overlap(path.Dir(name), f.config.Path)
}

// encrypt replaces the document at a place with a manifest and the change's values.
func (f *Folder) encrypt(c *change, at workspace.Place, manifest object.Fields) *model.Problem {
	keys, problem := *f.config.Secrets, (*model.Problem)(nil)
	if keys.Recipients, problem = f.recipients(c.id, at.File); problem != nil {
		return problem
	}
	content, err := f.work.Read(at.File)
	switch {
	case len(at.Path) > 0:
		err = errors.New("an item of a List cannot be encrypted; give it a file of its own")
	case f.work.sharesMAC(at):
		err = errors.New(sharedMACReason)
	case err == nil:
		content, err = keys.Replace(content, at.Document, withData(manifest, c.secret.data))
	}
	if err == nil && len(content) > MaxFileSize {
		err = fmt.Errorf("encrypted, it would be larger than %d MiB; split the Secret", MaxFileSize>>20)
	}
	if err != nil {
		line, reason := describe(err)
		return &model.Problem{Object: c.id, File: at.File, Line: cmp.Or(line, f.work.line(at)), Reason: reason}
	}
	f.work.write(at.File, content)
	return nil
}

// sopsDocuments returns the encrypted documents of a file, by position.
func (w *workspace0) sopsDocuments(name string) map[int]sops.Document {
	documents := map[int]sops.Document{}
	file, err := w.open(name)
	for i := 0; err == nil && i < file.Len(); i++ {
		if value, _ := file.Value(i); sops.Document(asMap(value)).Encrypted() {
			documents[i] = asMap(value)
		}
	}
	return documents
}

// hasEncrypted reports whether the build takes a SOPS document from a file.
func (v *view) hasEncrypted(file string) bool {
	return v.Inputs[file] == build.Resource && slices.ContainsFunc(v.Origins, func(s *build.Origin) bool {
		return s.Document.File == file && sops.Document(s.Fields).Encrypted()
	})
}

// sharesMAC reports whether the MAC of a document covers others too.
func (w *workspace0) sharesMAC(at workspace.Place) bool {
	documents := w.sopsDocuments(at.File)
	for position, other := range documents {
		if position != at.Document && documents[at.Document].SharesMAC(other) {
			return true
		}
	}
	return false
}

// guardRemoval refuses to take a Secret out from under a MAC that others depend on.
func (f *Folder) guardRemoval(c *change) {
	var at workspace.Place
	if o, isOverlay := c.found.store.(*overlay); !isOverlay {
		at = f.plain.documents(c.id)[0].place()
	} else if at = o.lookup(c.id)[0].Origin.Document; !o.owns(at.File) {
		return // a patch deletes it
	}
	if f.work.sharesMAC(at) {
		c.problem = c.found.blame(nil, sharedMACReason)
	}
}

func (d *document) place() workspace.Place {
	at := workspace.Place{File: d.file.path, Document: d.position}
	if d.item >= 0 {
		return at.At("items", d.item)
	}
	return at
}

// writeSecrets is a store's write for changes that conceal has been through.
func (f *Folder) writeSecrets(s store, changes []*change) {
	o, isOverlay := s.(*overlay)
	if !isOverlay {
		for _, c := range changes {
			c.problem = f.writeLooseSecret(c)
		}
		return
	}
	// Two builds serve them all, unless one fails without taking the blame.
	for changes = pendingOf(changes); len(changes) > 0; changes = pendingOf(changes) {
		fault := f.attemptSecrets(o, changes)
		switch half := len(changes) / 2; {
		case fault == nil:
			return
		case len(pendingOf(changes)) < len(changes):
		case half == 0:
			fault.Object, changes[0].problem = changes[0].id, fault
		default:
			f.writeSecrets(o, changes[:half])
			f.writeSecrets(o, changes[half:])
			return
		}
	}
}

func (f *Folder) writeLooseSecret(c *change) *model.Problem {
	p := f.plain
	if c.found != nil {
		d := p.documents(c.id)[0]
		if reason := p.shared(d); reason != "" {
			return p.problem(c.id, d, nil, reason)
		}
		problem := f.encrypt(c, d.place(), c.built.Fields)
		d.encrypted = d.encrypted || problem == nil
		return problem
	}
	name := f.config.place(c.live)
	if _, problem := f.recipients(c.id, name); problem != nil {
		return problem
	}
	if _, exists, _ := f.work.stat(name); exists { // create reports an error
		return &model.Problem{Object: c.id, File: name, Reason: "a Secret needs a file of its own, and this one is taken; move it, or change spec.placement"}
	}
	if problem := p.create(p.compose(c.live, c.document)); problem != nil {
		return problem
	}
	d := p.documents(c.id)[0]
	problem := f.encrypt(c, d.place(), c.document)
	if d.encrypted = true; problem != nil {
		p.index.drop(d.file.path)
		f.work.remove(d.file.path)
	}
	return problem
}

// attemptSecrets has the overlay write all but the values, as for any object,
// and then encrypts those into the documents. It leaves no trace unless all succeed.
func (f *Folder) attemptSecrets(o *overlay, changes []*change) (fault *model.Problem) {
	undo := o.checkpoint()
	defer func() {
		if fault != nil {
			undo()
			o.forgetUndonePaths()
		}
	}()
	bare := make([]*change, len(changes))
	for i, c := range changes {
		bare[i] = c.withStoredData()
	}
	o.write(bare)
	before, dependents := o.view, o.dependentViews()
	for i, c := range changes {
		if c.problem = bare[i].problem; c.problem == nil {
			c.problem = f.encryptSource(o, c)
		}
		fault = cmp.Or(fault, c.problem)
	}
	if fault != nil {
		return fault
	}
	result, err := o.build()
	if err != nil {
		problem := o.fault(err)
		return &problem
	}
	o.view = o.viewOf(result)
	b := &batch{o: o, changes: changes, before: before, faults: map[*change]model.Problem{}}
	b.checkDependents(dependents)
	for _, problem := range b.faults {
		return &problem
	}
	if !b.changedOnlyValues() {
		return &model.Problem{File: cmp.Or(o.view.Root().File, o.dir), Reason: "a patch or a replacement of the kustomization " +
			"sets or copies one of its values; make the change in Git"}
	}
	return nil
}

// withStoredData returns the change that leaves the ciphertexts as they are.
func (c *change) withStoredData() *change {
	bare := *c
	if c.found != nil {
		bare.built.Fields = maps.Clone(c.built.Fields)
		for _, key := range []string{"data", "stringData", "sops"} {
			if value, found := c.found.stored[key]; found {
				bare.built.Fields[key] = value
			}
		}
	}
	return &bare
}

func (f *Folder) encryptSource(o *overlay, c *change) *model.Problem {
	r := o.lookup(c.id)[0]
	switch source := r.Origin; {
	case source.Fields == nil || len(source.Generators) > 0:
		return o.problem(c.id, r, nil, "a secretGenerator has a part in it, and would hold its values in the clear; make the change in Git")
	case !o.owns(source.Document.File) || source.Repeated:
		return o.problem(c.id, r, nil, fmt.Sprintf("its document is shared with more than %s, and a patch cannot be encrypted; "+
			"move the document there, or make the change in Git", o.dir))
	default:
		return f.encrypt(c, source.Document, source.Fields)
	}
}

// changedOnlyValues reports whether each Secret of the batch is built with just
// the values of its document, and all else as before.
func (b *batch) changedOnlyValues() bool {
	secrets := map[*rendered]bool{}
	for _, c := range b.changes {
		found := b.o.lookup(c.id)
		if len(found) != 1 || !sops.Document(found[0].Fields).Hashed() {
			return false
		}
		secrets[found[0]] = true
	}
	return len(b.before.list) == len(b.o.view.list) && !slices.ContainsFunc(b.o.view.list, func(is *rendered) bool {
		was := b.before.byKey[is.key]
		if was == nil || !secrets[is] {
			return !alike(was, is)
		}
		doc, rest := sops.Document(is.fields), withData(was.fields, nil)
		return doc.HidesLess() || !object.Equal(dataOf(is.Fields), dataOf(is.Origin.Fields)) || !object.Equal(rest, withData(doc.Assume(rest), nil))
	})
}

// forgetUndonePaths takes the files that no longer exist out of the index.
func (o *overlay) forgetUndonePaths() {
	for name := range o.paths.files {
		if _, exists, err := o.work.stat(name); o.applied && !exists && err == nil {
			o.paths.drop(name)
		}
	}
}
