package helm

import (
	"cmp"
	"maps"
	"reflect"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm/chart"
)

// installation is one chart of a release.
type installation struct {
	*release
	// index is its place among the release's.
	index int
	state state
	// post is nil until a patch is first needed.
	post *postRenderer
}

// state is a chart with some values. Its parts are never modified.
type state struct {
	Spec
	render *chart.Render
	// objects are as they are installed, without hooks, by the identities that their templates give.
	objects prove.Objects
}

// load renders only what differs from the present state.
func (c *installation) load(spec Spec) (err error) {
	rendered := c.state.render
	if rendered == nil || !rendered.Equal(spec.Input) {
		if rendered, err = chart.New(c.target.Renderer, spec.Input); err != nil {
			return err
		}
	}
	next, err := c.finish(spec, rendered)
	if err == nil {
		c.state = next
	}
	return err
}

// finish does to a render what the installer does after Helm.
func (c *installation) finish(spec Spec, rendered *chart.Render) (next state, err error) {
	next = state{Spec: spec, render: rendered, objects: c.state.objects}
	if was := c.state; rendered == was.render && reflect.DeepEqual(spec.steps(), was.steps()) &&
		maps.Equal(spec.Labels, was.Labels) && maps.Equal(spec.Annotations, was.Annotations) {
		return next, nil
	}
	next.objects = prove.Objects{}
	for _, o := range rendered.Objects {
		if !o.IsHook() {
			next.objects[o.ID] = o.Fields
		}
	}
	if len(spec.steps()) > 0 {
		if next.objects, err = c.postRenderer().render(next); err != nil {
			return next, err
		}
	}
	for key, fields := range next.objects {
		next.objects[key], _ = spec.metadata().Finish(fields) // only a substitution can fail
	}
	return next, nil
}

func (c *installation) postRenderer() *postRenderer {
	if c.post == nil {
		c.post = &postRenderer{}
	}
	c.post.rules, c.post.renderer = c.target.Rules, c.target.Renderer
	return c.post
}

func (s Spec) steps() []object.Fields {
	if s.Post == nil {
		return nil
	}
	return s.Post.Steps
}

func (s Spec) metadata() *render.Context {
	return &render.Context{Labels: s.Labels, Annotations: s.Annotations}
}

// placed gives an object the release's namespace, unless its template names one.
func (c *installation) placed(key object.ID) object.ID {
	key.Namespace = cmp.Or(key.Namespace, c.state.Namespace)
	return key
}

// key returns the identity under which a live object is rendered.
func (c *installation) key(id object.ID) (object.ID, bool) {
	// The server disregards the namespace of a cluster-scoped kind.
	for _, namespace := range []string{id.Namespace, "", c.state.Namespace} {
		key := object.ID{Group: id.Group, Kind: id.Kind, Namespace: namespace, Name: id.Name}
		if c.state.objects[key] != nil && (id.Namespace == "" || c.placed(key) == id) {
			return key, true
		}
	}
	return id, false
}

func (c *installation) manifest(id object.ID) *source.Manifest {
	key, _ := c.key(id)
	m := &source.Manifest{Source: c.Releases, Unit: c.stamp.String(), Built: c.state.objects[key], Fetched: true, Installed: true}
	if id.IsSecret() {
		m.Built = withDataVeiled(m.Built)
	}
	m.Fields, m.Blame = m.Built, func(_ object.Path, reason string) *model.Problem { return c.blame(id, reason) }
	return m
}

// withDataVeiled returns a Secret's manifest with no value in it.
func withDataVeiled(secret object.Fields) object.Fields {
	secret, data := maps.Clone(secret), object.Fields{}
	for _, field := range []string{"data", "stringData"} {
		for key := range object.AsMap(secret[field]) {
			data[key] = render.Veiled
		}
		delete(secret, field)
	}
	if len(data) > 0 {
		secret["data"] = data
	}
	return secret
}
