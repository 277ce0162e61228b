package folder

import (
	"path"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

const emptyKustomization = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: []\n"

// Start gives a missing folder a kustomization, if it needs one and none is planned yet.
// It returns why the folder cannot be written, or nil.
func (f *Folder) Start() *model.Problem {
	if f.exists || f.broken != nil || f.config.Applier.IsZero() || f.overlayOf(f.config.Path) != nil {
		return f.broken
	}
	needed, err := f.needsKustomization()
	if err == nil && needed {
		f.work.Write(path.Join(f.config.Path, "kustomization.yaml"), []byte(emptyKustomization))
		err = f.addOverlay(kustomize.Unit{Dir: f.config.Path, Applied: !f.standsAlone(f.config.Path)})
	}
	if err != nil {
		return &model.Problem{File: f.config.Path, Reason: err.Error()}
	}
	return nil
}

// needsKustomization reports whether loose manifests would not build: a kustomization lists
// the folder, or an applier that makes none up is told to run kustomize on it.
func (f *Folder) needsKustomization() (bool, error) {
	if c := f.target.Context; c != nil && c.Tool.Kustomizes() == render.WithFile && c.Path == f.config.Path && (c.Namespace != "" || c.Transforms()) {
		return true, nil
	}
	return f.neighbours.Lists(f.config.Path)
}

// Keep adds a placeholder to a folder that would otherwise vanish from
// Git, or from the archive that an applier builds from.
func (f *Folder) Keep() {
	if f.config.Path == "." && (f.config.Applier.IsZero() || !f.work.IsEmpty()) {
		return
	}
	for name := range f.work.Names {
		base := path.Base(name)
		hidden := strings.Contains(strings.TrimPrefix(name, f.config.Path), "/.")
		if base == ".gitkeep" || base == ".keep" || build.IsKustomization(name) ||
			!hidden && (source.IsManifestName(name) || path.Ext(name) == ".md" || strings.HasPrefix(base, "README")) {
			return
		}
	}
	name := path.Join(f.config.Path, ".gitkeep")
	f.work.Write(name, []byte{})
}
