package folder

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/yamledit"
)

// plain is a folder that renders as itself: each manifest is one object.
type plain struct {
	work   *workspace
	config *Config
	index  *index
}

func newPlain(work *workspace, config *Config) *plain {
	return &plain{work: work, config: config, index: newIndex()}
}

// locate returns neither a document nor a problem for an object that is not in the folder.
func (p *plain) locate(id object.ID) (*document, *mirror.Problem) {
	found := p.index.documents[id]
	if id.Namespace != "" && id.Namespace == p.config.Namespace {
		unplaced := id
		unplaced.Namespace = ""
		found = slices.Concat(found, p.index.documents[unplaced])
	}
	switch len(found) {
	case 0:
		return nil, p.index.suspect(id)
	case 1:
		return found[0], nil
	}
	found = slices.SortedFunc(slices.Values(found), compareDocuments)
	return nil, p.problem(id, found[1], nil, fmt.Sprintf("it is also defined in %s; remove one of the two", found[0].file.path))
}

func compareDocuments(a, b *document) int {
	return cmp.Or(cmp.Compare(a.file.path, b.file.path), cmp.Compare(a.position, b.position), cmp.Compare(a.item, b.item))
}

// templated returns the problem with an object whose document has a token in its identity.
func (p *plain) templated(id object.ID) *mirror.Problem {
	var first *document
	for d, template := range p.index.templates {
		if template.MayYield(id) && (first == nil || compareDocuments(d, first) < 0) {
			first = d
		}
	}
	if first == nil {
		return nil
	}
	template := p.index.templates[first]
	return p.problem(id, first, nil, tokenReason(template.Field, template.Token))
}

// objects returns those of a type in a namespace that have a document.
func (p *plain) objects(group, kind, namespace string) []object.ID {
	var ids []object.ID
	for id := range p.index.documents {
		if id.Namespace == "" && namespace != "" {
			id.Namespace = p.config.Namespace
		}
		if id.Group == group && id.Kind == kind && id.Namespace == namespace {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, object.ID.Compare)
	return slices.Compact(ids)
}

// problem points at a field of a document, given as keys and indexes.
func (p *plain) problem(id object.ID, d *document, field []any, reason string) *mirror.Problem {
	problem := &mirror.Problem{Object: id, File: d.file.path, Reason: reason}
	if d.item >= 0 {
		field = append([]any{"items", d.item}, field...)
	}
	steps := make([]yamledit.Step, len(field))
	for i, step := range field {
		if key, isKey := step.(string); isKey {
			steps[i] = yamledit.Key(key)
		} else {
			steps[i] = yamledit.Index(step.(int))
		}
	}
	if file, err := p.work.open(d.file.path); err == nil {
		problem.Line = file.Line(d.position, steps...)
	}
	return problem
}

// opened is a document with its file parsed.
type opened struct {
	*document
	parsed *yamledit.File
	// whole is the YAML document, and fields the manifest. They differ in a List.
	whole, fields object.Fields
}

func (p *plain) open(d *document) (opened, error) {
	parsed, err := p.work.open(d.file.path)
	if err != nil {
		return opened{}, err
	}
	value, err := parsed.Value(d.position)
	if err != nil {
		return opened{}, err
	}
	o := opened{document: d, parsed: parsed}
	o.whole, _ = value.(object.Fields)
	o.fields = o.whole
	if items, _ := listItems(o.whole); d.item >= 0 && d.item < len(items) {
		o.fields, _ = items[d.item].(object.Fields)
	}
	if id, _ := object.Identify(o.fields); id != d.id {
		return opened{}, fmt.Errorf("%s is not where the index has it", d.id)
	}
	return o, nil
}

func (p *plain) update(o opened, want object.Fields) error {
	if items, _ := listItems(o.whole); o.item >= 0 {
		items[o.item], want = want, o.whole
	}
	if err := o.parsed.Update(o.position, want); err != nil {
		return err
	}
	p.work.save(o.file.path, o.parsed)
	return nil
}

func (p *plain) remove(o opened) error {
	items, _ := listItems(o.whole)
	whole := o.item < 0 || len(items) == 1
	var err error
	if whole {
		err = o.parsed.Remove(o.position)
	} else {
		o.whole["items"] = slices.Delete(items, o.item, o.item+1)
		err = o.parsed.Update(o.position, o.whole)
	}
	if err != nil {
		return err
	}
	p.index.dropDocument(o.document, whole)
	if len(o.file.documents) == 0 && isSpent(o.parsed) {
		p.index.drop(o.file.path)
		p.work.remove(o.file.path)
	} else {
		p.work.save(o.file.path, o.parsed)
	}
	return nil
}

// isSpent reports whether a file has nothing left but a header.
func isSpent(file *yamledit.File) bool {
	for i := range file.Len() {
		if value, err := file.Value(i); value != nil || err != nil || i > 0 && strings.Contains(file.Text(i), "#") {
			return false
		}
	}
	return true
}

// create adds a document where the placement says: in a new file, or after the
// manifests that are there.
func (p *plain) create(o *object.Object, fields object.Fields) *mirror.Problem {
	name := path.Join(p.config.Path, p.config.Placement.path(o))
	if p.index.clashes(name) {
		name = distinguish(name)
	}
	parsed, problem := p.fileFor(o.ID, name)
	if problem != nil {
		return problem
	}
	if err := parsed.Append(fields); err != nil {
		line, reason := describe(err)
		return &mirror.Problem{Object: o.ID, File: name, Line: line, Reason: reason}
	}
	f := p.index.files[name]
	if f == nil {
		f = p.index.addFile(name)
	}
	id, _ := object.Identify(fields)
	p.index.addDocument(&document{id: id, file: f, position: parsed.Len() - 1, item: -1})
	p.work.save(name, parsed)
	return nil
}

func (p *plain) fileFor(id object.ID, name string) (*yamledit.File, *mirror.Problem) {
	refuse := func(file, reason string) (*yamledit.File, *mirror.Problem) {
		return nil, &mirror.Problem{Object: id, File: file, Reason: reason + "; move it, or change spec.placement"}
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
		return newFile(name), nil
	}
	parsed, err := p.work.open(name)
	if err != nil || len(p.index.files[name].documents) == 0 && !isEmpty(parsed) {
		return refuse(name, "the new document belongs in a file that is not a manifest")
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
	if p.config.Path == "." {
		return
	}
	for name := range p.index.files {
		base := path.Base(name)
		hidden := strings.Contains(strings.TrimPrefix(name, p.config.Path), "/.")
		if base == ".gitkeep" || base == ".keep" ||
			!hidden && (isManifestName(name) || path.Ext(name) == ".md" || strings.HasPrefix(base, "README")) {
			return
		}
	}
	name := path.Join(p.config.Path, ".gitkeep")
	p.index.addFile(name)
	p.work.write(name, []byte{})
}
