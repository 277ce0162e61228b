package kustomize

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/internal/yamledit"
)

// draft gathers changes to the values in an overlay's files, and then edits
// each file once. Until then every place stays where the last build saw it.
type draft struct {
	o      *Overlay
	sheets map[sheetKey]*sheet
	// texts are files that are not YAML. A nil one is removed.
	texts map[string][]byte
	// patches are those that the draft adds.
	patches map[patchKey]*build.Patch
	// names are the identities that a new document cannot have.
	names map[object.ID]bool
	// tidying runs when all changes are in.
	tidying []func()
	problem *model.Problem
}

// sheet is YAML text: a file, or a patch within a string.
type sheet struct {
	// at has a path only for text within a string.
	at     workspace.Place
	file   *yamledit.File
	values map[int]any
	added  int
}

type sheetKey struct{ file, within string }

func (o *Overlay) draft() *draft {
	return &draft{o: o, sheets: map[sheetKey]*sheet{}, texts: map[string][]byte{}, patches: map[patchKey]*build.Patch{}}
}

func (d *draft) isBlank() bool { return len(d.sheets) == 0 && len(d.texts) == 0 }

// check notes the first file that could not be read or edited.
func (d *draft) check(file string, err error) {
	if err != nil && d.problem == nil {
		d.problem = source.Problem(object.ID{}, file, err)
	}
}

// text returns nothing for a file that does not exist.
func (d *draft) text(name string) []byte {
	content, drafted := d.texts[name]
	if !drafted {
		_, exists, err := workspace.Lookup(d.o.target.Work, name)
		if exists {
			content, err = d.o.target.Work.Read(name)
		}
		d.check(name, err)
	}
	return content
}

func (d *draft) sheet(at workspace.Place) *sheet {
	key := sheetKey{file: at.File}
	if at.Path != nil {
		key.within = fmt.Sprint(at.Document, at.Path)
	}
	if d.sheets[key] != nil {
		return d.sheets[key]
	}
	var content []byte
	if at.Path == nil {
		content = d.text(at.File)
	} else if text, _ := d.get(at).(string); text != "" {
		content = []byte(text)
	}
	s := &sheet{at: at, file: source.NewFile(at.File), values: map[int]any{}}
	if content != nil || at.Path != nil {
		if parsed, err := yamledit.Parse(content); err == nil {
			s.file = parsed
		} else {
			d.check(at.File, err)
		}
	}
	d.sheets[key] = s
	return s
}

func (d *draft) value(s *sheet, position int) any {
	if s.file.Len()+s.added == 0 {
		s.add(nil)
	}
	if _, loaded := s.values[position]; !loaded {
		var err error
		s.values[position], err = s.file.Value(position)
		d.check(s.at.File, err)
	}
	return s.values[position]
}

func (s *sheet) add(value any) (position int) {
	position = s.file.Len() + s.added
	s.values[position] = value
	s.added++
	return position
}

func (d *draft) get(at workspace.Place) (value any) {
	d.update(at, func(old any) any { value = old; return old })
	return value
}

// update replaces a value. A nil that stays nil is not created.
func (d *draft) update(at workspace.Place, change func(old any) any) {
	s := d.sheet(workspace.Place{File: at.File})
	s.values[at.Document] = patch.Updated(d.value(s, at.Document), at.Path, change)
}

func (d *draft) set(at workspace.Place, value any) { d.update(at, func(any) any { return value }) }

func (d *draft) drop(at workspace.Place) { d.set(at, patch.Dropped{}) }

// push appends to a list, and returns the place of the new item.
func (d *draft) push(list workspace.Place, item any) (at workspace.Place) {
	d.update(list, func(old any) any {
		at = list.At(len(object.AsList(old)))
		return append(object.AsList(old), item)
	})
	return at
}

func (d *draft) updatePatch(p *build.Patch, change func(old any) any) {
	s := d.sheet(p.Text)
	if old := d.value(s, p.Position); old != (patch.Dropped{}) {
		s.values[p.Position] = change(old)
	}
}

func (d *draft) dropPatch(p *build.Patch) { d.sheet(p.Text).values[p.Position] = patch.Dropped{} }

// flush plans the changes in the workspace. Text that is left empty goes, with
// whatever lists it, so inner text comes first and kustomizations come last.
func (d *draft) flush() *model.Problem {
	for _, tidy := range d.tidying {
		tidy()
	}
	rank := func(key sheetKey) int {
		switch {
		case key.within != "":
			return 0
		case !build.IsKustomization(key.file):
			return 1
		}
		return 2
	}
	for stage := range 3 {
		keys := slices.SortedFunc(maps.Keys(d.sheets), func(a, b sheetKey) int { return cmp.Compare(a.file, b.file) })
		for _, key := range keys {
			if rank(key) == stage && d.problem == nil {
				d.save(d.sheets[key])
			}
		}
	}
	for name, content := range d.texts {
		switch {
		case !d.o.owns(name):
			d.check(name, fmt.Errorf("it is shared with other folders than %s", d.o.Dir))
		case bytes.Contains(content, []byte(render.Veiled)):
			d.check(name, errors.New("the patch would have to repeat a value that is random or comes from a Secret; make the change in Git"))
		case content == nil:
			d.o.target.Work.Remove(name)
		default:
			d.o.target.Work.Write(name, content)
		}
	}
	return d.problem
}

func (d *draft) save(s *sheet) {
	existing, removes := s.file.Len(), false
	for _, position := range slices.Backward(slices.Sorted(maps.Keys(s.values))) {
		value := swept(s.values[position])
		if s.at.Path == nil && build.IsKustomization(s.at.File) {
			value = buildable(object.AsMap(value))
		}
		if s.values[position] = value; position < existing && value == (patch.Dropped{}) {
			removes = true
			d.check(s.at.File, s.file.Remove(position))
		} else if position < existing {
			d.check(s.at.File, s.file.Update(position, value))
		}
	}
	for position := existing; position < existing+s.added; position++ {
		if s.values[position] != (patch.Dropped{}) {
			d.check(s.at.File, s.file.Append(s.values[position]))
		}
	}
	// Documents that are commented out keep a file of manifests, which builds all the same.
	switch spent := removes && source.IsEmpty(s.file) && (d.o.view.Inputs[s.at.File] != build.Resource || source.IsSpent(s.file)); {
	case s.at.Path == nil && spent:
		d.texts[s.at.File] = nil
		d.unlist(s.at.File)
	case s.at.Path == nil:
		d.texts[s.at.File] = append([]byte{}, s.file.Bytes()...)
	case !spent:
		d.set(s.at, inlineText(s.file))
	case s.at.Path[len(s.at.Path)-1] == "patch":
		d.drop(workspace.Place{File: s.at.File, Document: s.at.Document, Path: s.at.Path[:len(s.at.Path)-1]})
	default:
		d.drop(s.at)
	}
}

// inlineText marks the end of a patch whose last value would lose a newline,
// since kustomize trims the text.
func inlineText(file *yamledit.File) string {
	text, last := string(file.Bytes()), file.Text(file.Len()-1)
	whole, _ := yaml.YAMLToJSON([]byte(last)) // yamledit has just read it
	if trimmed, _ := yaml.YAMLToJSON([]byte(strings.TrimRight(last, " \r\n"))); !bytes.Equal(whole, trimmed) {
		return text + "...\n"
	}
	return text
}

// swept returns a value without its dropped parts. A collection that loses all
// it had is dropped too, and so is a List that loses its items.
func swept(value any) any {
	switch v := value.(type) {
	case []any:
		out := make([]any, 0, len(v))
		for _, item := range v {
			if item = swept(item); item != (patch.Dropped{}) {
				out = append(out, item)
			}
		}
		if len(out) > 0 || len(v) == 0 {
			return out
		}
		return patch.Dropped{}
	case object.Fields:
		_, isList := source.ListItems(v)
		had := len(v)
		for key, item := range v {
			if v[key] = swept(item); v[key] != (patch.Dropped{}) {
				continue
			}
			if delete(v, key); key == "resources" {
				v[key] = []any{}
			}
		}
		if len(v) == 0 && had > 0 || isList && v["items"] == nil {
			return patch.Dropped{}
		}
	}
	return value
}

// buildable fills a kustomization that kustomize would reject as empty.
func buildable(k object.Fields) object.Fields {
	for key := range k {
		if key != "apiVersion" && key != "kind" {
			return k
		}
	}
	k["resources"] = []any{}
	return k
}

// unlist takes a removed file out of the kustomizations that name it.
func (d *draft) unlist(file string) {
	for _, l := range d.o.view.Layers {
		if !d.o.owns(l.File) {
			continue
		}
		for _, key := range []string{"resources", "bases", "patches", "patchesStrategicMerge", "patchesJson6902", "transformers"} {
			for i, entry := range object.AsList(d.get(l.At(key))) {
				if fields, isMap := entry.(object.Fields); isMap {
					entry = fields["path"]
				}
				if ref, isText := entry.(string); isText && path.Join(l.Dir, ref) == file {
					d.drop(l.At(key, i))
				}
			}
		}
	}
}
