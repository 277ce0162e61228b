package build

import (
	"strings"

	"sigs.k8s.io/kustomize/api/hasher"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"backflow.dev/backflow/internal/object"
)

const (
	hashLength = 10
	hashRunes  = "2456789bcdfghkmt"
)

// CutHash returns a name without the suffix that a generator may have given it.
func CutHash(name string) (stem string, found bool) {
	at := len(name) - hashLength
	if at < 2 || name[at-1] != '-' || strings.Trim(name[at:], hashRunes) != "" {
		return name, false
	}
	return name[:at-1], true
}

// HasOwnHash reports whether a ConfigMap or Secret is as a generator made it:
// its name ends in the hash of its data.
func HasOwnHash(manifest object.Fields) bool {
	id, _ := object.Identify(manifest)
	if _, found := CutHash(id.Name); !found || id.Group != "" || id.Kind != "ConfigMap" && id.Kind != "Secret" {
		return false
	}
	node, err := kyaml.FromMap(manifest)
	if err != nil {
		return false
	}
	hash, err := (&hasher.Hasher{}).Hash(node)
	return err == nil && strings.HasSuffix(id.Name, hash)
}
