package folder

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// layout is how the applier gets from the folder that it builds to the target's.
type layout struct {
	// directory is set if it reads every file as it stands, and runs no kustomize.
	directory bool
	// above has the kustomizations on the way, outermost first.
	above []string
}

func (f *Folder) findLayout() (l layout, err error) {
	c := f.config.Context
	if c == nil {
		return l, nil
	}
	l.directory = c.Tool.Kustomizes() != render.Always
	for dir := f.config.Path; c.Covers(dir); dir = path.Dir(dir) {
		for _, base := range konfig.RecognizedKustomizationFileNames() {
			entry, exists, err := f.work.stat(path.Join(dir, base))
			if err != nil {
				return l, err
			}
			if exists = exists && entry.Kind != gitrepo.Dir; exists && dir != f.config.Path {
				l.above = slices.Insert(l.above, 0, path.Join(dir, base))
			}
			l.directory = l.directory && (!exists || dir != c.Path || c.Tool.Kustomizes() == render.Never)
		}
		if dir == "." {
			break
		}
	}
	return l, nil
}

// standsAlone reports whether the applier takes a kustomization just as it builds by itself.
func (f *Folder) standsAlone(dir string) bool {
	if c := f.config.Context; c.Transforms() || c != nil && c.Namespace != "" {
		return false
	}
	for _, name := range slices.Backward(f.layout.above) {
		content, _ := f.work.Read(name) // an error comes back in the build
		if outline := build.OutlineOf(name, content); !outline.ListOnly || !slices.Contains(outline.Paths, dir) {
			return false
		}
		dir = path.Dir(name)
	}
	return true
}

// needsBuild reports whether the files outside the folder's kustomizations can
// only be rendered together, and not one document at a time.
func (f *Folder) needsBuild() bool {
	c := f.config.Context
	switch {
	case c == nil || f.layout.directory || f.inOverlay(f.config.Path):
		return false
	case c.Transforms() || len(f.layout.above) > 0:
		return true
	case c.Namespace == "":
		return false
	}
	for id := range f.plain.index.documents {
		// kustomize also puts the namespace into fields of these.
		if slices.Contains([]string{
			"Namespace", "RoleBinding", "ClusterRoleBinding", "APIService", "CustomResourceDefinition",
			"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
		}, id.Kind) {
			return true
		}
	}
	return len(f.overlays) > 0
}

// buildLoose hands those files to an overlay that has no kustomization of its own, if they need it.
func (f *Folder) buildLoose() error {
	if !f.needsBuild() {
		return nil
	}
	if len(f.plain.index.files) == 0 {
		if soon, err := f.needsKustomization(); soon || err != nil {
			return err
		}
	}
	for _, name := range sortedKeys(f.plain.index.files) {
		f.plain.index.drop(name)
		f.plain.index.addFile(name)
	}
	o := f.newOverlay(f.config.Path)
	o.applied = true
	for _, other := range f.overlays {
		o.apart = append(o.apart, other.dir)
	}
	f.overlays = append(f.overlays, o)
	return o.load()
}

// relays reports whether a changed file may change the layout.
func (f *Folder) relays(name string) bool {
	c := f.config.Context
	return c != nil && build.IsKustomization(name) && c.Covers(name) && Overlap(path.Dir(name), f.config.Path)
}

// homeNamespace is that of the documents that name none.
func (c *Config) homeNamespace() string {
	if c.Context == nil {
		return c.Namespace
	}
	return cmp.Or(c.Context.Namespace, c.Context.DefaultNamespace, c.Namespace)
}

// suppliesNamespace reports whether the applier would give a namespace to a document that names none.
func (c *Config) suppliesNamespace(namespace string) bool {
	return c.Context != nil && namespace == cmp.Or(c.Context.Namespace, c.Context.DefaultNamespace)
}

// isHomeless reports whether a document may be an object's, but nothing says which namespace it is in.
func (c *Config) isHomeless(declared, id object.ID) bool {
	return declared.Namespace == "" && id.Namespace != "" && c.homeNamespace() == ""
}

const homelessReason = "its document names no namespace, and the target has no single one; set metadata.namespace in Git"

// flatPlacement replaces the default where the applier reads no subfolders.
const flatPlacement = "{namespace}_{resource}_{name}.yaml"

// place returns the file of a new document that no kustomization lists.
func (c *Config) place(o *object.Object) string {
	name := path.Join(c.Path, c.Placement.path(o))
	if c.Context.Reads(name, nil) || c.Placement.template(o) != DefaultPlacement {
		return name
	}
	if flat := path.Join(c.Path, expand(flatPlacement, o)); c.Context.Reads(flat, nil) {
		return flat
	}
	return name
}

func (c *Config) unreadReason() string {
	remedy := c.Context.Tool.ReadRemedy()
	return fmt.Sprintf("%s would not read a new document in this file; %s", c.applierName(), remedy)
}
