package folder

import (
	"cmp"
	"errors"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
)

// overlay is a kustomization. It writes only below its own folder.
type overlay struct {
	dir        string
	work       *workspace0
	config     *Config
	neighbours *neighbours
	paths      *index
	lineages   map[object.ID]*lineage
	// applied is set if it is built as a part of all that the applier builds.
	applied bool
	// apart are the subfolders that other overlays have.
	apart []string

	builder *build.Builder
	// dependentBuilders are by the folder that they build.
	dependentBuilders map[string]*build.Builder
	// view is the build with all that is planned. It is empty while broken is set.
	view   *view
	broken *model.Problem
	// readers is loaded before anything is written.
	readers readers
}

// load fails only if the repository does.
func (o *overlay) load() error {
	result, err := o.build()
	if err == nil && !o.applied && result.Root().Spec.Kind == "Component" && o.dir != o.config.Path {
		result = &build.Result{Inputs: result.Inputs}
	}
	o.view, o.broken = o.viewOf(result), nil
	if fault := (*render.Error)(nil); errors.As(err, &fault) {
		o.broken = &model.Problem{File: fault.File, Line: fault.Line, Reason: fault.Reason}
		return nil
	}
	return err
}

func (o *overlay) build() (*build.Result, error) {
	if o.applied {
		return o.builder.BuildApplied(o.work, o.config.Context, o.dir)
	}
	return o.builder.Build(o.work, o.dir)
}

func (o *overlay) viewOf(result *build.Result) *view {
	return newView(result, o.config.Context, o.claims)
}

// affectedBy reports whether a change to a file may change the build.
func (o *overlay) affectedBy(name string) bool {
	c := o.config.Context
	mayBeListed := o.applied && c.Covers(name) && (c.Reads(name, nil) || build.IsKustomization(name)) &&
		!slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(base string) bool {
			return o.view.Inputs[path.Join(c.Path, base)] == build.Support
		})
	return mayBeListed || o.view.Inputs.AffectedBy(name)
}

func (o *overlay) lookup(id object.ID) (found []*rendered) {
	if id.Group == "" && (id.Kind == "ConfigMap" || id.Kind == "Secret") {
		id.Name = o.view.maskName(id.Name)
	}
	for _, r := range o.view.byName[anywhere(id)] {
		if o.config.appliesTo(r.id.Namespace, id.Namespace) {
			found = append(found, r)
		}
	}
	return found
}

func (o *overlay) find(id object.ID, live ...*object.Object) (*manifest, *model.Problem) {
	switch found := o.lookup(id); len(found) {
	case 0:
		for _, r := range o.view.byName[anywhere(id)] {
			if o.config.isHomeless(r.id, id) {
				return nil, o.problem(id, r, nil, homelessReason)
			}
		}
		return nil, nil
	case 1:
		return o.manifest(id, found[0], live...), nil
	default:
		return nil, o.problem(id, found[1], nil, againReason(o.manifest(id, found[0]).origin(), o.manifest(id, found[1]).origin()))
	}
}

// manifest spells generated names as the cluster does, which lags behind Git
// until somebody applies.
func (o *overlay) manifest(id object.ID, r *rendered, live ...*object.Object) *manifest {
	m := &manifest{store: o, file: o.origin(r).File, built: r.Fields, sealed: seal(id, r.Fields)}
	m.blame = func(field object.Path, reason string) *model.Problem { return o.problem(id, r, field, reason) }
	if slices.ContainsFunc(r.Origin.Copies, func(c *build.Copy) bool { return c.FromSecret }) {
		m.sealed = cmp.Or(m.sealed, "a replacement copies a Secret's value into it; refer to the Secret instead, or edit it in Git")
	}
	if names := o.liveNames(live...); len(names) > 0 {
		m.built = respell(r.Fields, "", "", func(text, _, _ string) string {
			return cmp.Or(names[o.view.maskName(text)], text)
		}).(object.Fields)
	}
	return o.config.finish(m)
}

// liveNames has the generated names that some states use, by their masked form.
func (o *overlay) liveNames(states ...*object.Object) map[string]string {
	names := map[string]string{}
	for _, state := range states {
		if state != nil && len(o.view.stems) > 0 {
			o.view.hashedNames(o.config.Rules.Document(state), names)
		}
	}
	return names
}

func (o *overlay) origin(r *rendered) workspace.Place {
	if at := r.Origin.Place(); at.File != "" {
		return at
	}
	return o.view.Root().Place
}

// problem points at the patch that last set a field, or else at the object's source.
func (o *overlay) problem(id object.ID, r *rendered, field object.Path, reason string) *model.Problem {
	at := o.origin(r)
	steps, _ := field.Resolve(r.Origin.Fields)
	at = at.At(steps...)
	for _, p := range r.Origin.Patches {
		if steps, found := field.Resolve(asMap(p.Value)); found && len(field) > 0 && p.Text.File != "" {
			if at = p.Text; at.Path == nil {
				at = workspace.Place{File: at.File, Document: p.Position, Path: steps}
			}
		}
	}
	return &model.Problem{Object: id, File: at.File, Line: o.work.line(at), Reason: reason}
}

func (o *overlay) templated(id object.ID) *model.Problem {
	for _, t := range o.view.templates {
		masked := id
		if masked.Name = o.view.maskName(id.Name); t.MayYield(id) || t.MayYield(masked) {
			return o.problem(id, t.of, nil, tokenReason(t.Field, t.Token))
		}
	}
	return nil
}

func (o *overlay) objects(t *object.Type, namespace string) (ids []object.ID) {
	for _, r := range o.view.own {
		if id, found := o.config.inScope(r.id, t, namespace); found {
			ids = append(ids, id)
		}
	}
	return ids
}

// yielded returns every object, by the name that it has in the cluster where that is known.
func (o *overlay) yielded() (ids []object.ID) {
	for _, r := range o.view.own {
		id := r.id
		id.Namespace = cmp.Or(id.Namespace, o.config.homeNamespace())
		if l := o.lineages[lineageOf(id)]; r.Hashed && l != nil && l.current != "" {
			id.Name = l.current
		}
		ids = append(ids, id)
	}
	return ids
}

// owns reports whether a file may be changed: it is in the overlay's folder,
// and no other kustomization reads it, unless through the overlay.
func (o *overlay) owns(file string) bool {
	return file != "" && within(o.dir, file) && !o.readers.shared[file]
}
