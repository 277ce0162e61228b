package kustomize

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// imagesEntry is the setter of an image, if the entry sets the part that changes.
func (e *fieldEdit) imagesEntry(l *build.Layer) []setter {
	oldText, _ := e.Old.(string)
	newText, _ := e.New.(string)
	if _, key := e.Path.LastKeys(); key != "image" || oldText == "" || newText == "" {
		return nil
	}
	was, is := render.ParseImage(oldText), render.ParseImage(newText)
	// Later layers may rename it. What they leave alone is this layer's to say.
	later := e.in.Origin.Layers[slices.Index(e.in.Origin.Layers, l)+1:]
	uses, declared := e.o.view.usesOfImage(was.NewName), e.o.view.asDeclared(later)
	was.NewName, is.NewName = declared(was.NewName, "", "image"), declared(is.NewName, "", "image")
	for i, entry := range slices.Backward(l.Spec.Images) {
		pinned := entry.NewTag != "" || entry.Digest != "" || entry.TagSuffix != ""
		if cmp.Or(entry.NewName, entry.Name) != was.NewName || !pinned && (entry.NewName == "" || is.NewName == was.NewName) {
			continue
		}
		c := candidate{file: l.ImagesAt.File, what: "images entry", broad: uses > 1 || !e.o.view.isWhole(), apply: func(d *draft) {
			at := l.ImagesAt.At(i)
			if listed := len(object.AsList(d.get(l.ImagesAt))); i >= listed {
				at = l.At("imageTags", i-listed)
			}
			d.update(at, func(old any) any { return withImage(old, was, is, pinned) })
		}}
		s := setter{file: c.file, change: only(c)}
		if is.NewName == was.NewName && entry.TagSuffix == "" {
			s.overrides = l
		}
		return []setter{s}
	}
	return nil
}

// withImage changes an entry, which an applier's settings may have as text, in the form that it has.
func withImage(written any, was, is types.Image, pinned bool) any {
	if text, isText := written.(string); isText {
		entry := render.ParseOverride(text)
		changed := retagged(entry, was, is, pinned)
		// Without a name, the text would also drop the one that the kustomization gives.
		if is.NewName == was.NewName {
			changed.NewName = entry.NewName
		}
		return render.FormatOverride(changed)
	}
	fields := object.AsMap(written)
	text := func(key string) string { value, _ := fields[key].(string); return value }
	entry := retagged(types.Image{
		Name: text("name"), NewName: text("newName"), NewTag: text("newTag"), Digest: text("digest"), TagSuffix: text("tagSuffix"),
	}, was, is, pinned)
	for key, value := range map[string]string{"newName": entry.NewName, "newTag": entry.NewTag, "digest": entry.Digest, "tagSuffix": entry.TagSuffix} {
		if fields[key] = value; value == "" {
			delete(fields, key)
		}
	}
	return fields
}

func retagged(entry, was, is types.Image, pinned bool) types.Image {
	if is.NewName != was.NewName {
		if entry.NewName = is.NewName; is.NewName == entry.Name {
			entry.NewName = ""
		}
	}
	if was.NewName = is.NewName; was == is && (!pinned || entry.TagSuffix != "") {
		return entry
	}
	// Tools that update images look for a digest where they found it.
	if strings.Contains(entry.NewTag, "@") && is.NewTag != "" && is.Digest != "" {
		is.NewTag, is.Digest = is.NewTag+"@"+is.Digest, ""
	}
	entry.NewTag, entry.Digest, entry.TagSuffix = is.NewTag, is.Digest, ""
	return entry
}
