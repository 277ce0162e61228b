package build

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/workspace"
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
	Text workspace.Place
	// Position counts the documents of the text.
	Position int
	// Value is a map or a list.
	Value any
	// Broad patches may apply to more than one object.
	Broad bool
	// Unnamed is set if it finds its objects by a target that has no name.
	Unnamed bool

	target *types.Selector
	// sole is set if it names one object.
	sole bool
}

// admits reports whether the patch's label and annotation selectors, if any, match an object.
func (p *Patch) admits(manifest object.Fields) bool {
	matches := func(text, kind string) bool {
		set := labels.Set{}
		for key, value := range object.AsMap(object.AsMap(manifest["metadata"])[kind]) {
			set[key], _ = value.(string)
		}
		selector, err := labels.Parse(text)
		return err == nil && selector.Matches(set)
	}
	return p.target == nil || p.target.LabelSelector+p.target.AnnotationSelector == "" ||
		matches(p.target.LabelSelector, "labels") && matches(p.target.AnnotationSelector, "annotations")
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
func (c *Copy) Reads(s *Origin) bool {
	return (c.source.Kind == "" || c.source.Kind == s.ID.Kind) && (c.source.Name == "" || s.HasHadName(c.source.Name))
}

// transform follows the origins through the transformers of a layer.
func (s *scan) transform(l *Layer, origins []*Origin) {
	k := &l.Spec
	if !s.visit(l, origins) {
		return
	}
	for _, origin := range origins {
		if !slices.Contains(origin.Layers, s.result.root) {
			origin.Entering = origin.Final
		}
		if origin.Layers = append(origin.Layers, l); l.added != nil {
			origin.Layers = append(origin.Layers, l.added)
		}
	}
	for i, entry := range k.PatchesStrategicMerge {
		s.patch(l, First, l.At("patchesStrategicMerge", i), mergePatch(entry), origins)
	}
	for i, patch := range k.Patches {
		s.patch(l, First, l.At("patches", i, "patch"), patch, origins)
	}
	if l.added != nil {
		for _, patch := range l.added.Spec.Patches {
			s.patch(l.added, First, workspace.Place{}, patch, origins)
		}
	}
	for _, origin := range origins {
		naming := l.Naming()
		if origin.Chart != nil {
			naming.Namespace = "" // kustomize gives it to Helm instead
		}
		origin.rename(naming.Apply(origin.Final))
	}
	for i, patch := range k.PatchesJson6902 {
		s.patch(l, Middle, l.At("patchesJson6902", i, "patch"), patch, origins)
	}
	s.replacements(l, k.Replacements, origins)
	for _, v := range k.Vars {
		s.result.Copied = append(s.result.Copied, Copy{Layer: l, source: resid.NewResId(v.ObjRef.GVK(), v.ObjRef.Name), From: v.FieldRef.FieldPath})
	}
	for _, ref := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		s.plugins(l, l, ref, origins)
	}
}

func mergePatch(entry types.PatchStrategicMerge) types.Patch {
	if isInlinePatch(string(entry)) {
		return types.Patch{Patch: string(entry)}
	}
	return types.Patch{Path: string(entry)}
}

func (s *scan) patch(l *Layer, stage Stage, text workspace.Place, entry types.Patch, origins []*Origin) {
	if s.err != nil {
		return
	}
	values, err := parse([]byte(entry.Patch))
	if err != nil {
		s.fail(&render.Error{File: cmp.Or(text.File, l.Dir), Reason: "in an inline patch, " + err.Reason + "; correct it"})
	}
	s.countBytes(cmp.Or(text.File, l.Dir), sizeOf(values))
	if entry.Path != "" {
		text = workspace.Place{}
		text.File, values = s.support(l, entry.Path)
	}
	for position, value := range values {
		if value == nil || !s.visit(l, origins) {
			continue
		}
		fields, _ := value.(object.Fields)
		s.vet(text.File, fields)
		s.vetOperations(text.File, value)
		p := &Patch{Layer: l, Stage: stage, Text: text, Position: position, Value: value, target: entry.Target}
		chosen := selected(origins, entry.Target, fields)
		// One that is for a whole kind is not the patch of that kind's only object, unless it names that.
		id, _ := object.Identify(fields)
		p.Unnamed = entry.Target != nil && entry.Target.Name == ""
		p.sole = len(chosen) == 1 && !p.Unnamed
		p.Broad = text.File == "" || p.Unnamed && entry.Target.LabelSelector+entry.Target.AnnotationSelector == "" &&
			(len(chosen) != 1 || !chosen[0].HasHadName(id.Name)) ||
			len(s.result.Unrendered) > 0 && entry.Target != nil && !isLiteral(entry.Target.Name)
		s.secrets = s.secrets || entry.Target != nil && strings.Contains(entry.Target.Kind, "Secret")
		for _, origin := range chosen {
			origin.Patches = append(origin.Patches, p)
			origin.rename(patchedID(origin.Final, value))
		}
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
func selected(origins []*Origin, target *types.Selector, patch object.Fields) (chosen []*Origin) {
	id, _ := object.Identify(patch)
	matches := func(origin *Origin) bool { return origin.ID.Kind == id.Kind && origin.wasNamed(id.Name, id.Namespace) }
	if target != nil {
		pattern, err := types.NewSelectorRegex(target)
		if err != nil {
			return nil // kustomize will say so
		}
		matches = func(origin *Origin) bool {
			return (pattern.MatchName(origin.ID.Name) || pattern.MatchName(origin.Final.Name)) &&
				(pattern.MatchNamespace(effective(origin.ID.Namespace)) || pattern.MatchNamespace(effective(origin.Final.Namespace))) &&
				pattern.MatchGvk(resid.Gvk{Group: origin.ID.Group, Version: target.Version, Kind: origin.ID.Kind})
		}
	}
	for _, origin := range origins {
		if matches(origin) {
			chosen = append(chosen, origin)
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

func (s *scan) replacements(l *Layer, entries []types.ReplacementField, origins []*Origin) {
	for _, entry := range entries {
		list := []types.Replacement{entry.Replacement}
		if entry.Path != "" {
			_, values := s.support(l, entry.Path)
			list = decodeReplacements(values)
		}
		for _, r := range list {
			if !s.visit(l, origins) {
				return
			}
			c := Copy{Layer: l}
			if r.Source != nil {
				c.source, c.From = r.Source.ResId, r.Source.FieldPath
			}
			s.result.Copied = append(s.result.Copied, c)
			c.FromSecret = (strings.HasPrefix(c.From, "data") || strings.HasPrefix(c.From, "stringData")) &&
				slices.ContainsFunc(origins, func(origin *Origin) bool { return origin.ID.Kind == "Secret" && c.Reads(origin) })
			for _, target := range r.Targets {
				if target == nil || target.Select == nil || !s.visit(l, origins) {
					continue
				}
				chosen := selected(origins, target.Select, nil)
				for _, c.Field = range target.FieldPaths {
					if !s.visit(l, chosen) {
						return
					}
					copied := new(c)
					for _, origin := range chosen {
						origin.Copies = append(origin.Copies, copied)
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
