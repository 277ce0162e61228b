package patch

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"backflow.dev/backflow/internal/object"
)

// MergeKeys returns the keys by which a strategic merge patch finds the items
// of a list in a manifest, or nil if it does not.
func MergeKeys(manifest object.Fields, list object.Path) object.Keys {
	apiVersion, _ := manifest["apiVersion"].(string)
	kind, _ := manifest["kind"].(string)
	steps := make([]string, len(list))
	for i, step := range list {
		if steps[i] = step.Key; step.Item != nil {
			steps[i] = openapi.Elements
		}
	}
	schema := openapi.SchemaForResourceType(kyaml.TypeMeta{APIVersion: apiVersion, Kind: kind}).Lookup(steps...)
	if schema == nil {
		return nil
	}
	if strategy, keys := schema.PatchStrategyAndKeyList(); strings.Contains(strategy, "merge") && len(keys) > 0 {
		return keys
	}
	return nil
}

// EachField visits the fields of a manifest that can be edited: all but its identity and the keys of items.
func EachField(manifest object.Fields, visit func(object.Path, any)) {
	eachField(manifest, nil, manifest, visit)
}

func eachField(manifest object.Fields, at object.Path, value any, visit func(object.Path, any)) {
	if fields, isMap := value.(object.Fields); isMap && len(fields) > 0 {
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			below := at.Below(object.Step{Key: key})
			isKey := len(at) > 0 && slices.ContainsFunc(at[len(at)-1].Item, func(k object.MergeKey) bool { return k.Name == key })
			if !isKey && !slices.Contains([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, below.String()) {
				eachField(manifest, below, fields[key], visit)
			}
		}
		return
	}
	if list := object.AsList(value); len(list) > 0 {
		if keys := MergeKeys(manifest, at); keys.Identify(list) {
			for _, item := range list {
				eachField(manifest, at.Below(keys.Step(item)), item, visit)
			}
			return
		}
	}
	visit(at, value)
}
