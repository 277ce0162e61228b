package render

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/object"
)

// standIn starts the name of a component that exists only in memory.
const standIn = ".deprecated-"

// serve gives kustomize a layer without deprecated fields, for each of which it
// would write to standard error on every build.
//
// The two old kinds of patch differ from patches in when they run, and in how
// they merge. So the same plugins run them, in components of their own that
// keep the order.
func (s *scan) serve(l *Layer) {
	k := l.Spec
	if len(l.CommonLabels) > 0 {
		k.Labels = append(slices.Clip(k.Labels), types.Label{Pairs: l.CommonLabels, IncludeSelectors: true})
	}
	if l.added != nil {
		k = s.context.merged(k, l.added.Spec)
	}
	absolute := func(ref string) string {
		if ref == "" {
			return ""
		}
		return path.Join(mount, l.Dir, ref)
	}
	include := func(name string, component types.Kustomization) {
		component.TypeMeta = types.TypeMeta{APIVersion: types.ComponentVersion, Kind: types.ComponentKind}
		s.serveSpec(path.Join(l.Dir, standIn+name, konfig.DefaultKustomizationFileName()), component)
		k.Components = append(slices.Clip(k.Components), standIn+name)
	}
	if len(l.mergePatches) > 0 {
		var paths []string
		for _, entry := range l.mergePatches {
			if paths = append(paths, string(entry)); !isInlinePatch(string(entry)) {
				paths[len(paths)-1] = absolute(string(entry))
			}
		}
		include("merge", types.Kustomization{Transformers: []string{s.builtin("PatchStrategicMergeTransformer", 0, object.Fields{"paths": paths})}})
	}
	if len(l.jsonPatches) > 0 {
		first := types.Kustomization{
			Namespace: k.Namespace, NamePrefix: k.NamePrefix, NameSuffix: k.NameSuffix,
			Labels: k.Labels, CommonAnnotations: k.CommonAnnotations,
		}
		for _, patch := range k.Patches {
			patch.Path = absolute(patch.Path)
			first.Patches = append(first.Patches, patch)
		}
		for i, patch := range l.jsonPatches {
			config := object.Fields{"target": patch.Target, "path": absolute(patch.Path), "jsonOp": patch.Patch}
			first.Transformers = append(first.Transformers, s.builtin("PatchJson6902Transformer", i, config))
		}
		include("json", first)
		k.Namespace, k.NamePrefix, k.NameSuffix, k.Labels, k.CommonAnnotations, k.Patches = "", "", "", nil, nil, nil
	}
	s.serveSpec(cmp.Or(l.File, path.Join(l.Dir, konfig.DefaultKustomizationFileName())), k)
}

func (s *scan) builtin(kind string, n int, config object.Fields) string {
	config["apiVersion"], config["kind"] = konfig.BuiltinPluginApiVersion, kind
	config["metadata"] = object.Fields{"name": "patch-" + strconv.Itoa(n)}
	text, err := yaml.Marshal(config)
	s.fail(err)
	return string(text)
}

// serveSpec always writes resources, so that an empty kustomization builds to
// nothing, as it does for Flux.
func (s *scan) serveSpec(name string, k types.Kustomization) {
	text, err := json.Marshal(struct {
		types.Kustomization
		Resources []string `json:"resources"`
	}{k, append([]string{}, k.Resources...)})
	s.fail(err)
	s.served[name] = text
}
