package helm

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/workspace"
)

// release is one resource, with the charts that it installs.
type release struct {
	*Releases
	// unapplied is set if it is not rendered, since the applier has yet to make its resource.
	unapplied bool
	installer Installer
	id        object.ID
	stamp     object.Applier
	// document is nil for a resource that is not in the folder.
	document *source.Manifest
	// doubt is set if the folder may have it all the same.
	doubt *model.Problem
	used  usage
	// fault says why it cannot be rendered, if so. The charts are then the last that could.
	fault  string
	charts []*installation
}

// usage is what of the folder went into a description.
type usage struct {
	// paths are files, or folders with all that is in them.
	paths, kinds map[string]bool
}

func (u usage) has(name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(u.paths)), func(used string) bool { return workspace.Within(used, name) })
}

// load takes over what has not changed from the release's earlier state, which may be nil.
func (r *release) load(was *release) {
	r.used = usage{paths: map[string]bool{}, kinds: map[string]bool{r.id.Kind: true}}
	specs, err := r.describe(nil)
	for i := 0; i < len(specs) && err == nil; i++ {
		c := &installation{release: r, index: i}
		if was != nil && i < len(was.charts) {
			c.state, c.post = was.charts[i].state, was.charts[i].post
		}
		if r.charts, err = append(r.charts, c), c.load(specs[i]); err != nil {
			err = fmt.Errorf("%s: %s", specs[i].Title, reasonOf(err))
		}
	}
	if err == nil {
		return
	}
	if r.fault, r.charts = reasonOf(err), nil; was != nil {
		for _, c := range was.charts {
			r.charts = append(r.charts, &installation{release: r, index: c.index, state: c.state})
		}
	}
}

func reasonOf(err error) string {
	if fault, found := errors.AsType[*render.Error](err); found {
		return fault.Reason
	}
	return err.Error()
}

// describe reads the release as it is with some documents changed.
func (r *release) describe(drafts map[object.ID]object.Fields) ([]Spec, error) {
	ref := r.installer.Type()
	ref.Namespace, ref.Name = r.id.Namespace, r.id.Name
	live, err := r.config.Cluster.Get(ref)
	switch {
	case err != nil:
		return nil, err
	case !r.mayRead(live):
		r.unapplied = true
		return nil, nil
	case r.doubt != nil:
		return nil, errors.New(r.doubt.Reason)
	case r.document != nil && r.document.Sealed != "":
		return nil, errors.New(r.document.Sealed)
	}
	in := r.inputs(drafts)
	resource := Resource{ID: r.id, Fields: live, Live: live, Declared: r.document != nil}
	if r.config.Offline {
		resource.Live = nil
	}
	if resource.Declared {
		resource.Fields, _ = in.Document(r.id)
	}
	if r.config.Capabilities != nil {
		if in.Capabilities, err = r.config.Capabilities(); err != nil {
			return nil, err
		}
	}
	specs, err := r.installer.Describe(resource, in)
	for i, spec := range specs {
		specs[i].Public = r.withoutSecrets(spec.Values, spec.Public)
	}
	return specs, err
}

// mayRead reports whether a target's applier stands behind a live resource. A document alone,
// which may name any namespace, must not have the operator read the Secrets there.
func (r *release) mayRead(live object.Fields) bool {
	a := r.target.Applier
	if a.IsZero() || a == r.stamp {
		return live != nil || r.document != nil || r.doubt != nil
	}
	text, _ := json.Marshal(object.Fields{"metadata": live["metadata"]}) // it was read from JSON
	o, err := object.Decode(&object.Type{Group: r.id.Group, Kind: r.id.Kind}, text)
	return err == nil && a.Stamps(o)
}

// withoutSecrets takes out of the public values those into which the applier has substituted a Secret's,
// and those that SOPS has encrypted, which a plugin may decrypt.
func (r *release) withoutSecrets(values, public object.Fields) object.Fields {
	var without func(value any) any
	without = func(value any) any {
		switch v := value.(type) {
		case object.Fields:
			out := maps.Clone(v)
			for key, below := range v {
				out[key] = without(below)
			}
			return out
		case []any:
			out := slices.Clone(v)
			for i, item := range v {
				out[i] = without(item)
			}
			return out
		}
		text := fmt.Sprint(value)
		if _, secret := r.target.Context.SecretIn(text, ""); secret || strings.HasPrefix(text, "ENC[") {
			return nil
		}
		return value
	}
	if public == nil {
		public = values
	}
	if public = object.AsMap(without(public)); object.Equal(public, values) {
		return nil
	}
	return public
}

func (r *release) inputs(drafts map[object.ID]object.Fields) Inputs {
	document := func(id object.ID) (_ object.Fields, sealed bool) {
		r.reading.Lock()
		defer r.reading.Unlock()
		if r.used.kinds[id.Kind] = true; drafts[id] != nil {
			return drafts[id], false
		}
		if m := r.owners.Document(id); m != nil {
			return m.Fields, m.Sealed != ""
		}
		return nil, false
	}
	return Inputs{
		Cluster: r.config.Cluster, Files: usedFiles{r}, Dir: r.target.Path, Fetcher: r.target.Fetcher, IsHome: r.config.IsHome, Document: document,
		Documents: func(group, kind string) (all []object.Fields) {
			for _, id := range r.owners.Declared(group, kind) {
				fields, _ := document(id)
				all = append(all, fields)
			}
			return all
		},
	}
}

// usedFiles are the repository's, and note what a release reads of them.
type usedFiles struct{ *release }

func (f usedFiles) use(name string) (done func()) {
	f.reading.Lock()
	f.used.paths[name] = true
	return f.reading.Unlock
}

func (f usedFiles) Stat(name string) (gitrepo.Entry, error) {
	defer f.use(name)()
	return f.target.Work.Stat(name)
}

func (f usedFiles) List(dir string) ([]gitrepo.Entry, error) {
	defer f.use(dir)()
	return f.target.Work.List(dir)
}

func (f usedFiles) Read(name string) ([]byte, error) {
	defer f.use(name)()
	return f.target.Work.Read(name)
}

func (r *release) isLike(other *release) bool {
	return r.fault == other.fault && slices.EqualFunc(r.charts, other.charts, func(a, b *installation) bool {
		return maps.EqualFunc(a.state.objects, b.state.objects, func(x, y object.Fields) bool { return object.Equal(x, y) })
	})
}

func (r *release) objects() (ids []object.ID) {
	for _, c := range r.charts {
		for key := range c.state.objects {
			ids = append(ids, c.placed(key))
		}
	}
	return ids
}

// blame points at the release's document, or else at the folder.
func (r *release) blame(id object.ID, reason string) *model.Problem {
	problem := &model.Problem{File: r.target.Path, Reason: reason}
	if r.document != nil {
		problem = r.document.Blame(nil, reason)
	} else if r.doubt != nil {
		problem.File, problem.Line = r.doubt.File, r.doubt.Line
	}
	problem.Object = id
	return problem
}

func (r *release) faultReason() string {
	return fmt.Sprintf("the chart of %s cannot be rendered: %s", r.stamp, r.fault)
}

// waiting is the problem of an object while its release has a fault.
func (r *release) waiting(id object.ID) *model.Problem {
	problem := r.blame(id, r.faultReason())
	problem.Lacks = model.LacksChart
	return problem
}
