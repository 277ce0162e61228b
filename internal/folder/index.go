package folder

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/internal/yamledit"
)

// MaxFileSize is the size above which a file is neither parsed nor changed.
const MaxFileSize = workspace.MaxFileSize

// index knows where each object is written. It keeps no file's content.
type index struct {
	context *render.Context
	// files has every path in the folder, manifest or not.
	files map[string]*file
	// mixedCase counts the paths with capitals by their lower-case form.
	mixedCase map[string]int
	// documents are by the identity that they render as, without its namespace.
	documents map[object.ID][]*document
	templates map[*document]render.Template
	// damaged files have text that could not be read as manifests.
	damaged map[string][]damage
}

type file struct {
	path      string
	documents []*document
}

// document is where a manifest stands.
type document struct {
	// id is what the applier makes of the declared identity.
	id, declared object.ID
	file         *file
	// position counts the file's YAML documents. item counts within a List,
	// and is negative outside one.
	position, item int
	encrypted      bool
}

func newIndex(context *render.Context) *index {
	return &index{
		context: context,
		files:   map[string]*file{}, mixedCase: map[string]int{}, documents: map[object.ID][]*document{},
		templates: map[*document]render.Template{}, damaged: map[string][]damage{},
	}
}

func isManifestName(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return false
}

// add fails only if the file cannot be read. What is wrong inside it is kept as damage.
func (x *index) add(w *workspace0, entry gitrepo.Entry) error {
	f := x.addFile(entry.Path)
	if entry.Kind != gitrepo.File || !isManifestName(entry.Path) {
		return nil
	}
	content, err := w.Read(entry.Path)
	if err != nil {
		return fmt.Errorf("reading %s: %w", entry.Path, err)
	}
	if !x.context.Reads(entry.Path, content) {
		return nil
	}
	if len(content) > MaxFileSize {
		x.addDamage(f, string(content), 0, fmt.Sprintf("the file is larger than %d MiB; split it", MaxFileSize>>20))
		return nil
	}
	parsed, err := yamledit.Parse(content)
	if err != nil {
		line, reason := describe(err)
		x.addDamage(f, string(content), line, reason+"; save the file as UTF-8")
		return nil
	}
	for position := range parsed.Len() {
		x.addManifests(f, parsed, position)
	}
	return nil
}

func (x *index) addManifests(f *file, parsed *yamledit.File, position int) {
	value, err := parsed.Value(position)
	if err != nil {
		line, reason := describe(err)
		x.addDamage(f, parsed.Text(position), line, reason+"; correct the file")
		return
	}
	fields, _ := value.(object.Fields)
	if items, isList := listItems(fields); isList {
		for item, value := range items {
			if _, ok := object.Identify(asMap(value)); ok {
				x.addDocument(&document{file: f, position: position, item: item}, asMap(value))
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
	_, named := object.Identify(asMap(item))
	return !named && (asMap(item)["metadata"] != nil || asMap(item)["items"] != nil)
}

// isHalfManifest tells an incomplete manifest from other YAML. A chart's values
// may have metadata too, but name no type.
func isHalfManifest(doc object.Fields) bool {
	if asMap(doc["metadata"])["generateName"] != nil {
		return false // such as a hook of Argo CD: it is whole, but names no object
	}
	if doc["apiVersion"] != nil {
		return doc["metadata"] != nil || doc["name"] != nil
	}
	return doc["kind"] != nil && doc["metadata"] != nil
}

func listItems(doc object.Fields) ([]any, bool) {
	kind, _ := doc["kind"].(string)
	items, hasItems := doc["items"].([]any)
	return items, hasItems && strings.HasSuffix(kind, "List")
}

func describe(err error) (line int, reason string) {
	var located *yamledit.Error
	if errors.As(err, &located) {
		return located.Line, located.Reason
	}
	return 0, err.Error()
}

func (x *index) addFile(name string) *file {
	f := &file{path: name}
	x.files[name] = f
	if lower := strings.ToLower(name); lower != name {
		x.mixedCase[lower]++
	}
	return f
}

// clashes reports whether a new path differs from an existing one only by case.
func (x *index) clashes(name string) bool {
	lower := strings.ToLower(name)
	return x.files[name] == nil && (x.mixedCase[lower] > 0 || x.files[lower] != nil)
}

func (x *index) addDocument(d *document, fields object.Fields) {
	d.declared, _ = object.Identify(fields)
	d.encrypted = sops.Document(fields).Encrypted()
	if d.id = d.declared; x.context != nil {
		d.id.Namespace = cmp.Or(x.context.Namespace, d.id.Namespace)
		d.id = x.context.FinishID(d.id, fields)
	}
	d.file.documents = append(d.file.documents, d)
	if template, ok := render.TemplateOf(d.id); ok {
		x.templates[d] = template
	} else {
		x.documents[anywhere(d.id)] = append(x.documents[anywhere(d.id)], d)
	}
}

// drop forgets a file, and returns the objects that were in it.
func (x *index) drop(name string) []object.ID {
	f := x.files[name]
	if f == nil {
		return nil
	}
	var ids []object.ID
	for _, d := range f.documents {
		x.unlist(d)
		ids = append(ids, d.id)
	}
	delete(x.files, name)
	delete(x.damaged, name)
	if lower := strings.ToLower(name); lower != name {
		if x.mixedCase[lower]--; x.mixedCase[lower] == 0 {
			delete(x.mixedCase, lower)
		}
	}
	return ids
}

func (x *index) unlist(d *document) {
	delete(x.templates, d)
	key := anywhere(d.id)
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
	d.file.documents = slices.DeleteFunc(d.file.documents, func(other *document) bool { return other == d })
	for _, other := range d.file.documents {
		switch {
		case whole && other.position > d.position:
			other.position--
		case other.position == d.position && other.item > d.item:
			other.item--
		}
	}
}
