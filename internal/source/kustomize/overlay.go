// Package kustomize is the source for a kustomization. Each changed field has a list of candidates,
// in a maintainer's order of preference, and package prove keeps the first that renders just that field.
package kustomize

import (
	"cmp"
	"errors"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
)

// Unit says what an overlay is built from.
type Unit struct {
	Dir string
	// Applied is set if it is built as a part of all that the applier builds. Dir then needs no kustomization file.
	Applied bool
	// Apart are the subfolders that other overlays have.
	Apart []string
	// Cluster, which may be nil, is what an applier tells Helm of the cluster. kustomize by itself tells it nothing.
	Cluster func() (chart.Capabilities, error)
}

// Overlay is a kustomization. It writes only below its own folder.
type Overlay struct {
	Unit
	target     *source.Target
	neighbours *Neighbours

	// remotes serves all of its builders, and changes only when the overlay is loaded.
	remotes *build.Remotes
	builder *build.Builder
	// otherBuilders are by the folder that they build.
	otherBuilders map[string]*build.Builder
	// view is the build with all that is planned. It is empty while broken is set.
	view   *view
	broken *model.Problem
}

// Open builds an overlay. It fails only if the repository does.
func Open(target *source.Target, neighbours *Neighbours, unit Unit) (*Overlay, error) {
	o := &Overlay{Unit: unit, target: target, neighbours: neighbours, remotes: build.NewRemotes(target.Fetcher)}
	o.builder = o.newBuilder()
	if c := target.Context; c != nil {
		if o.remotes.Cluster = unit.Cluster; c.Tool.CannotInflate() != "" {
			o.builder.NoCharts = target.ApplierName() + " " + c.Tool.CannotInflate()
		}
	}
	return o, o.load()
}

func (o *Overlay) newBuilder() *build.Builder {
	b := build.NewBuilder(o.target.Renderer)
	b.Remotes = o.remotes
	return b
}

// read returns a file that was just built.
func (o *Overlay) read(name string) []byte {
	content, _ := o.remotes.Beside(o.target.Work).Read(name)
	return content
}

func (o *Overlay) load() error {
	o.remotes.Forget()
	result, err := o.build()
	// A component in a subfolder yields nothing by itself.
	if err == nil && !o.Applied && result.Root().Spec.Kind == types.ComponentKind && o.Dir != o.target.Path {
		result = &build.Result{Inputs: result.Inputs}
	}
	o.view, o.broken = o.viewOf(result), nil
	o.neighbours.noteUse(o)
	if fault, found := errors.AsType[*render.Error](err); found {
		o.broken = &model.Problem{File: fault.File, Line: fault.Line, Reason: fault.Reason}
		return nil
	}
	return err
}

func (o *Overlay) build() (result *build.Result, err error) {
	if !o.Applied {
		return o.builder.Build(o.target.Work, o.Dir)
	}
	c := o.target.Context
	// An edit may have gone into the applier's own settings.
	if c.ImagesAt.File+c.ReplicasAt.File != "" {
		if c, err = c.In(o.target.Work); err != nil {
			return &build.Result{}, err
		}
	}
	return o.builder.BuildApplied(o.target.Work, c, o.Dir)
}

func (o *Overlay) viewOf(result *build.Result) *view {
	return newView(result, o.target.Context, o.claims)
}

// claims reports whether an object of the applier's build is the overlay's to mirror.
func (o *Overlay) claims(origin *build.Origin) bool {
	if origin.StandsIn() || !o.Applied {
		return !origin.StandsIn()
	}
	entry := origin.Place().File
	for _, l := range origin.Layers {
		if l.File != "" && l.Spec.Kind != "Component" && workspace.Within(o.target.Path, l.Dir) {
			entry = l.Dir
		}
	}
	inside := func(dir string) bool { return workspace.Within(dir, entry) }
	return inside(o.Dir) && !slices.ContainsFunc(o.Apart, inside)
}

// Broken returns why it yields nothing just now, or nil.
func (o *Overlay) Broken() *model.Problem { return o.broken }

// Use says what the build wants of a file.
func (o *Overlay) Use(name string) build.Use { return o.view.Inputs[name] }

// Files yields those that the build has read.
func (o *Overlay) Files(yield func(string) bool) {
	for name, use := range o.view.Inputs {
		if use >= build.Support && !yield(name) {
			return
		}
	}
}

// Reads reports whether a change to a file may change what it yields.
func (o *Overlay) Reads(name string) bool {
	c := o.target.Context
	mayBeListed := o.Applied && c.Covers(name) && (c.Reads(name, nil) || build.IsKustomization(name))
	// The applier lists no file that has a kustomization above it.
	for dir := name; mayBeListed && dir != c.Path && dir != "."; {
		dir = path.Dir(dir)
		mayBeListed = !slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(base string) bool {
			return o.view.Inputs[path.Join(dir, base)] == build.Support
		})
	}
	return mayBeListed || o.view.Inputs.AffectedBy(name)
}

// Outdated reports whether something outside the repository has changed that it is built from, or has come within reach.
func (o *Overlay) Outdated() bool { return o.remotes.Outdated() }

// Refresh implements [source.Source].
func (o *Overlay) Refresh(changed []string) (had []object.ID, err error) {
	if !slices.ContainsFunc(changed, o.Reads) && !o.Outdated() {
		return nil, nil
	}
	had = o.Objects()
	return had, o.load()
}

// Objects implements [source.Source].
func (o *Overlay) Objects() (ids []object.ID) {
	for _, r := range o.view.own {
		ids = append(ids, r.id)
	}
	return ids
}

// Holds implements [source.Source].
func (o *Overlay) Holds(id object.ID) bool { return len(o.lookup(id)) > 0 }

// Generated returns the present name of an object whose name ends in a hash of its content, given any of its names.
func (o *Overlay) Generated(id object.ID) (name string, found bool) {
	if _, hashed := build.CutHash(id.Name); hashed {
		if found := o.lookup(id); len(found) == 1 && found[0].Hashed {
			return found[0].id.Name, true
		}
	}
	return "", false
}

func (o *Overlay) lookup(id object.ID) (found []*rendered) {
	if id.Group == "" && (id.Kind == "ConfigMap" || id.Kind == "Secret") {
		id.Name = o.view.maskName(id.Name)
	}
	for _, r := range o.view.byName[source.Key(id)] {
		if declared := r.id; o.target.Gives(object.ID{Group: declared.Group, Kind: declared.Kind, Namespace: declared.Namespace, Name: id.Name}, id) {
			found = append(found, r)
		}
	}
	return found
}

// Find implements [source.Source].
func (o *Overlay) Find(id object.ID, live ...*object.Object) (*source.Manifest, *model.Problem) {
	if !o.Holds(id) && len(o.view.byName[source.Key(id)]) == 0 {
		return nil, nil
	}
	if err := o.wake(); err != nil {
		return nil, &model.Problem{Object: id, File: o.Dir, Reason: err.Error()}
	}
	switch found := o.lookup(id); len(found) {
	case 0:
		for _, r := range o.view.byName[source.Key(id)] {
			if reason := o.target.NearMiss(r.id, id); reason != "" {
				return nil, o.problem(id, r, nil, reason)
			}
		}
		return nil, nil
	case 1:
		return o.manifest(id, found[0], live...), nil
	default:
		return nil, source.Duplicate(o.manifest(id, found[0]), o.manifest(id, found[1]))
	}
}

// manifest spells generated names as the cluster does, which lags behind Git
// until somebody applies.
func (o *Overlay) manifest(id object.ID, r *rendered, live ...*object.Object) *source.Manifest {
	m := source.Manifest{Source: o, Unit: o.Dir, At: o.placeOf(r), Own: o.owns(r.Origin.Document.File), Built: r.Fields}
	m.At.File, m.Fetched = o.remotes.Show(m.At.File), o.view.Fetched(r.Origin)
	m.Blame = func(field object.Path, reason string) *model.Problem { return o.problem(id, r, field, reason) }
	if slices.ContainsFunc(r.Origin.Copies, func(c *build.Copy) bool { return c.FromSecret }) {
		m.Sealed = "a replacement copies a Secret's value into it; refer to the Secret instead, or edit it in Git"
	}
	if r.Origin.Chart != nil && id.IsSecret() {
		m.Built = withVeilsInData(m.Built)
	}
	if names := o.liveNames(live...); len(names) > 0 {
		m.Built = object.AsMap(object.Respell(m.Built, "", "", func(text, _, _ string) string { return cmp.Or(names[o.view.maskName(text)], text) }))
	}
	return o.target.Finish(m)
}

// liveNames has the generated names that some states use, by their masked form.
func (o *Overlay) liveNames(states ...*object.Object) map[string]string {
	names := map[string]string{}
	for _, state := range states {
		if state != nil && len(o.view.stems) > 0 {
			o.view.hashedNames(o.target.Rules.Document(state), names)
		}
	}
	return names
}

func (o *Overlay) placeOf(r *rendered) workspace.Place {
	if c := r.Origin.Chart; c != nil {
		return c.Entry
	}
	if at := r.Origin.Place(); at.File != "" {
		return at
	}
	return o.view.Root().Place
}

// problem points at the patch that last set a field, or else at the object's source.
func (o *Overlay) problem(id object.ID, r *rendered, field object.Path, reason string) *model.Problem {
	at := o.placeOf(r)
	if steps, _ := field.Resolve(r.Origin.Fields); r.Origin.Chart == nil {
		at = at.At(steps...)
	}
	for _, p := range r.Origin.Patches {
		if steps, found := field.Resolve(object.AsMap(p.Value)); found && len(field) > 0 && p.Text.File != "" {
			if at = p.Text; at.Path == nil {
				at = workspace.Place{File: at.File, Document: p.Position, Path: steps}
			}
		}
	}
	if build.IsRemote(at.File) {
		return &model.Problem{Object: id, File: o.remotes.Show(at.File), Reason: reason}
	}
	return &model.Problem{Object: id, File: at.File, Line: o.target.Work.Line(at), Reason: reason}
}

// MayYield implements [source.Source].
func (o *Overlay) MayYield(live *object.Object) *source.Refusal {
	masked := live.ID
	masked.Name = o.view.maskName(masked.Name)
	for _, t := range o.view.templates {
		if t.MayYield(live.ID) || t.MayYield(masked) {
			return &source.Refusal{Problem: *o.problem(live.ID, t.of, nil, source.TokenReason(t.Field, t.Token)), Token: true}
		}
	}
	// An applier's stamp already keeps such an object from getting a document, and so does being a Job.
	for _, c := range o.view.Charts {
		if o.target.Applier.IsZero() && !live.RunsOnce() && c.MayName(live.ID) {
			return source.Refuse(&model.Problem{Object: live.ID, File: o.remotes.Show(c.Entry.File), Reason: "a chart seems to render it, " +
				"under another name each time; give it a fixed name in the values, or add it to spec.ignore.objects"})
		}
	}
	return nil
}

// owns reports whether a file may be changed: it is in the overlay's folder,
// and no other kustomization reads it, unless through the overlay.
func (o *Overlay) owns(file string) bool {
	return file != "" && workspace.Within(o.Dir, file) && !o.neighbours.shares(file, o.Dir, o.view.Inputs)
}

// isRootless reports whether the build has no kustomization of the overlay's, so that nothing can be listed in one.
func (o *Overlay) isRootless() bool {
	return o.view.Root().File == "" || o.view.Root().Dir != o.Dir
}
