package folder

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/yamledit"
)

// fullFile is the size from which a file takes no new document. What is left
// up to MaxFileSize has room for the largest object.
const fullFile = MaxFileSize * 3 / 4

// newcomer is a new document that has its place.
type newcomer struct {
	id     object.ID
	file   string
	fields object.Fields
	// alone is the file with nothing else in it. It is nil if that is of no use.
	alone *yamledit.File
}

// compose does the costly part of adding a document. It changes nothing in the
// folder, so several calls may run at once.
func (p *plain) compose(o *object.Object, fields object.Fields) newcomer {
	n := newcomer{id: o.ID, file: p.config.place(o), fields: fields}
	if p.config.suppliesNamespace(o.ID.Namespace) {
		delete(asMap(fields["metadata"]), "namespace")
	}
	if p.index.files[n.file] == nil {
		if file := newFile(n.file); file.Append(fields) == nil { // create meets any error again
			n.alone = file
		}
	}
	return n
}

// create adds a document in a new file, or after the manifests that are there.
func (p *plain) create(n newcomer) *model.Problem {
	name := n.file
	if p.index.clashes(name) {
		name = distinguish(name)
	}
	if !p.config.Context.Reads(name, nil) {
		return &model.Problem{Object: n.id, File: name, Reason: p.config.unreadReason()}
	}
	parsed, problem := p.fileFor(n.id, name)
	switch {
	case problem != nil:
		return problem
	case parsed == nil && n.alone != nil:
		parsed = n.alone
	default:
		parsed = cmp.Or(parsed, newFile(name))
		if err := parsed.Append(n.fields); err != nil {
			line, reason := describe(err)
			return &model.Problem{Object: n.id, File: name, Line: line, Reason: reason}
		}
	}
	f := p.index.files[name]
	if f == nil {
		f = p.index.addFile(name)
	}
	p.index.addDocument(&document{file: f, position: parsed.Len() - 1, item: -1}, n.fields)
	p.work.save(name, parsed)
	return nil
}

// fileFor returns neither result if the file is free to be made.
func (p *plain) fileFor(id object.ID, name string) (*yamledit.File, *model.Problem) {
	refuse := func(file, reason string) (*yamledit.File, *model.Problem) {
		return nil, &model.Problem{Object: id, File: file, Reason: reason + "; move it, or change spec.placement"}
	}
	if damaged := p.index.damaged[name]; len(damaged) > 0 {
		return nil, damaged[0].problem(id, name)
	}
	entry, exists, err := p.work.stat(name)
	inTheWay := exists && entry.Kind != gitrepo.File
	if !exists && err == nil {
		entry, inTheWay, err = p.work.obstacle(path.Dir(name))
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
	parsed, err := p.work.open(name)
	if err != nil || p.use(name) != build.Unused || len(p.index.files[name].documents) == 0 && !isEmpty(parsed) {
		return refuse(name, "the new document belongs in a file that is not a manifest")
	}
	if parsed.Size() >= fullFile {
		return refuse(name, fmt.Sprintf("the new document belongs in a file that has %d MiB already", fullFile>>20))
	}
	if slices.ContainsFunc(p.index.files[name].documents, func(d *document) bool { return d.encrypted }) {
		return refuse(name, "the new document belongs in a file that sops could then no longer decrypt")
	}
	return parsed, nil
}

func isEmpty(file *yamledit.File) bool {
	for i := range file.Len() {
		if value, _ := file.Value(i); value != nil {
			return false
		}
	}
	return true
}

func newFile(name string) *yamledit.File {
	if path.Ext(name) == ".json" {
		return yamledit.NewJSON()
	}
	file, _ := yamledit.Parse(nil)
	return file
}

// keepFolder adds a placeholder to a folder that would otherwise vanish from
// Git, or from the archive that Flux builds from.
func (p *plain) keepFolder() {
	if p.config.Path == "." && (p.config.Applier.IsZero() || len(p.index.files) > 0) {
		return
	}
	for name := range p.index.files {
		base := path.Base(name)
		hidden := strings.Contains(strings.TrimPrefix(name, p.config.Path), "/.")
		if base == ".gitkeep" || base == ".keep" || build.IsKustomization(name) ||
			!hidden && (isManifestName(name) || path.Ext(name) == ".md" || strings.HasPrefix(base, "README")) {
			return
		}
	}
	name := path.Join(p.config.Path, ".gitkeep")
	p.index.addFile(name)
	p.work.write(name, []byte{})
}
