// Package patch writes one changed field into a document, a strategic merge patch or a JSON patch.
package patch

import (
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
