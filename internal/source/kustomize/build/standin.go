package build

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
)

// A chart that fails is left out of the build. But kustomize insists on the objects that a layer's
// patches, replicas and merging generators name, so empty ones stand in for those that are missing.

// StandsIn reports whether the object only holds the place of one that a failed chart may render.
func (s *Origin) StandsIn() bool { return s.Chart != nil && s.Chart.Render == nil }

// standIn adds one to a layer's origins, unless they have the object or no chart has failed.
func (s *scan) standIn(l *Layer, origins []*Origin, apiVersion string, id object.ID) []*Origin {
	if len(s.result.Unrendered) == 0 || slices.ContainsFunc(origins, func(origin *Origin) bool {
		return origin.ID.Kind == id.Kind && origin.wasNamed(id.Name, id.Namespace)
	}) {
		return origins
	}
	metadata := object.Fields{"name": id.Name}
	if id.Namespace != "" {
		metadata["namespace"] = id.Namespace
	}
	text, _ := json.Marshal(object.Fields{"apiVersion": apiVersion, "kind": id.Kind, "metadata": metadata}) // it has only text
	return append(origins, s.list(l, &Chart{Entry: l.Place}, rootFor(fmt.Sprint(l.File, id)), text)...)
}

// standInForTransformers adds those that the layer's patches and replicas need.
func (s *scan) standInForTransformers(l *Layer, origins []*Origin) []*Origin {
	if len(s.result.Unrendered) == 0 {
		return origins
	}
	added := cmp.Or(l.added, &Layer{}).Spec
	patches := slices.Concat(l.Spec.Patches, added.Patches)
	for _, entry := range l.Spec.PatchesStrategicMerge {
		patches = append(patches, mergePatch(entry))
	}
	for _, entry := range slices.DeleteFunc(patches, func(p types.Patch) bool { return p.Target != nil }) {
		values, _ := parse([]byte(entry.Patch)) // a fault shows when the patch is applied
		if entry.Path != "" {
			_, values = s.support(l, entry.Path)
		}
		for _, value := range values {
			if id, named := object.Identify(object.AsMap(value)); named {
				origins = s.standIn(l, origins, fmt.Sprint(object.AsMap(value)["apiVersion"]), id)
			}
		}
	}
	for _, entry := range slices.Concat(l.Spec.Replicas, added.Replicas) {
		if !slices.ContainsFunc(origins, func(origin *Origin) bool {
			return (origin.HasHadName(entry.Name) || l.Naming().Apply(origin.Final).Name == entry.Name) &&
				slices.Contains([]string{"Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"}, origin.ID.Kind)
		}) {
			origins = s.standIn(l, origins, "apps/v1", object.ID{Kind: "Deployment", Name: entry.Name})
		}
	}
	return origins
}
