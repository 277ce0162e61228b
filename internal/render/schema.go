package render

import (
	"fmt"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"backflow.dev/backflow/internal/object"
)

//nolint:gochecknoglobals // kustomize has one schema for the process, so its guard must be as wide
var schemaLock sync.RWMutex

// withSchema calls into kustomize, and turns its panics into errors. Calls that
// use the built-in schema run together. One that brings its own runs alone, and
// leaves no trace of it.
func withSchema(own bool, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize gave up: %v", cause)
		}
	}()
	if own {
		schemaLock.Lock()
		defer schemaLock.Unlock()
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	} else {
		schemaLock.RLock()
		defer schemaLock.RUnlock()
		openapi.Schema() // loaded lazily, it would be written while others read it
	}
	return call()
}

// MergeKeys returns the keys by which a strategic merge patch finds the items
// of a list in a manifest, or nil if it does not.
func MergeKeys(manifest object.Fields, list object.Path) (keys []string) {
	apiVersion, _ := manifest["apiVersion"].(string)
	kind, _ := manifest["kind"].(string)
	steps := make([]string, len(list))
	for i, step := range list {
		if steps[i] = step.Key; step.Item != nil {
			steps[i] = openapi.Elements
		}
	}
	// A failure leaves no keys, which is the answer for any unknown list.
	_ = withSchema(false, func() error {
		schema := openapi.SchemaForResourceType(kyaml.TypeMeta{APIVersion: apiVersion, Kind: kind}).Lookup(steps...)
		if schema == nil {
			return nil
		}
		if strategy, found := schema.PatchStrategyAndKeyList(); strings.Contains(strategy, "merge") && len(found) > 0 {
			keys = found
		}
		return nil
	})
	return keys
}
