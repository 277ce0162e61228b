package plain

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/internal/yamledit"
)

// index knows where each object is written. It keeps no file's content.
type index struct {
	context *render.Context
	// files has those with documents.
	files map[string][]*document
	// documents are by the [source.Key] of the identity that they render as.
	documents map[object.ID][]*document
	templates map[*document]render.Template
	// damaged files have text that could not be read as manifests.
	damaged map[string][]damage
	// programs are files of Jsonnet, which may yield any object.
	programs map[string]bool
}

// document is where a manifest stands.
type document struct {
	// id is what the applier makes of the declared identity.
	id, declared object.ID
	file         string
	// position counts the file's YAML documents. item counts within a List,
	// and is negative outside one.
	position, item int
	encrypted      bool
}

func (d *document) place() workspace.Place {
	at := workspace.Place{File: d.file, Document: d.position}
	if d.item >= 0 {
		return at.At("items", d.item)
	}
	return at
}

func compareDocuments(a, b *document) int {
	return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.position, b.position), cmp.Compare(a.item, b.item))
}

func newIndex(context *render.Context) *index {
	return &index{
		context: context, files: map[string][]*document{}, documents: map[object.ID][]*document{},
		templates: map[*document]render.Template{}, damaged: map[string][]damage{}, programs: map[string]bool{},
	}
}

// add fails only if the file cannot be read. What is wrong inside it is kept as damage.
func (x *index) add(files workspace.Files, entry gitrepo.Entry) error {
	name, isProgram := entry.Path, path.Ext(entry.Path) == ".jsonnet"
	named := source.IsManifestName(name) || isProgram || x.context != nil && x.context.Reads(name, nil)
	if entry.Kind != gitrepo.File || !named {
		return nil
	}
	content, err := files.Read(name)
	switch {
	case err != nil:
		return fmt.Errorf("reading %s: %w", name, err)
	case !x.context.Reads(name, content):
	case isProgram:
		x.programs[name] = true
	case len(content) > workspace.MaxFileSize:
		x.addDamage(name, string(content), 0, fmt.Sprintf("the file is larger than %d MiB; split it", workspace.MaxFileSize>>20))
	default:
		x.addFile(name, content)
	}
	return nil
}

func (x *index) addFile(name string, content []byte) {
	parsed, err := yamledit.Parse(content)
	if err != nil {
		x.addDamage(name, string(content), yamledit.Locate(err).Line, yamledit.Locate(err).Reason)
		return
	}
	for position := range parsed.Len() {
		x.addManifests(name, parsed, position)
	}
}

func (x *index) addManifests(f string, parsed *yamledit.File, position int) {
	value, err := parsed.Value(position)
	if err != nil {
		x.addDamage(f, parsed.Text(position), yamledit.Locate(err).Line, yamledit.Locate(err).Reason+"; correct the file")
		return
	}
	fields, _ := value.(object.Fields)
	if items, isList := source.ListItems(fields); isList {
		for item, value := range items {
			if _, ok := object.Identify(object.AsMap(value)); ok {
				x.addDocument(&document{file: f, position: position, item: item}, object.AsMap(value))
			}
		}
		// kubectl takes the kind of an item from that of its list, and opens a list within a list.
		if slices.ContainsFunc(items, isHiddenItem) {
			x.addDamage(f, parsed.Text(position), parsed.Line(position),
				"each item of the list needs apiVersion, kind and metadata.name; complete them, or make each a document")
		}
	} else if _, ok := object.Identify(fields); ok {
		x.addDocument(&document{file: f, position: position, item: -1}, fields)
	} else if isHalfManifest(fields) {
		x.addDamage(f, parsed.Text(position), parsed.Line(position),
			"the document needs apiVersion, kind and metadata.name; complete it")
	}
}

func isHiddenItem(item any) bool {
	_, named := object.Identify(object.AsMap(item))
	return !named && (object.AsMap(item)["metadata"] != nil || object.AsMap(item)["items"] != nil)
}

// isHalfManifest tells an incomplete manifest from other YAML. A chart's values
// may have metadata too, but name no type.
func isHalfManifest(doc object.Fields) bool {
	if object.AsMap(doc["metadata"])["generateName"] != nil {
		return false // such as a hook of Argo CD: it is whole, but names no object
	}
	if doc["apiVersion"] != nil {
		return doc["metadata"] != nil || doc["name"] != nil
	}
	return doc["kind"] != nil && doc["metadata"] != nil
}

func (x *index) addDocument(d *document, fields object.Fields) {
	d.declared, _ = object.Identify(fields)
	d.encrypted = sops.Document(fields).Encrypted()
	if d.id = d.declared; x.context != nil {
		d.id.Namespace = cmp.Or(x.context.Namespace, d.id.Namespace)
		d.id = x.context.FinishID(d.id, fields)
	}
	x.files[d.file] = append(x.files[d.file], d)
	if template, ok := render.TemplateOf(d.id); ok {
		x.templates[d] = template
	} else {
		x.documents[source.Key(d.id)] = append(x.documents[source.Key(d.id)], d)
	}
}

// drop forgets a file, and returns the objects that were in it.
func (x *index) drop(name string) (ids []object.ID) {
	for _, d := range x.files[name] {
		x.unlist(d)
		ids = append(ids, d.id)
	}
	delete(x.files, name)
	delete(x.damaged, name)
	delete(x.programs, name)
	return ids
}

func (x *index) unlist(d *document) {
	delete(x.templates, d)
	key := source.Key(d.id)
	if rest := slices.DeleteFunc(x.documents[key], func(other *document) bool { return other == d }); len(rest) > 0 {
		x.documents[key] = rest
	} else {
		delete(x.documents, key)
	}
}

// dropDocument forgets a manifest and renumbers those after it. Whole says
// that its YAML document went too, which for the item of a List it need not.
func (x *index) dropDocument(d *document, whole bool) {
	x.unlist(d)
	x.files[d.file] = slices.DeleteFunc(x.files[d.file], func(other *document) bool { return other == d })
	for _, other := range x.files[d.file] {
		switch {
		case whole && other.position > d.position:
			other.position--
		case other.position == d.position && other.item > d.item:
			other.item--
		}
	}
}
