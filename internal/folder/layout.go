package folder

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/plain"
	"backflow.dev/backflow/internal/workspace"
)

// layout is how the applier gets from the folder that it builds to the target's, and what is in that.
type layout struct {
	// verbatim is set if it reads every file as it stands, and runs no kustomize.
	verbatim bool
	// above has the kustomizations on the way, outermost first.
	above []string
	// charts are the subfolders that are Helm charts.
	charts []string
	// broken is why no source may be opened, if so.
	broken *model.Problem
}

// load finds the folder's sources.
func (f *Folder) load() error {
	f.overlays, f.layout = nil, layout{}
	entries, err := f.work.List(f.config.Path)
	if err != nil {
		return fmt.Errorf("listing %s: %w", f.config.Path, err)
	}
	if f.target.Context, err = f.config.Context.In(f.work); err == nil {
		f.layout, err = f.findLayout()
	}
	if fault, found := errors.AsType[*render.Error](err); found {
		f.target.Context, entries = f.config.Context, nil
		f.layout.broken = &model.Problem{File: fault.File, Line: fault.Line, Reason: fault.Reason}
	} else if err != nil {
		return err
	}
	markers := slices.DeleteFunc(slices.Clone(entries), func(entry gitrepo.Entry) bool { return !f.isMarker(entry.Path) })
	// Where a folder has both, the kustomization counts, and may build the chart.
	rank := func(name string) int {
		if build.IsKustomization(name) {
			return 2 * strings.Count(name, "/")
		}
		return 2*strings.Count(name, "/") + 1
	}
	slices.SortFunc(markers, func(a, b gitrepo.Entry) int {
		return cmp.Or(cmp.Compare(rank(a.Path), rank(b.Path)), cmp.Compare(a.Path, b.Path))
	})
	for _, marker := range markers {
		switch dir := path.Dir(marker.Path); {
		case !f.isLoose(marker.Path):
		case !build.IsKustomization(marker.Path):
			f.layout.charts = append(f.layout.charts, dir)
		default:
			if err := f.addOverlay(kustomize.Unit{Dir: dir, Applied: !f.standsAlone(dir)}); err != nil {
				return err
			}
		}
	}
	if f.plain, err = plain.Open(f.target, looseView{f}, entries); err != nil {
		return err
	}
	if err := f.buildLoose(); err != nil {
		return err
	}
	f.releases.Update()
	if dir := f.config.Path; slices.Contains(f.layout.charts, dir) && !f.installs(dir) && len(f.Faults()) == 0 {
		f.layout.broken = new(chartProblem(dir))
	}
	return nil
}

// installs reports whether anything of the folder renders the chart in dir.
func (f *Folder) installs(dir string) bool {
	name := path.Join(dir, chart.File)
	return f.releases.Reads(name) || looseView{f}.Use(name) != build.Unused
}

func chartProblem(dir string) model.Problem {
	return model.Problem{File: path.Join(dir, chart.File), Reason: "this folder is a Helm chart, whose templates are never written, and nothing is known to install it; " +
		"point spec.path at the folder with its HelmRelease, or spec.applier at its Application"}
}

// isMarker reports whether a file makes its folder a source of its own.
func (f *Folder) isMarker(name string) bool {
	return path.Base(name) == chart.File || build.IsKustomization(name) && !f.layout.verbatim && !f.target.Context.Overlooks(path.Dir(name))
}

func (f *Folder) addOverlay(unit kustomize.Unit) error {
	unit.Cluster = f.config.Releases.Capabilities
	o, err := kustomize.Open(f.target, f.neighbours, unit)
	f.overlays = append(f.overlays, o)
	return err
}

// overlayOf returns nil for a path that is in none.
func (f *Folder) overlayOf(name string) *kustomize.Overlay {
	for _, o := range f.overlays {
		if workspace.Within(o.Dir, name) {
			return o
		}
	}
	return nil
}

func (f *Folder) isLoose(name string) bool {
	return name != f.config.Path && workspace.Within(f.config.Path, name) && f.overlayOf(name) == nil &&
		!slices.ContainsFunc(f.layout.charts, func(dir string) bool { return workspace.Within(dir, name) })
}

// looseView is the folder as its loose manifests see it.
type looseView struct{ *Folder }

func (v looseView) IsLoose(file string) bool { return v.isLoose(file) }

func (v looseView) Use(file string) (use build.Use) {
	for _, o := range v.overlays {
		use = max(use, o.Use(file))
	}
	return use
}

func (v looseView) IsListed(file string) bool {
	listed, err := v.neighbours.Lists(file)
	return listed || err != nil // an empty file does no harm
}

func (f *Folder) findLayout() (l layout, err error) {
	c := f.target.Context
	l.verbatim = c != nil && c.Tool.Kustomizes() != render.Always
	for dir := f.config.Path; ; dir = path.Dir(dir) {
		for _, base := range append(konfig.RecognizedKustomizationFileNames(), chart.File) {
			entry, exists, err := workspace.Lookup(f.work, path.Join(dir, base))
			switch {
			case err != nil:
				return l, err
			case !exists || entry.Kind == gitrepo.Dir:
			case base == chart.File && workspace.Within(path.Join(dir, "templates"), f.config.Path):
				problem := chartProblem(dir)
				return l, &render.Error{File: problem.File, Reason: problem.Reason}
			case base != chart.File && c.Covers(dir):
				if dir != f.config.Path {
					l.above = slices.Insert(l.above, 0, entry.Path)
				}
				l.verbatim = l.verbatim && (dir != c.Path || c.Tool.Kustomizes() == render.Never)
			}
		}
		if dir == "." {
			break
		}
	}
	if f.liesBeside() {
		l.above, err = f.way()
		l.verbatim = l.verbatim && len(l.above) == 0
	}
	return l, err
}

// liesBeside reports whether only a kustomization's reference can lead the applier to the folder.
func (f *Folder) liesBeside() bool {
	return f.config.Context != nil && !workspace.Overlap(f.config.Context.Path, f.config.Path)
}

func (f *Folder) way() ([]string, error) {
	links, err := f.neighbours.Links()
	return links.Way(f.target.Context, f.config.Path), err
}

// standsAlone reports whether the applier takes a kustomization just as it builds by itself.
func (f *Folder) standsAlone(dir string) bool {
	if c := f.target.Context; c.Transforms() || c != nil && c.Namespace != "" {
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
	c := f.target.Context
	switch {
	case c == nil || f.layout.verbatim || f.layout.broken != nil || f.overlayOf(f.config.Path) != nil:
		return false
	case c.Transforms() || len(f.layout.above) > 0:
		return true
	case c.Namespace == "":
		return false
	}
	return len(f.overlays) > 0 || slices.ContainsFunc(f.plain.Objects(), func(id object.ID) bool {
		// kustomize also puts the namespace into fields of these.
		return slices.Contains([]string{
			"Namespace", "RoleBinding", "ClusterRoleBinding", "APIService", "CustomResourceDefinition",
			"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
		}, id.Kind)
	})
}

// buildLoose hands those files to an overlay that has no kustomization of its own, if they need it.
func (f *Folder) buildLoose() (err error) {
	if !f.needsBuild() {
		return nil
	}
	if f.work.IsEmpty() {
		if soon, err := f.needsKustomization(); soon || err != nil {
			return err
		}
	}
	unit := kustomize.Unit{Dir: f.config.Path, Applied: true, Apart: slices.Clone(f.layout.charts)}
	for _, other := range f.overlays {
		unit.Apart = append(unit.Apart, other.Dir)
	}
	if f.plain, err = plain.Open(f.target, looseView{f}, nil); err != nil {
		return err
	}
	return f.addOverlay(unit)
}

// reshapes reports whether a changed file may change which sources the folder has, or how they are built.
func (f *Folder) reshapes(name string) bool {
	dir := path.Dir(name)
	switch {
	case f.config.Context.IsSettings(name), build.IsKustomization(name) && f.config.Context.Covers(name) && workspace.Overlap(dir, f.config.Path):
		return true
	case path.Base(name) == chart.File:
		return workspace.Overlap(dir, f.config.Path)
	case build.IsKustomization(name) && f.liesBeside() && !workspace.Within(f.config.Path, name):
		way, err := f.way()
		return err != nil || slices.Contains(f.layout.above, name) || !slices.Equal(way, f.layout.above)
	case !build.IsKustomization(name) || !workspace.Within(f.config.Path, name):
		return false
	}
	_, exists, _ := workspace.Lookup(f.work, name) // an error comes back when the folder is loaded
	return !exists || f.overlayOf(dir) == nil
}
