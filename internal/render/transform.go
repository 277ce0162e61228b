package render

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"backflow.dev/backflow/internal/object"
)

// Stage is when a patch runs within its layer.
type Stage int

// The stages of a layer.
const (
	// First is before names, labels and annotations are added.
	First Stage = iota
	// Middle is after those, and before replicas, images and replacements.
	Middle
	// Last is after all of them: the patch is listed under transformers.
	Last
)

// Patch is one strategic merge patch, or one list of JSON patch operations.
type Patch struct {
	Layer *Layer
	Stage Stage
	// Text is the string that holds the patch or, with no path, its file.
	Text Place
	// Position counts the documents of the text.
	Position int
	// Value is a map or a list.
	Value any
	// Broad patches may apply to more than one object.
	Broad bool

	target *types.Selector
}

// Admits reports whether the patch's label and annotation selectors, if any, match an object.
func (p *Patch) Admits(manifest object.Fields) bool {
	matches := func(text, kind string) bool {
		set := labels.Set{}
		for key, value := range pairsOf(manifest, kind) {
			set[key], _ = value.(string)
		}
		selector, err := labels.Parse(text)
		return err == nil && selector.Matches(set)
	}
	return p.target == nil || matches(p.target.LabelSelector, "labels") && matches(p.target.AnnotationSelector, "annotations")
}

// Deletes reports whether the patch removes its object.
func (p *Patch) Deletes() bool {
	fields, _ := p.Value.(object.Fields)
	return fields["$patch"] == "delete"
}

// Copy is a field that a replacement writes.
type Copy struct {
	Layer *Layer
	// Field and From are the paths written and read, as the replacement spells them.
	Field, From string
	FromSecret  bool

	source resid.ResId
}

// Reads reports whether the value may be copied from an object.
func (c Copy) Reads(s *Source) bool {
	return (c.source.Kind == "" || c.source.Kind == s.ID.Kind) && (c.source.Name == "" || s.HasHadName(c.source.Name))
}

// transform follows the sources through the transformers of a layer.
func (s *scan) transform(l *Layer, sources []*Source) {
	k := &l.Spec
	s.spendOnStamps(l, sources)
	if s.workOnLayer(l, sources); s.err != nil {
		return
	}
	for _, source := range sources {
		if !slices.Contains(source.Layers, s.result.root) {
			source.Entering = source.Final
		}
		if source.Layers = append(source.Layers, l); l.added != nil {
			source.Layers = append(source.Layers, l.added)
		}
	}
	for i, entry := range l.mergePatches {
		s.patch(l, First, l.At("patchesStrategicMerge", i), mergePatch(entry), sources)
	}
	for i, patch := range k.Patches {
		s.patch(l, First, l.At("patches", i, "patch"), patch, sources)
	}
	if l.added != nil {
		for _, patch := range l.added.Spec.Patches {
			s.patch(l.added, First, Place{}, patch, sources)
		}
	}
	for _, source := range sources {
		source.rename(l.Rename(source.Final))
	}
	for i, patch := range l.jsonPatches {
		s.patch(l, Middle, l.At("patchesJson6902", i, "patch"), patch, sources)
	}
	s.replacements(l, k.Replacements, sources)
	for _, ref := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		s.plugins(l, l, ref, sources)
	}
}

func mergePatch(entry types.PatchStrategicMerge) types.Patch {
	if isInlinePatch(string(entry)) {
		return types.Patch{Patch: string(entry)}
	}
	return types.Patch{Path: string(entry)}
}

func (s *scan) patch(l *Layer, stage Stage, text Place, entry types.Patch, sources []*Source) {
	relists := entry.Target != nil || len(text.Path) > 0 && text.Path[0] == "patchesStrategicMerge"
	values, err := parse([]byte(entry.Patch))
	if err != nil {
		s.fail(&Error{File: cmp.Or(text.File, l.Dir), Reason: "in an inline patch, " + err.Reason + "; correct it"})
	}
	if entry.Path != "" {
		text = Place{}
		text.File, values = s.support(l, entry.Path)
	}
	for position, value := range values {
		if value == nil || s.err != nil {
			continue
		}
		fields, _ := value.(object.Fields)
		s.vet(text.File, fields)
		s.vetOperations(text.File, value)
		p := &Patch{Layer: l, Stage: stage, Text: text, Position: position, Value: value, target: entry.Target}
		chosen := selected(sources, entry.Target, fields)
		s.workOnPatch(cmp.Or(text.File, l.Dir), p, chosen, len(sources), relists)
		p.Broad = len(chosen) > 1 || entry.Target != nil && entry.Target.Name == "" || text.File == ""
		s.secrets = s.secrets || entry.Target != nil && strings.Contains(entry.Target.Kind, "Secret")
		for _, source := range chosen {
			source.Patches = append(source.Patches, p)
			source.rename(patchedID(source.Final, value))
		}
		s.spendOnPatch(cmp.Or(text.File, l.Dir), value, chosen)
	}
}

// vetOperations finds the empty data keys that a JSON patch would add.
func (s *scan) vetOperations(file string, patch any) {
	operations, _ := patch.([]any)
	for _, item := range operations {
		operation, _ := item.(object.Fields)
		pointer, _ := operation["path"].(string)
		value := operation["value"]
		if strings.HasSuffix(pointer, "/") {
			value = object.Fields{"": value}
		}
		s.vet(file, object.Fields{"kind": "ConfigMap", strings.Trim(pointer, "/"): value})
	}
}

// selected takes no account of label and annotation selectors, so it may return too many.
func selected(sources []*Source, target *types.Selector, patch object.Fields) (chosen []*Source) {
	id, _ := object.Identify(patch)
	matches := func(source *Source) bool { return source.ID.Kind == id.Kind && source.wasNamed(id.Name, id.Namespace) }
	if target != nil {
		pattern, err := types.NewSelectorRegex(target)
		if err != nil {
			return nil // kustomize will say so
		}
		matches = func(source *Source) bool {
			return (pattern.MatchName(source.ID.Name) || pattern.MatchName(source.Final.Name)) &&
				(pattern.MatchNamespace(effective(source.ID.Namespace)) || pattern.MatchNamespace(effective(source.Final.Namespace))) &&
				pattern.MatchGvk(resid.Gvk{Group: source.ID.Group, Version: target.Version, Kind: source.ID.Kind})
		}
	}
	for _, source := range sources {
		if matches(source) {
			chosen = append(chosen, source)
		}
	}
	return chosen
}

// patchedID returns the identity that a JSON patch leaves.
func patchedID(id object.ID, patch any) object.ID {
	operations, _ := patch.([]any)
	for _, item := range operations {
		operation, _ := item.(object.Fields)
		switch value, isText := operation["value"].(string); {
		case isText && operation["path"] == "/metadata/name":
			id.Name = value
		case isText && operation["path"] == "/metadata/namespace":
			id.Namespace = value
		}
	}
	return id
}

func (s *scan) replacements(l *Layer, entries []types.ReplacementField, sources []*Source) {
	file := cmp.Or(l.File, l.Dir)
	for _, entry := range entries {
		list := []types.Replacement{entry.Replacement}
		if entry.Path != "" {
			_, values := s.support(l, entry.Path)
			list = decodeReplacements(values)
		}
		for _, r := range list {
			if s.work(file, int64(1+len(r.Targets))*int64(len(sources))*visitSteps); s.err != nil {
				return
			}
			c := Copy{Layer: l}
			if r.Source != nil {
				c.source, c.From = r.Source.ResId, r.Source.FieldPath
			}
			c.FromSecret = (strings.HasPrefix(c.From, "data") || strings.HasPrefix(c.From, "stringData")) &&
				slices.ContainsFunc(sources, func(source *Source) bool { return source.ID.Kind == "Secret" && c.Reads(source) })
			size := s.sizeOfCopy(file, c, sources)
			for _, target := range r.Targets {
				if target == nil || target.Select == nil || s.err != nil {
					continue
				}
				for _, source := range selected(sources, target.Select, nil) {
					for _, c.Field = range target.FieldPaths {
						if s.grow(file, source, steps(c.Field, "."), size); s.err == nil {
							source.Copies = append(source.Copies, c)
						}
					}
				}
			}
		}
	}
}

// decodeReplacements leaves it to kustomize to find fault with them.
func decodeReplacements(values []any) (list []types.Replacement) {
	for _, value := range values {
		if items, isList := value.([]any); isList {
			list = append(list, decodeReplacements(items)...)
			continue
		}
		var r types.Replacement
		if text, err := json.Marshal(value); err == nil && json.Unmarshal(text, &r) == nil {
			list = append(list, r)
		}
	}
	return list
}
