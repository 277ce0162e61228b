package build

import (
	"cmp"
	"encoding/json"
	"path"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
)

// serve gives kustomize a layer as the scan has it, with what the applier adds. It always writes
// resources, so that an empty kustomization builds to nothing, as it does for an applier that edits it first.
func (s *scan) serve(l *Layer) {
	k := l.Spec
	if l.added != nil {
		k = merged(k, l.added.Spec)
	}
	text, err := json.Marshal(struct {
		types.Kustomization
		Resources []string `json:"resources"`
	}{k, append([]string{}, k.Resources...)})
	s.fail(err)
	s.served[cmp.Or(l.File, path.Join(l.Dir, konfig.DefaultKustomizationFileName()))] = text
}
