package build

import (
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/remote"
)

// renders are those of one entry of helmCharts.
type renders struct {
	// first was rendered twice, to find the fields that are random. The others veil the same ones.
	first, last *chart.Render
	// failure is why there is no first. It is kept, since it may have taken until the deadline.
	failure error
}

// render runs Helm only for an input that is neither the entry's first nor its last.
func (r *Remotes) render(root string, renderer child.Renderer, in chart.Input) (_ *chart.Render, err error) {
	known, found := r.renders[root]
	switch {
	case known.failure != nil:
		return nil, known.failure
	case found && known.last.Equal(in):
	case found:
		known.last, err = known.first.With(in)
	default:
		if known.first = r.forgotten[root].first; known.first == nil || !known.first.Equal(in) {
			known.first, err = chart.New(renderer, in)
		}
		if known.last = known.first; err != nil {
			r.renders[root] = renders{failure: err}
		}
	}
	if err == nil {
		r.renders[root] = known
	}
	return known.last, err
}

// mountRender makes a chart's objects a file, which messages call by the name of the kustomization.
func (r *Remotes) mountRender(root string, text []byte, kustomization string) {
	r.mounts[root] = &mounted{entry: root, show: func(string) string { return kustomization }}
	r.mounts[root].setFile(text)
}

func (r *Remotes) chart(c remote.Chart) (remote.Blob, error) {
	key := [...]string{c.Repository, c.Name, c.Version}
	if r.archives[key] == nil {
		blob, err := ask(r, func() (remote.Blob, error) { return r.fetcher.Chart(c) }, digestOf)
		r.archives[key] = func() (remote.Blob, error) { return blob, err }
	}
	return r.archives[key]()
}

func (r *Remotes) capabilities() (chart.Capabilities, error) {
	if r.Cluster == nil {
		return chart.Capabilities{}, nil
	}
	if r.served == nil {
		served, err := ask(r, r.Cluster, func(c chart.Capabilities) chart.Capabilities { return c })
		r.served = func() (chart.Capabilities, error) { return served, err }
	}
	return r.served()
}
