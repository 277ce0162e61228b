package flux

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/kustomize"
	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/workspace"
)

// Builder is how Flux turns a folder into objects.
type Builder struct {
	// Ignore has the GitRepository's patterns for the files to leave out.
	Ignore string
	// Sparse has the beginnings of the only paths that the GitRepository checks out, unless it is empty.
	Sparse   []string
	Decrypts bool
	// patterns are those of the .sourceignore files and then of Ignore, once Configure has read them.
	patterns []gitignore.Pattern
}

// Kustomizes implements [render.Tool].
func (Builder) Kustomizes() render.When { return render.Always }

// Reads implements [render.Tool].
func (b Builder) Reads(_, name string, _ []byte) bool {
	ext := path.Ext(name)
	checkedOut := func(start string) bool { return strings.HasPrefix(name, strings.TrimPrefix(start, "./")) }
	return (ext == ".yaml" || ext == ".yml") && (len(b.Sparse) == 0 || slices.ContainsFunc(b.Sparse, checkedOut)) &&
		!gitignore.NewMatcher(b.patterns).Match(strings.Split(name, "/"), false)
}

// ReadRemedy implements [render.Tool].
func (Builder) ReadRemedy() string {
	return "let spec.placement name a .yaml file that Flux checks out and does not ignore"
}

// CannotDecrypt implements [render.Tool].
func (b Builder) CannotDecrypt(secret object.Fields) string {
	const optOut = "kustomize.toolkit.fluxcd.io/decrypt"
	switch {
	case !b.Decrypts:
		return "would fail on a SOPS document; set its spec.decryption.provider to sops, with a secretRef for the private key"
	case object.AsMap(object.AsMap(secret["metadata"])["annotations"])[optOut] != nil:
		return "may apply it as ciphertext, because of its annotation " + optOut + "; remove that, or add the Secret to spec.ignore.objects"
	}
	return ""
}

// CannotInflate implements [render.Tool]. Flux builds with kustomize's plugins turned off, and has no setting for it.
func (Builder) CannotInflate() string {
	return "cannot build helmCharts; use a HelmRelease instead"
}

// IsSettings implements [render.Tool].
func (Builder) IsSettings(dir, name string) bool {
	return path.Base(name) == sourceignore.IgnoreFile && (workspace.Within(dir, name) || workspace.Within(path.Dir(name), dir))
}

// Configure implements [render.Tool]. Any pattern of the user's turns off Flux's default ones.
func (b Builder) Configure(c *render.Context, files workspace.Files) (*render.Context, error) {
	entries, err := files.List(c.Path)
	if err != nil {
		return nil, err
	}
	for dir := c.Path; dir != "."; {
		dir = path.Dir(dir)
		entry, exists, err := workspace.Lookup(files, path.Join(dir, sourceignore.IgnoreFile))
		if err != nil {
			return nil, err
		} else if exists {
			entries = append(slices.Clip(entries), entry)
		}
	}
	var names []string
	for _, entry := range entries {
		if b.IsSettings(c.Path, entry.Path) && entry.Kind == gitrepo.File && entry.Size <= workspace.MaxFileSize {
			names = append(names, entry.Path)
		}
	}
	// A later pattern wins, so a folder's file must follow those of its parents.
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	b.patterns = nil
	for _, name := range names {
		content, err := files.Read(name)
		if err != nil {
			return nil, err
		}
		segments := strings.Split(name, "/")
		b.patterns = append(b.patterns, sourceignore.ReadPatterns(bytes.NewReader(content), segments[:len(segments)-1])...)
	}
	if b.patterns = append(b.patterns, sourceignore.ReadPatterns(strings.NewReader(b.Ignore), nil)...); b.patterns == nil {
		b.patterns = sourceignore.DefaultPatterns(nil)
	}
	configured := *c
	configured.Tool = b
	return &configured, nil
}

// Context returns what a Kustomization adds to the files, short of its variables. Its source may be nil.
func Context(spec *kustomizev1.KustomizationSpec, source *sourcev1.GitRepository) *render.Context {
	b := Builder{Decrypts: spec.Decryption != nil && spec.Decryption.Provider == "sops"}
	if source != nil {
		b.Ignore, b.Sparse = ptr.Deref(source.Spec.Ignore, ""), source.Spec.SparseCheckout
	}
	c := &render.Context{
		Tool: b,
		// Flux keeps a path inside the artifact, as if that were the file system's root.
		Path:                    cmp.Or(path.Clean("/" + spec.Path)[1:], "."),
		Namespace:               spec.TargetNamespace,
		NamePrefix:              spec.NamePrefix,
		NameSuffix:              spec.NameSuffix,
		Components:              spec.Components,
		IgnoreMissingComponents: spec.IgnoreMissingComponents,
	}
	for _, given := range spec.Images {
		image := types.Image{Name: given.Name, NewName: cmp.Or(given.NewName, render.Keep), NewTag: given.NewTag, Digest: given.Digest}
		if image.NewTag+image.Digest == "" {
			image.NewTag, image.Digest = render.Keep, render.Keep
		}
		c.Images = append(c.Images, image)
	}
	for _, patch := range spec.Patches {
		c.Patches = append(c.Patches, types.Patch{Patch: patch.Patch, Target: selector(patch.Target)})
	}
	if common := spec.CommonMetadata; common != nil {
		c.Labels, c.Annotations = common.Labels, common.Annotations
	}
	return c
}

func selector(s *kustomize.Selector) *types.Selector {
	if s == nil {
		return nil
	}
	return &types.Selector{
		ResId:              resid.ResId{Gvk: resid.Gvk{Group: s.Group, Version: s.Version, Kind: s.Kind}, Namespace: s.Namespace, Name: s.Name},
		LabelSelector:      s.LabelSelector,
		AnnotationSelector: s.AnnotationSelector,
	}
}
