package folder

import (
	"cmp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
)

// only makes a holder's change of fixed ways.
func only(ways ...way) func(*holder) []way { return func(*holder) []way { return ways } }

// replacement is the holder of a field that is copied from elsewhere. It lands
// by itself if its source is written at the same time.
func (e *fieldEdit) replacement(l *build.Layer, with company) []holder {
	_, key := lastKeys(e.Path)
	if e.Op != object.Set || !slices.ContainsFunc(e.in.Origin.Copies, func(c *build.Copy) bool {
		return c.Layer == l && strings.HasSuffix(strings.TrimSuffix(c.Field, "]"), key) && e.mayBeAt(c.Field)
	}) {
		return nil
	}
	h := holder{file: e.view.Root().File, overrides: l, change: only()}
	if with.fields > 1 {
		h.change = only(way{file: l.File, what: "replacement", broad: true, apply: func(*draft) {}})
	}
	return []holder{h}
}

// mayBeAt reports whether a replacement's field path has the same keys as the
// edit's, and selects no other item by name.
func (e *fieldEdit) mayBeAt(field string) bool {
	for _, step := range e.Path {
		if step.Item == nil {
			var found bool
			if _, field, found = strings.Cut(field, step.Key); !found {
				return false
			}
		} else if name, byName := strings.CutPrefix(field, ".[name="); byName && step.Item[0].Name == "name" {
			if name, _, _ = strings.Cut(name, "]"); name != step.Item[0].Value {
				return false
			}
		}
	}
	return true
}

type image struct{ name, tag, digest string }

func parseImage(text string) (i image) {
	i.name, i.digest, _ = strings.Cut(text, "@")
	if at := strings.LastIndex(i.name, ":"); at > strings.LastIndex(i.name, "/") && at < len(i.name)-1 {
		i.name, i.tag = i.name[:at], i.name[at+1:]
	}
	return i
}

func (i image) String() string {
	text := i.name
	if i.tag != "" {
		text += ":" + i.tag
	}
	if i.digest != "" {
		text += "@" + i.digest
	}
	return text
}

// imagesEntry is the holder of an image, if the entry sets the part that changes.
func (e *fieldEdit) imagesEntry(l *build.Layer) []holder {
	oldText, _ := e.Old.(string)
	newText, _ := e.New.(string)
	if _, key := lastKeys(e.Path); key != "image" || oldText == "" || newText == "" {
		return nil
	}
	was, is := parseImage(oldText), parseImage(newText)
	// Later layers may rename it. What they leave alone is this layer's to say.
	later := e.in.Origin.Layers[slices.Index(e.in.Origin.Layers, l)+1:]
	uses, declared := e.view.usesOfImage(was.name), e.view.asDeclared(later)
	was.name, is.name = declared(was.name, "", "image"), declared(is.name, "", "image")
	for i, entry := range slices.Backward(l.Spec.Images) {
		pinned := entry.NewTag != "" || entry.Digest != "" || entry.TagSuffix != ""
		if cmp.Or(entry.NewName, entry.Name) != was.name || !pinned && (entry.NewName == "" || is.name == was.name) {
			continue
		}
		w := way{file: l.File, what: "images entry", broad: uses > 1, apply: func(d *draft) {
			at := l.At("images", i)
			if listed := len(asList(d.get(l.At("images")))); i >= listed {
				at = l.At("imageTags", i-listed)
			}
			d.update(at, func(old any) any { return withImage(asMap(old), was, is, pinned) })
		}}
		h := holder{file: l.File, change: only(w)}
		if is.name == was.name && entry.TagSuffix == "" {
			h.overrides = l
		}
		return []holder{h}
	}
	return nil
}

func withImage(entry object.Fields, was, is image, pinned bool) object.Fields {
	put := func(key, value string) {
		if entry[key] = value; value == "" {
			delete(entry, key)
		}
	}
	if is.name != was.name {
		if put("newName", is.name); is.name == entry["name"] {
			put("newName", "")
		}
	}
	if was.name = is.name; was != is || pinned && entry["tagSuffix"] == nil {
		put("newTag", is.tag)
		put("digest", is.digest)
		put("tagSuffix", "")
	}
	return entry
}

// replicasEntry returns the index of the entry that scales an object, or -1.
func replicasEntry(l *build.Layer, s *build.Origin) int {
	if slices.Contains([]string{"Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"}, s.ID.Kind) {
		for i, entry := range slices.Backward(l.Spec.Replicas) {
			if s.HasHadName(entry.Name) {
				return i
			}
		}
	}
	return -1
}

func (e *fieldEdit) replicasEntry(l *build.Layer) []holder {
	i := replicasEntry(l, e.in.Origin)
	if i < 0 || e.Path.String() != "spec.replicas" {
		return nil
	}
	w := way{file: l.File, what: "replicas entry", apply: func(d *draft) {
		if e.Op == object.Remove {
			d.drop(l.At("replicas", i))
		} else {
			d.set(l.At("replicas", i, "count"), e.New)
		}
	}}
	yields := func(int) bool { return object.Equal(l.Spec.Replicas[i].Count, e.New) }
	return []holder{{file: l.File, overrides: l, change: only(w), yields: yields}}
}

// pairs is the holder of a label or an annotation that a layer gives to every
// object. It can change only when they all do.
func (e *fieldEdit) pairs(l *build.Layer, with company) []holder {
	parent, key := lastKeys(e.Path)
	var (
		at  workspace.Place
		old string
	)
	has := func(pairs map[string]string, place workspace.Place) {
		if value, found := pairs[key]; found {
			at, old = place.At(key), value
		}
	}
	switch parent {
	case "annotations":
		has(l.Spec.CommonAnnotations, l.At("commonAnnotations"))
	case "labels", "matchLabels", "selector":
		for i, label := range l.Spec.Labels {
			if e.Path[0].Key == "metadata" || label.IncludeSelectors || label.IncludeTemplates && parent == "labels" {
				has(label.Pairs, l.At("labels", i, "pairs"))
			}
		}
		has(l.CommonLabels, l.At("commonLabels"))
	}
	if at.Path == nil {
		return nil
	}
	h := holder{file: l.File, overrides: l, change: only(), yields: func(int) bool { return e.New == old }}
	labelled := 0
	for _, r := range e.view.list {
		if slices.Contains(r.Origin.Layers, l) {
			labelled++
		}
		if labelled > with.objects {
			return []holder{h}
		}
	}
	h.change = only(way{file: l.File, what: "common " + parent, broad: labelled > 1, apply: func(d *draft) {
		if e.Op == object.Remove {
			d.drop(at)
		} else {
			d.set(at, e.New)
		}
	}})
	return []holder{h}
}
