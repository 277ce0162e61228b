package build

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/source/remote"
)

// localize fetches what a layer names by an address, and puts a relative path in its
// place. So kustomize, which would fetch without any check, never sees an address.
func (s *scan) localize(l *Layer) {
	k := &l.Spec
	all := func(wanted accepts, lists ...[]string) {
		for _, refs := range lists {
			for i, ref := range refs {
				refs[i] = s.fetch(l, ref, wanted)
			}
		}
	}
	all(aFile, k.Crds, k.Configurations)
	all(either, k.Generators, k.Transformers, k.Validators)
	for _, patches := range [][]types.Patch{k.Patches, k.PatchesJson6902} {
		for i, p := range patches {
			if isAddress(p.Path, false) { // the applier's list is shared
				patches[i].Path = s.fetch(l, p.Path, aFile)
			}
		}
	}
	for i, ref := range k.PatchesStrategicMerge {
		k.PatchesStrategicMerge[i] = types.PatchStrategicMerge(s.fetch(l, string(ref), aFile))
	}
	for i, r := range k.Replacements {
		k.Replacements[i].Path = s.fetch(l, r.Path, aFile)
	}
	if ref, found := k.OpenAPI["path"]; found {
		k.OpenAPI["path"] = s.fetch(l, ref, aFile)
	}
	l.fetched = IsRemote(l.Dir) || len(l.addresses) > 0
	all(either, k.Resources)
	all(aFolder, k.Components)
	data := func(from types.KvPairSources) {
		all(aFile, from.EnvSources)
		for i, entry := range from.FileSources {
			if key, ref := FileSource(entry); isAddress(ref, false) && !isAddress(key, false) {
				from.FileSources[i] = key + "=" + s.fetch(l, ref, aFile)
			}
		}
	}
	for _, g := range k.ConfigMapGenerator {
		data(g.KvPairSources)
	}
	for _, g := range k.SecretGenerator {
		data(g.KvPairSources)
	}
}

// fetch returns the entry that stands for an address, and any other entry as it is.
func (s *scan) fetch(l *Layer, ref string, wanted accepts) string {
	if s.err != nil || !isAddress(ref, wanted != aFile) {
		return ref
	}
	if s.addresses++; s.addresses > maxAddresses {
		s.refuse(l, ref, "the build has more than %d remote bases and files; copy some into the repository", maxAddresses)
		return ref
	}
	m := s.remotes.mount(ref, wanted)
	switch {
	case errors.Is(m.err, context.Canceled):
		s.fail(m.err)
	case m.err != nil:
		s.refuse(l, ref, "%s cannot be fetched: %v", remote.WithoutCredentials(ref), m.err)
	}
	return s.refer(l, m.entry, ref)
}

// refer returns the entry by which a layer names something mounted, in place of what was written.
func (s *scan) refer(l *Layer, name, written string) string {
	local, err := filepath.Rel(path.Join(mount, l.Dir), path.Join(mount, name))
	s.fail(err)
	if l.addresses == nil {
		l.addresses = map[string]string{}
	}
	l.addresses[filepath.ToSlash(local)] = written
	return filepath.ToSlash(local)
}

// Fetched reports whether something remote may have a part in one of the result's objects.
func (r *Result) Fetched(o *Origin) bool {
	return IsRemote(o.Document.File) || r.fetches && len(o.Copies) > 0 ||
		slices.ContainsFunc(o.Layers, func(l *Layer) bool { return l.fetched }) ||
		slices.ContainsFunc(o.Generators, func(g Generator) bool {
			return slices.ContainsFunc(generatorRefs(g.Args.KvPairSources), func(ref string) bool { return g.Layer.addresses[ref] != "" })
		})
}
