package build

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"backflow.dev/backflow/internal/object"
)

// part is a document, or an entry of a kustomization, that only bears on the
// objects of some names. A build of other objects can leave it out.
type part struct {
	names []name
	// tied is set if it needs all of those objects, or lets them depend on each other.
	tied bool
	// text is that of a document, and values are what a document or a patch says.
	text   []byte
	values []any
}

// layerParts has a part for each entry of a layer's lists.
type layerParts struct {
	// resources has the documents of each file, and nil for a folder.
	resources                          [][]*part
	configMaps, secrets                []*part
	mergePatches, patches, jsonPatches []*part
	replicas, replacements, plugins    []*part
}

type digest [sha256.Size]byte

// partition is a scanned build, taken apart by the names of its objects.
type partition struct {
	scan *scan
	// layers are in the order of the result's.
	layers []layerParts
	parts  []*part
	// recipes sum up the parts that bear on each name, in their order. The frame
	// sums up what bears on all, but for the entries of images.
	recipes map[name]digest
	frame   digest
	// opaque is set if the build has something whose reach cannot be told from the files.
	opaque bool

	// layer is the index of the one that is being taken apart.
	layer  int
	byFile map[string][]*Origin
	// supporting are the files that are read other than as resources.
	supporting map[string]bool
}

// partitionOf returns nil for a build that can only be done whole.
func partitionOf(s *scan) *partition {
	a := &partition{scan: s, recipes: map[name]digest{}, byFile: map[string][]*Origin{}, supporting: map[string]bool{}}
	a.opaque = s.ownSchema || mayCollide(s.result.Origins)
	for _, content := range s.served {
		// These annotations give an object other names, or hide it from the result. The mark of a chart's objects does neither.
		count := func(text string) int { return bytes.Count(content, []byte(text)) }
		if count(konfig.ConfigAnnoDomain) > count(konfig.HelmGeneratedAnnotation) || count(konfig.IgnoredByKustomizeAnnotation) > 0 {
			return nil
		}
	}
	for _, origin := range s.result.Origins {
		a.byFile[origin.Document.File] = append(a.byFile[origin.Document.File], origin)
		if origin.Fields == nil {
			a.add(&part{names: origin.names(), tied: true}, "generated")
		}
	}
	for i, l := range s.result.Layers {
		a.layer = i
		a.layers = append(a.layers, a.split(l))
	}
	if a.opaque {
		return nil
	}
	return a
}

// mayCollide reports whether two objects may have one identity until a patch
// deletes or renames one. Any other patch can make kustomize notice that.
func mayCollide(origins []*Origin) bool {
	finals, renamed := map[object.ID]bool{}, map[object.ID]*Patch{}
	for _, origin := range origins {
		if finals[origin.Final] {
			return true
		}
		finals[origin.Final] = true
		for _, p := range origin.Patches {
			if !renames(p.Value) {
				continue
			}
			for _, id := range origin.history {
				if other := renamed[id.Anywhere()]; other != nil && other != p {
					return true
				}
				renamed[id.Anywhere()] = p
			}
		}
	}
	return false
}

func renames(patch any) bool { return patchedID(object.ID{}, patch) != object.ID{} }

func (a *partition) split(l *Layer) (parts layerParts) {
	k, rest := &l.Spec, l.Spec
	if len(k.Configurations)+len(k.Crds)+len(k.Generators)+len(k.Validators)+len(k.BuildMetadata)+len(k.Vars) > 0 || k.SortOptions != nil {
		a.opaque = true
	}
	rest.Resources = nil
	for _, ref := range k.Resources {
		documents := a.documents(path.Join(l.Dir, ref))
		if parts.resources = append(parts.resources, documents); documents == nil {
			rest.Resources = append(rest.Resources, ref)
		}
	}
	for _, args := range k.ConfigMapGenerator {
		parts.configMaps = append(parts.configMaps, a.generator(l, args.GeneratorArgs, "ConfigMap"))
	}
	for _, args := range k.SecretGenerator {
		parts.secrets = append(parts.secrets, a.generator(l, args.GeneratorArgs, "Secret "+args.Type))
	}
	for _, entry := range k.PatchesStrategicMerge {
		parts.mergePatches = append(parts.mergePatches, a.patch(l, mergePatch(entry), "patchesStrategicMerge"))
	}
	for _, entry := range k.Patches {
		parts.patches = append(parts.patches, a.patch(l, entry, "patches"))
	}
	for _, entry := range k.PatchesJson6902 {
		p := a.patch(l, entry, "patchesJson6902")
		// Unlike the others, such a patch does not keep the name that it replaces.
		a.opaque = a.opaque || slices.ContainsFunc(p.values, renames)
		parts.jsonPatches = append(parts.jsonPatches, p)
	}
	for _, entry := range k.Replicas {
		parts.replicas = append(parts.replicas, a.add(&part{names: []name{nameFor(entry.Name)}}, "replicas", entry))
	}
	for _, entry := range k.Replacements {
		parts.replacements = append(parts.replacements, a.replacement(l, entry))
	}
	for _, ref := range k.Transformers {
		parts.plugins = append(parts.plugins, a.lastPatches(l, ref))
	}
	rest.ConfigMapGenerator, rest.SecretGenerator, rest.Patches, rest.Replicas = nil, nil, nil, nil
	rest.PatchesStrategicMerge, rest.PatchesJson6902, rest.Replacements, rest.Transformers, rest.Images = nil, nil, nil, nil, nil
	// Any entry of images has kustomize look into every object, which can fail.
	a.frame = a.sum(nil, a.frame[:], l.File, l.Dir, rest, len(k.Images) > 0)
	return parts
}

// add enters a part into the recipes, with all that it says besides its text.
func (a *partition) add(p *part, says ...any) *part {
	if slices.Sort(p.names); len(p.names) == 0 {
		p.names = []name{nobody}
	}
	p.names = slices.Compact(p.names)
	sum := a.sum(p.text, a.layer, says)
	for _, n := range p.names {
		earlier := a.recipes[n]
		a.recipes[n] = sha256.Sum256(append(earlier[:], sum[:]...))
	}
	a.parts = append(a.parts, p)
	return p
}

func (a *partition) sum(text []byte, values ...any) digest {
	h := sha256.New()
	if json.NewEncoder(h).Encode(values) != nil {
		a.opaque = true
	}
	h.Write(text)
	return digest(h.Sum(nil))
}

// separator is the one way to end a document that every parser agrees on.
const separator = "---\n"

// documents returns nil for a folder. A file that cannot be cut safely is one part.
func (a *partition) documents(file string) (parts []*part) {
	parsed, isFile := a.scan.parsed[file]
	if !isFile {
		return nil
	}
	texts := bytes.SplitAfter(parsed.content, []byte("\n"+separator))
	origins := a.byFile[file]
	whole := len(texts) != len(parsed.values) || slices.ContainsFunc(origins, func(s *Origin) bool { return s.Document.Path != nil })
	if whole {
		parts = []*part{{text: parsed.content, values: parsed.values, tied: true}}
	} else {
		for i, text := range texts {
			if i < len(texts)-1 {
				text = text[:len(text)-len(separator)]
			}
			parts = append(parts, &part{text: text, values: parsed.values[i : i+1], tied: true})
		}
	}
	for _, origin := range origins {
		p := parts[min(origin.Document.Document, len(parts)-1)]
		p.names = append(p.names, origin.names()...)
	}
	for _, p := range parts {
		a.add(p, "resources")
	}
	return parts
}

// content returns a file that an entry refers to, or nothing for no reference.
func (a *partition) content(l *Layer, ref string) []byte {
	if ref == "" {
		return nil
	}
	// kustomize would read the file as it is served, which differs between builds.
	a.opaque = a.opaque || IsKustomization(ref)
	file := path.Join(l.Dir, ref)
	a.supporting[file] = true
	return a.scan.served[file]
}

func (a *partition) generator(l *Layer, args types.GeneratorArgs, kind string) *part {
	var contents [][]byte
	for _, ref := range generatorRefs(args.KvPairSources) {
		contents = append(contents, a.content(l, ref))
	}
	return a.add(&part{names: []name{nameFor(args.Name)}}, kind, args, contents)
}

func (a *partition) patch(l *Layer, entry types.Patch, list string) *part {
	return a.add(a.reachOfPatch(l, entry), list, entry, a.content(l, entry.Path))
}

func (a *partition) reachOfPatch(l *Layer, entry types.Patch) *part {
	p := &part{tied: entry.Target == nil, values: a.scan.parsed[path.Join(l.Dir, entry.Path)].values}
	if entry.Path == "" {
		p.values, _ = parse([]byte(entry.Patch)) // the scan has read it
	}
	if entry.Options != nil && (entry.Options.AllowNameChange || entry.Options.AllowKindChange) {
		a.opaque = true
	}
	if entry.Target != nil {
		p.names = a.reach(entry.Target.ResId)
	}
	for _, value := range p.values {
		switch v := value.(type) {
		case []any:
			a.opaque = a.opaque || slices.ContainsFunc(v, hidesRename)
		case object.Fields:
			id, named := object.Identify(v)
			if entry.Target == nil {
				p.names = append(p.names, nameFor(id.Name))
				a.opaque = a.opaque || !named || strings.HasSuffix(id.Kind, "List")
			}
		}
	}
	return p
}

// hidesRename reports whether a JSON patch operation may change an identity in
// a way that the scan does not follow.
func hidesRename(item any) bool {
	operation, _ := item.(object.Fields)
	_, isText := operation["value"].(string)
	for _, key := range []string{"path", "from"} {
		switch operation[key] {
		case "", "/", "/apiVersion", "/kind", "/metadata":
			return true
		case "/metadata/name", "/metadata/namespace":
			if !isText || operation["op"] != "add" && operation["op"] != "replace" {
				return true
			}
		}
	}
	return false
}

// reach returns the names of all objects that a selector may match.
func (a *partition) reach(id resid.ResId) (names []name) {
	if id.Name != "" {
		names = []name{nameFor(id.Name)}
	}
	if isLiteral(id.Name) {
		return names
	}
	pattern, err := types.NewSelectorRegex(&types.Selector{ResId: resid.ResId{Name: id.Name, Gvk: resid.Gvk{Kind: id.Kind}}})
	if err != nil {
		a.opaque = true
		return nil
	}
	for _, origin := range a.scan.result.Origins {
		if pattern.MatchGvk(resid.Gvk{Kind: origin.ID.Kind}) &&
			slices.ContainsFunc(origin.history, func(id object.ID) bool { return pattern.MatchName(id.Name) }) {
			names = append(names, nameFor(origin.ID.Name))
		}
	}
	return names
}

// bodyField matches the paths that cannot lead to an object's identity.
var bodyField = regexp.MustCompile(`^(spec|data|stringData|binaryData|subjects|rules|webhooks|metadata\.(labels|annotations))\.[\w\[]`)

func (a *partition) replacement(l *Layer, entry types.ReplacementField) *part {
	p, list := &part{tied: true}, []types.Replacement{entry.Replacement}
	if entry.Path != "" {
		list = decodeReplacements(a.scan.parsed[path.Join(l.Dir, entry.Path)].values)
	}
	a.opaque = a.opaque || len(list) == 0
	for _, r := range list {
		if r.Source == nil {
			a.opaque = true
			continue
		}
		p.names = append(p.names, a.reach(r.Source.ResId)...)
		for _, target := range r.Targets {
			if target == nil || target.Select == nil || len(target.FieldPaths) == 0 ||
				slices.ContainsFunc(target.FieldPaths, func(field string) bool { return !bodyField.MatchString(field) }) {
				a.opaque = true
				continue
			}
			p.names = append(p.names, a.reach(target.Select.ResId)...)
		}
	}
	return a.add(p, "replacements", entry, a.content(l, entry.Path))
}

// lastPatches takes an entry of transformers, which must be a file of patches.
func (a *partition) lastPatches(l *Layer, ref string) *part {
	file, isFile := a.scan.parsed[path.Join(l.Dir, ref)]
	a.opaque = a.opaque || !isFile
	all := &part{}
	var contents [][]byte
	for _, value := range file.values {
		if value == nil {
			continue
		}
		var entry types.Patch
		fields, _ := value.(object.Fields)
		id, _ := object.Identify(fields)
		if text, err := json.Marshal(value); err != nil || json.Unmarshal(text, &entry) != nil || id.Kind != "PatchTransformer" {
			a.opaque = true
		}
		p := a.reachOfPatch(l, entry)
		// Two plugins of one name do not build.
		all.names = slices.Concat(all.names, p.names, []name{name("plugin " + id.Name)})
		all.values, all.tied = append(all.values, p.values...), all.tied || p.tied
		contents = append(contents, a.content(l, entry.Path))
	}
	return a.add(all, "transformers", file.content, contents)
}
