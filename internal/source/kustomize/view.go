package kustomize

import (
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// anyHash stands for the hash in a generated name. No real one has a zero.
const anyHash = "-0000000000"

// view is a build with the hashes of generated names masked. An object and the
// references to it thus stay the same from one generation to the next.
type view struct {
	*build.Result
	// resting is set if it has only the inputs, and the identities of the own objects.
	resting bool
	// list has every object, and own those that the overlay mirrors.
	list, own []*rendered
	byKey     map[object.ID]*rendered
	objects   prove.Objects
	// byName has the own ones by the [source.Key] of their finished identity.
	byName map[object.ID][]*rendered
	// stems are the generated names without their hashes. lookalikes are the
	// names that seem to have a hash, and were written so.
	stems, lookalikes map[string]bool
	// declared has the name in the files for each name that the build changes.
	declared map[string]string
	// images counts the uses of each image name.
	images    map[string]int
	templates []template
}

// rendered is an object of a view. Its key and fields have hashes masked.
type rendered struct {
	*build.Object
	key object.ID
	// id is what the applier makes of the built identity.
	id     object.ID
	fields object.Fields
}

type template struct {
	render.Template
	of *rendered
}

func newView(result *build.Result, context *render.Context, claims func(*build.Origin) bool) *view {
	v := &view{
		Result: result, objects: make(prove.Objects, len(result.Objects)), byKey: map[object.ID]*rendered{}, byName: map[object.ID][]*rendered{},
		stems: map[string]bool{}, lookalikes: map[string]bool{}, declared: map[string]string{},
	}
	for _, o := range result.Objects {
		if stem, found := build.CutHash(o.ID.Name); o.Hashed {
			finished, _ := build.CutHash(context.FinishID(o.ID, o.Fields).Name)
			v.stems[stem], v.stems[finished] = true, true
		} else if found {
			v.lookalikes[o.ID.Name] = true
		}
	}
	for _, o := range result.Objects {
		r := &rendered{Object: o, key: o.ID, id: context.FinishID(o.ID, o.Fields), fields: v.mask(o.Fields)}
		r.key.Name = v.maskName(o.ID.Name)
		v.list, v.byKey[r.key], v.objects[r.key] = append(v.list, r), r, r.fields
		if r.key.Name != o.Origin.ID.Name {
			v.declared[r.key.Name] = o.Origin.ID.Name
		}
		if claims(o.Origin) {
			v.addOwn(r)
		}
	}
	return v
}

func (v *view) addOwn(r *rendered) {
	v.own = append(v.own, r)
	named := r.id
	named.Name = v.maskName(named.Name)
	if t, found := render.TemplateOf(named); found {
		v.templates = append(v.templates, template{t, r})
	} else {
		v.byName[source.Key(named)] = append(v.byName[source.Key(named)], r)
	}
}

func (v *view) maskName(name string) string {
	if stem, found := build.CutHash(name); found && v.stems[stem] && !v.lookalikes[name] {
		return stem + anyHash
	}
	return name
}

// mask may return fields itself.
func (v *view) mask(fields object.Fields) object.Fields {
	if len(v.stems) == 0 {
		return fields
	}
	return object.Respell(fields, "", "", func(text, _, _ string) string { return v.maskName(text) }).(object.Fields)
}

// hashedNames adds the generated names that some fields use, by their masked form.
func (v *view) hashedNames(fields object.Fields, names map[string]string) {
	object.Each(fields, func(_ string, value any) {
		if text, isText := value.(string); isText && v.maskName(text) != text {
			names[v.maskName(text)] = text
		}
	})
}

// isReferenced reports whether another object names r.
func (v *view) isReferenced(r *rendered) bool {
	return slices.ContainsFunc(v.list, func(other *rendered) bool {
		return other != r && object.Any(other.fields, "", func(_ string, value any) bool { return value == r.key.Name })
	})
}

func (v *view) usesOfImage(name string) int {
	if v.images == nil {
		v.images = map[string]int{}
		for _, r := range v.list {
			object.Each(r.fields, func(key string, value any) {
				if text, isText := value.(string); isText && key == "image" {
					v.images[render.ParseImage(text).NewName]++
				}
			})
		}
	}
	return v.images[name]
}

// asDeclared undoes what the build does to references and image names.
func (v *view) asDeclared(layers []*build.Layer) object.Spelling {
	return func(text, parent, key string) string {
		if name, renamed := v.declared[text]; renamed && (build.IsReference(parent, key) || strings.HasSuffix(text, anyHash)) {
			return name
		}
		if key != "image" {
			return text
		}
		image := render.ParseImage(text)
		for _, l := range slices.Backward(layers) {
			for _, entry := range slices.Backward(l.Spec.Images) {
				if entry.NewName == image.NewName {
					image.NewName = entry.Name
				}
			}
		}
		return render.FormatImage(image)
	}
}

// hasEncrypted reports whether the build takes a SOPS document from a file.
func (v *view) hasEncrypted(file string) bool {
	return v.Inputs[file] == build.Resource && slices.ContainsFunc(v.Origins, func(s *build.Origin) bool {
		return s.Document.File == file && sops.Document(s.Fields).Encrypted()
	})
}
