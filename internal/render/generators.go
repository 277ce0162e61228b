package render

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
)

// generators adds the objects that a layer generates, and notes those that it merges into.
func (s *scan) generators(l *Layer, sources []*Source) []*Source {
	add := func(kind, list string, i int, args types.GeneratorArgs) {
		at := -1
		if s.work(l.File, int64(len(sources))); s.err != nil {
			return
		}
		if args.Behavior == "merge" || args.Behavior == "replace" {
			at = slices.IndexFunc(sources, func(source *Source) bool {
				return source.ID.Kind == kind && source.wasNamed(args.Name, args.Namespace)
			})
		}
		if at < 0 {
			at, sources = len(sources), append(sources, newSource(object.ID{Kind: kind, Namespace: args.Namespace, Name: args.Name}, Place{}, nil))
			s.workOnObject(l.File, sources[at])
		}
		sources[at].Generators = append(sources[at].Generators, Generator{Layer: l, Place: l.At(list, i), Args: args})
		s.generatorData(l, args.KvPairSources, sources[at])
	}
	for i, args := range l.Spec.ConfigMapGenerator {
		add("ConfigMap", "configMapGenerator", i, args.GeneratorArgs)
	}
	for i, args := range l.Spec.SecretGenerator {
		s.secrets = true
		add("Secret", "secretGenerator", i, args.GeneratorArgs)
	}
	return sources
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

// generatorData reads a generator's files, and counts the keys that it gives an object.
func (s *scan) generatorData(l *Layer, from types.KvPairSources, source *Source) {
	read := func(ref string) []byte {
		if entry, found := s.resolve(l, ref, false); found {
			return s.read(entry, Support)
		}
		return nil
	}
	holds := func(key string, size int) {
		s.spent.grown[source] = append(s.spent.grown[source], growth{[]string{"data", key}, size})
	}
	keys := len(from.LiteralSources) + len(from.FileSources)
	for _, ref := range from.EnvSources {
		content := read(ref)
		keys += countLines(content)
		holds("*", len(content))
	}
	for _, entry := range from.FileSources {
		key, ref := FileSource(entry)
		holds(key, len(read(ref)))
	}
	for _, literal := range from.LiteralSources {
		key, value, _ := strings.Cut(literal, "=")
		holds(key, len(value))
	}
	s.workOnKeys(cmp.Or(l.File, l.Dir), source, keys)
}
