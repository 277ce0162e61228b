package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// definitions vets a file of schemas. kustomize follows a loop in one for ever,
// or until the stack overflows, and neither can be recovered from.
func (s *scan) definitions(l *Layer, ref string, loop func(doc any) string) {
	file, values := s.support(l, ref)
	for _, doc := range values {
		if name := loop(doc); name != "" {
			s.fail(&Error{File: file, Reason: fmt.Sprintf("%s refers to itself or to too many types, which kustomize cannot follow; remove a $ref", name)})
		}
	}
}

// loopingType returns a type under crds that a resource has, and that contains
// itself or more than maxFields fields.
func loopingType(doc any) string {
	var types map[string]struct {
		Schema struct {
			Properties map[string]struct {
				Ref string `json:"$ref"`
			} `json:"properties"`
		} `json:"schema"`
	}
	if text, err := json.Marshal(doc); err == nil {
		_ = json.Unmarshal(text, &types) // kustomize reports what does not fit
	}
	const maxFields = 100_000
	entered, left, fields := map[string]bool{}, map[string]bool{}, map[string]int{}
	var visit func(name string) string
	visit = func(name string) string {
		if left[name] {
			return ""
		} else if entered[name] {
			return name
		}
		entered[name] = true
		properties := types[name].Schema.Properties
		for _, key := range slices.Sorted(maps.Keys(properties)) {
			if looping := visit(properties[key].Ref); looping != "" {
				return looping
			}
			if fields[name] += 1 + fields[properties[key].Ref]; fields[name] > maxFields {
				return name
			}
		}
		left[name] = true
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		lacks := func(key string) bool { _, found := types[name].Schema.Properties[key]; return !found }
		if lacks("apiVersion") || lacks("kind") || lacks("metadata") {
			continue
		}
		if looping := visit(name); looping != "" {
			return looping
		}
	}
	return ""
}

// loopingReference returns a reference in an OpenAPI document that leads to
// nothing but references. A type that contains itself is no trouble there.
func loopingReference(doc any) string {
	ends := map[string]bool{"": true}
	for _, ref := range slices.Sorted(slices.Values(references(doc, nil))) {
		chain := map[string]bool{}
		for ; !ends[ref]; ref = referenceAt(doc, ref) {
			if chain[ref] {
				return ref
			}
			chain[ref] = true
		}
		maps.Copy(ends, chain)
	}
	return ""
}

func references(value any, found []string) []string {
	fields, _ := value.(object.Fields)
	if ref, isText := fields["$ref"].(string); isText {
		found = append(found, ref)
	}
	for _, child := range fields {
		found = references(child, found)
	}
	return found
}

// referenceAt returns the reference in the schema that another one points to.
func referenceAt(doc any, ref string) string {
	_, pointer, _ := strings.Cut(ref, "#/")
	fields, _ := doc.(object.Fields)
	for key := range strings.SplitSeq(pointer, "/") {
		fields, _ = fields[strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~")].(object.Fields)
	}
	next, _ := fields["$ref"].(string)
	return next
}
