package build

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/workspace"
)

// pluginConfig has every field through which a built-in plugin reads a file.
type pluginConfig struct {
	types.KvPairSources
	Path           string                   `json:"path"`
	Paths          []string                 `json:"paths"`
	TargetFilePath string                   `json:"targetFilePath"`
	Replacements   []types.ReplacementField `json:"replacements"`
	Patch          string                   `json:"patch"`
	Patches        string                   `json:"patches"`
	JSONOp         string                   `json:"jsonOp"`
	Target         *types.Selector          `json:"target"`
}

// Text is read here with kustomize's own parser, so that the two cannot disagree
// on what is a path.
func factory() *resource.Factory {
	openapi.Schema() // loaded later, it would be written while other scans read it
	return provider.NewDefaultDepProvider().GetResourceFactory()
}

func isInlinePatch(entry string) bool {
	if _, err := parse([]byte(entry)); err != nil {
		return false
	}
	_, err := factory().SliceFromBytes([]byte(entry))
	return err == nil
}

// plugins vets an entry of generators, transformers or validators. They run in
// layer l, and are listed by from, which is l or a folder of settings below it.
func (s *scan) plugins(l, from *Layer, ref string, origins []*Origin) {
	if _, err := parse([]byte(ref)); err == nil && from == l {
		if configs, err := resmap.NewFactory(factory()).NewResMapFromBytes([]byte(ref)); err == nil {
			s.configs(l, l.File, configs.Resources(), nil, origins)
			return
		}
	}
	entry, found := s.resolve(from, ref, true)
	if !found {
		return
	}
	if entry.Kind == gitrepo.File {
		file := s.documents(entry, Support)
		configs, err := factory().SliceFromBytes(file.content)
		if err != nil {
			s.fail(&render.Error{File: entry.Path, Reason: "each document needs apiVersion, kind and metadata.name; complete them"})
		}
		s.configs(l, entry.Path, configs, file.values, origins)
		return
	}
	settings := s.enter(from, ref, entry.Path)
	if settings == nil {
		return
	}
	if !settings.listOnly {
		s.refuse(settings, "", "it changes the settings of plugins, so Backflow cannot tell what they would read; let it list resources only")
	}
	for _, ref := range settings.Spec.Resources {
		s.plugins(l, settings, ref, origins)
	}
	s.serve(settings)
}

// configs vets the plugins of a file, whose documents have the values.
func (s *scan) configs(l *Layer, file string, configs []*resource.Resource, values []any, origins []*Origin) {
	for _, config := range configs {
		kind := config.GetKind()
		if config.GetApiVersion() != konfig.BuiltinPluginApiVersion || strings.HasPrefix(kind, "Helm") {
			s.fail(&render.Error{File: file, Reason: fmt.Sprintf("%s is a plugin, and Backflow runs no program; commit its output instead", kind)})
			return
		}
		s.secrets = s.secrets || kind == "SecretGenerator"
		var c pluginConfig
		if text, err := config.AsYAML(); err != nil || yaml.Unmarshal(text, &c) != nil {
			s.fail(&render.Error{File: file, Reason: fmt.Sprintf("the settings of %s are not valid; correct them", kind)})
			return
		}
		s.generatorData(l, c.KvPairSources)
		s.replacements(l, c.Replacements, origins)
		for _, ref := range slices.Concat(c.Paths, []string{c.Path, c.TargetFilePath}) {
			if ref != "" && (!slices.Contains(c.Paths, ref) || !isInlinePatch(ref) || ref == c.Path || ref == c.TargetFilePath) {
				s.support(l, ref)
			}
		}
		for _, inline := range []string{c.Patch, c.Patches, c.JSONOp} {
			s.patch(l, Last, workspace.Place{File: file}, types.Patch{Patch: inline}, nil)
		}
		position := slices.IndexFunc(values, func(value any) bool {
			fields, _ := value.(object.Fields)
			id, _ := object.Identify(fields)
			return id.Kind == kind && id.Name == config.GetName()
		})
		if kind == "PatchTransformer" && position >= 0 {
			text := workspace.Place{File: file, Document: position}.At("patch")
			s.patch(l, Last, text, types.Patch{Path: c.Path, Patch: c.Patch, Target: c.Target}, origins)
		}
	}
}
