package kustomize

import (
	"encoding/base64"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
	"backflow.dev/backflow/internal/workspace"
)

// datum is the key of a generated ConfigMap that an edit is about.
type datum struct {
	key, value string
	removed    bool
}

func (e *fieldEdit) datum() (k datum, found bool) {
	if e.in.ID.Kind != "ConfigMap" || len(e.in.Origin.Generators) == 0 || len(e.Path) != 2 {
		return k, false
	}
	k.key = e.Path[1].Key
	// A key may be moving between data and binaryData.
	text, isText := object.AsMap(e.After["data"])[k.key].(string)
	encoded, isBinary := object.AsMap(e.After["binaryData"])[k.key].(string)
	decoded, _ := base64.StdEncoding.DecodeString(encoded) // the server has checked it
	k.value, k.removed = text+string(decoded), !isText && !isBinary
	if live, masked := e.goal.liveNames[text]; masked {
		k.value = live
	}
	return k, e.Path[0].Key == "data" || e.Path[0].Key == "binaryData"
}

func (k datum) isOneLine() bool {
	return !strings.ContainsAny(k.value, "\r\n") && utf8.ValidString(k.value)
}

// generators returns those of a layer that set the field.
func (e *fieldEdit) generators(l *build.Layer) (setters []setter) {
	k, isData := e.datum()
	for _, g := range slices.Backward(e.in.Origin.Generators) {
		if g.Layer == l && isData {
			setters = append(setters, e.keySetter(g, k)...)
		} else if g.Layer == l {
			setters = append(setters, e.optionSetter(g)...)
		}
	}
	return setters
}

// keySource is where a generator gets a key.
type keySource struct {
	candidate
	value  string
	set    func(d *draft, value string)
	remove func(d *draft)
}

func (e *fieldEdit) keySetter(g build.Generator, k datum) []setter {
	from, found := e.keySource(g, k.key)
	if !found {
		return nil
	}
	with := func(apply func(*draft)) candidate { c := from.candidate; c.apply = apply; return c }
	remove := func(d *draft) { from.remove(d); d.dropIfIdle(g) }
	change := func(below *setter) (candidates []candidate) {
		if k.removed || g.Args.Behavior == "merge" && below.mayYield(len(e.Path)) {
			candidates = append(candidates, with(remove))
		}
		if k.removed {
			return candidates
		}
		if k.isOneLine() || from.what != "env file" {
			candidates = append(candidates, with(func(d *draft) { from.set(d, k.value) }))
		}
		// Where it stands cannot hold the value, or serves other generators too.
		return append(candidates, with(func(d *draft) { from.remove(d); d.addKey(g, k) }))
	}
	return []setter{{file: from.file, change: change, yields: func(int) bool { return from.value == k.value }}}
}

func (e *fieldEdit) keySource(g build.Generator, key string) (keySource, bool) {
	for i, literal := range g.Args.LiteralSources {
		if value, found := strings.CutPrefix(literal, key+"="); found {
			quote, at := quoteOf(value), g.At("literals", i)
			return keySource{
				candidate: candidate{file: g.File, what: "literal"}, value: value[len(quote) : len(value)-len(quote)],
				set:    func(d *draft, value string) { d.set(at, asLiteral(key, value, quote)) },
				remove: func(d *draft) { d.drop(at) },
			}, true
		}
	}
	for i, entry := range g.Args.FileSources {
		if name, ref := build.FileSource(entry); name == key {
			file := path.Join(g.Layer.Dir, ref)
			content := e.o.read(file)
			return keySource{
				candidate: candidate{file: file, what: "data file"}, value: string(content),
				set:    func(d *draft, value string) { d.texts[file] = append([]byte{}, value...) },
				remove: func(d *draft) { d.drop(g.At("files", i)); d.removeData(file) },
			}, true
		}
	}
	for _, ref := range g.Args.EnvSources {
		file := path.Join(g.Layer.Dir, ref)
		content := e.o.read(file)
		if line, found := findEnv(content, key); found {
			return keySource{
				candidate: candidate{file: file, what: "env file"}, value: line.value,
				set:    func(d *draft, value string) { d.texts[file] = setEnv(d.text(file), key, value) },
				remove: func(d *draft) { d.texts[file] = removeEnv(d.text(file), key) },
			}, true
		}
	}
	return keySource{}, false
}

// quoteOf returns the quote that kustomize strips from both ends of a literal.
func quoteOf(value string) string {
	if len(value) >= 2 && value[0] == value[len(value)-1] && (value[0] == '"' || value[0] == '\'') {
		return value[:1]
	}
	return ""
}

func asLiteral(key, value, quote string) string {
	if quote == "" && quoteOf(value) != "" {
		quote = `"`
	}
	return key + "=" + quote + value + quote
}

// addKey gives a generator a key, in the form that it has its others in.
func (d *draft) addKey(g build.Generator, k datum) {
	switch args := g.Args; {
	case !k.isOneLine() || len(args.FileSources) > 0 && len(args.LiteralSources)+len(args.EnvSources) == 0:
		dir := g.Layer.Dir
		if len(args.FileSources) > 0 {
			if _, ref := build.FileSource(args.FileSources[0]); workspace.Within(dir, path.Join(dir, ref)) {
				dir = path.Dir(path.Join(dir, ref))
			}
		}
		name := k.key
		if lower := strings.ToLower(name); source.Portable(lower) != lower {
			name = source.Portable(name)
		}
		file := d.freeName(path.Join(dir, name))
		entry := workspace.Relative(g.Layer.Dir, file)
		if path.Base(file) != k.key {
			entry = k.key + "=" + entry
		}
		d.texts[file] = append([]byte{}, k.value...)
		d.push(g.At("files"), entry)
	case len(args.LiteralSources) == 0 && len(args.EnvSources) > 0 && d.isOwnEnv(g, k.key):
		file := path.Join(g.Layer.Dir, args.EnvSources[len(args.EnvSources)-1])
		d.texts[file] = setEnv(d.text(file), k.key, k.value)
	default:
		d.push(g.At("literals"), asLiteral(k.key, k.value, ""))
	}
}

// isOwnEnv reports whether a key may go into a generator's last env file.
func (d *draft) isOwnEnv(g build.Generator, key string) bool {
	file := path.Join(g.Layer.Dir, g.Args.EnvSources[len(g.Args.EnvSources)-1])
	return d.o.isSoleUse(file) && !strings.ContainsAny(key[:1], "0123456789#")
}

// dropIfIdle removes a generator that is left with nothing to merge.
func (d *draft) dropIfIdle(g build.Generator) {
	d.tidying = append(d.tidying, func() {
		d.update(g.Place, func(old any) any {
			entry := object.AsMap(swept(old))
			for key := range entry {
				if key != "name" && key != "namespace" && key != "behavior" {
					return entry
				}
			}
			if entry["behavior"] == "merge" || old == (patch.Dropped{}) {
				return patch.Dropped{}
			}
			return entry
		})
	})
}

// newGeneratorCandidates add a key to the overlay's own generator, or to a new one
// that merges into the base's.
func (e *fieldEdit) newGeneratorCandidates() []candidate {
	k, isData := e.datum()
	if !isData || k.removed {
		return nil
	}
	origin, root := e.in.Origin, e.o.view.Root()
	if g := origin.Generators[len(origin.Generators)-1]; e.o.owns(g.File) {
		return []candidate{{file: g.File, what: "generator", apply: func(d *draft) { d.addKey(g, k) }}}
	}
	return []candidate{{file: root.File, what: "new generator", apply: func(d *draft) {
		id := origin.ID
		if origin.Namesake {
			id = origin.Entering
		}
		entry := object.Fields{"name": id.Name, "behavior": "merge"}
		if id.Namespace != "" {
			entry["namespace"] = id.Namespace
		}
		list := root.At("configMapGenerator")
		g := build.Generator{Layer: root}
		if i := slices.IndexFunc(object.AsList(d.get(list)), func(other any) bool {
			return object.AsMap(other)["name"] == entry["name"] && object.AsMap(other)["namespace"] == entry["namespace"]
		}); i >= 0 {
			g.Place = list.At(i)
		} else {
			g.Place = d.push(list, entry)
		}
		d.addKey(g, k)
	}}}
}

// optionSetter is a generator of the overlay's, for the labels and annotations of what it makes.
func (e *fieldEdit) optionSetter(g build.Generator) []setter {
	parent, key := e.Path.LastKeys()
	if len(e.Path) != 3 || parent != "labels" && parent != "annotations" || !e.o.owns(g.File) {
		return nil
	}
	return []setter{{file: g.File, change: only(candidate{file: g.File, what: "generator options", apply: e.assign(g.At("options", parent, key))})}}
}
