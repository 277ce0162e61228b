package build

import (
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/workspace"
)

// generators adds the objects that a layer generates, and notes those that it merges into.
func (s *scan) generators(l *Layer, origins []*Origin) []*Origin {
	add := func(kind, list string, i int, args types.GeneratorArgs) {
		at := -1
		if !s.visit(l, origins) {
			return
		}
		if args.Behavior == "merge" || args.Behavior == "replace" {
			origins = s.standIn(l, origins, "v1", object.ID{Kind: kind, Namespace: args.Namespace, Name: args.Name})
			at = slices.IndexFunc(origins, func(origin *Origin) bool {
				return origin.ID.Kind == kind && origin.wasNamed(args.Name, args.Namespace)
			})
		}
		if at < 0 {
			at, origins = len(origins), append(origins, s.newOrigin(l.File, object.ID{Kind: kind, Namespace: args.Namespace, Name: args.Name}, workspace.Place{}, nil))
		}
		origins[at].Generators = append(origins[at].Generators, Generator{Layer: l, Place: l.At(list, i), Args: args})
		s.generatorData(l, args.KvPairSources)
	}
	for i, args := range l.Spec.ConfigMapGenerator {
		add("ConfigMap", "configMapGenerator", i, args.GeneratorArgs)
	}
	for i, args := range l.Spec.SecretGenerator {
		s.secrets = true
		add("Secret", "secretGenerator", i, args.GeneratorArgs)
	}
	return origins
}

// generatorRefs returns the files that a generator reads.
func generatorRefs(from types.KvPairSources) []string {
	refs := slices.Clone(from.EnvSources)
	for _, entry := range from.FileSources {
		_, file := FileSource(entry)
		refs = append(refs, file)
	}
	return refs
}

func (s *scan) generatorData(l *Layer, from types.KvPairSources) {
	for _, ref := range generatorRefs(from) {
		if entry, found := s.resolve(l, ref, false); found {
			s.read(entry, Support)
		}
	}
}
