package plain

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/internal/yamledit"
)

// fullFile is the size from which a file takes no new document. What is left
// up to the limit has room for the largest object.
const fullFile = workspace.MaxFileSize * 3 / 4

// newcomer is a new document that has its place.
type newcomer struct {
	source.Change
	file string
	// alone is the file with nothing else in it. It is nil if that is of no use.
	alone *yamledit.File
}

// compose does the costly part of adding a document. It changes nothing in the
// folder, so several calls may run at once.
func (p *Manifests) compose(c source.Change) newcomer {
	n := newcomer{Change: c, file: p.target.PlaceLoose(c.Live)}
	if p.target.SuppliesNamespace(c.ID.Namespace) {
		delete(object.AsMap(c.Want.Fields["metadata"]), "namespace")
	}
	if p.index.files[n.file] == nil {
		if file := source.NewFile(n.file); file.Append(c.Want.Fields) == nil { // create meets any error again
			n.alone = file
		}
	}
	return n
}

// create adds a document in a new file, or after the manifests that are there.
func (p *Manifests) create(n newcomer) *model.Problem {
	name := n.file
	if p.target.Work.Clashes(name) {
		name = source.Distinguish(name)
	}
	if !p.target.Context.Reads(name, nil) {
		return &model.Problem{Object: n.ID, File: name, Reason: p.target.UnreadReason()}
	}
	parsed, problem := p.fileFor(n, name)
	switch {
	case problem != nil:
		return problem
	case parsed == nil && n.alone != nil:
		parsed = n.alone
	default:
		parsed = cmp.Or(parsed, source.NewFile(name))
		if err := parsed.Append(n.Want.Fields); err != nil {
			return source.Problem(n.ID, name, err)
		}
	}
	d := &document{file: name, position: parsed.Len() - 1, item: -1}
	if n.Cipher == nil {
		p.target.Work.Save(name, parsed)
	} else if content, problem := n.Cipher.Encrypt(d.place(), parsed.Bytes(), n.Want.Fields); problem == nil {
		p.target.Work.Write(name, content)
	} else {
		return problem
	}
	p.index.addDocument(d, n.Want.Fields)
	d.encrypted = d.encrypted || n.Cipher != nil
	return nil
}

// fileFor returns neither result if the file is free to be made.
func (p *Manifests) fileFor(n newcomer, name string) (*yamledit.File, *model.Problem) {
	refuse := func(file, reason string) (*yamledit.File, *model.Problem) {
		return nil, &model.Problem{Object: n.ID, File: file, Reason: reason + "; move it, or change spec.placement"}
	}
	if !p.around.IsLoose(name) {
		return refuse(name, "the new document belongs in the folder of a Helm chart")
	}
	if damaged := p.index.damaged[name]; len(damaged) > 0 {
		return nil, damaged[0].problem(n.ID, name)
	}
	entry, exists, err := workspace.Lookup(p.target.Work, name)
	inTheWay := exists && entry.Kind != gitrepo.File
	if !exists && err == nil {
		entry, inTheWay, err = p.target.Work.Obstacle(path.Dir(name))
	}
	if err = cmp.Or(err, gitrepo.CheckPath(name)); err != nil {
		return refuse(name, err.Error())
	}
	if inTheWay {
		return refuse(entry.Path, fmt.Sprintf("a %s is in the way of the new document", entry.Kind))
	}
	if !exists {
		return nil, nil
	}
	if n.Cipher != nil {
		return refuse(name, "a Secret needs a file of its own, and this one is taken")
	}
	parsed, err := p.target.Work.Open(name)
	if err != nil || p.around.Use(name) != build.Unused || len(p.index.files[name]) == 0 && !source.IsEmpty(parsed) {
		return refuse(name, "the new document belongs in a file that is not a manifest")
	}
	if parsed.Size() >= fullFile {
		return refuse(name, fmt.Sprintf("the new document belongs in a file that has %d MiB already", fullFile>>20))
	}
	if slices.ContainsFunc(p.index.files[name], func(d *document) bool { return d.encrypted }) {
		return refuse(name, "the new document belongs in a file that sops could then no longer decrypt")
	}
	return parsed, nil
}
