package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/patch"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/internal/yamledit"
)

// Chart is an entry of helmCharts. kustomize would run the helm program for it,
// so the scan renders it instead, and lists the result among the layer's resources.
type Chart struct {
	*chart.Render
	// Entry is where the kustomization has it, and Dir where kustomize looks for the chart or unpacks it.
	Entry workspace.Place
	Dir   string
	// Layers are the places that its values come from, lowest first.
	Layers []Values

	spec   types.HelmChart
	inline workspace.Place
	// fetched is set if the repository has nothing in Dir.
	fetched bool
}

// takeCharts moves the charts out of a layer's spec. The last ones, from an index on, are from the deprecated list.
func (l *Layer) takeCharts(deprecated int) {
	k, home := &l.Spec, types.HelmDefaultHome
	if k.HelmGlobals != nil {
		home = cmp.Or(k.HelmGlobals.ChartHome, home)
	}
	for i, spec := range k.HelmCharts {
		c := &Chart{spec: spec, Entry: l.At("helmCharts", i), inline: l.At("helmCharts", i, "valuesInline"), Dir: path.Join(home, spec.Name)}
		if i >= deprecated {
			c.Entry = l.At("helmChartInflationGenerator", i-deprecated)
			c.inline = c.Entry.At("valuesLocal")
		}
		if spec.Repo != "" && spec.Version != "" {
			c.Dir = path.Join(home, spec.Name+"-"+spec.Version, spec.Name)
		}
		l.charts = append(l.charts, c)
	}
	k.HelmCharts, k.HelmGlobals = nil, nil
}

// inflate renders a layer's chart, and returns the origins of its objects.
func (s *scan) inflate(l *Layer, c *Chart) []*Origin {
	if s.err != nil {
		return nil
	}
	namespace := c.spec.Namespace
	for above := l; above != nil; above = above.parent {
		namespace = cmp.Or(namespace, above.Spec.Namespace)
	}
	root := rootFor(fmt.Sprint(c.Entry, namespace))
	if s.addresses++; s.noCharts != "" {
		s.refuseChart(l, c, errors.New(s.noCharts))
	} else if s.addresses > maxAddresses {
		s.refuseChart(l, c, fmt.Errorf("the build has more than %d charts, remote bases and files; split the folder between targets", maxAddresses))
	}
	if s.err != nil {
		return nil
	}
	in, err := s.chartInput(l, c, effective(namespace))
	if err == nil && s.err == nil {
		c.Render, err = s.remotes.render(root, s.renderer, in)
	}
	// If it has rendered since the builds began, a change that is being tried is at fault.
	s.refuseChart(l, c, err)
	if fault, found := errors.AsType[*render.Error](s.err); found && s.remotes.renders[root].first == nil {
		s.err, s.result.Unrendered = nil, append(s.result.Unrendered, fault)
		return nil
	} else if s.err != nil {
		return nil
	}
	s.result.Charts = append(s.result.Charts, c)
	return s.list(l, c, root, c.text())
}

// list adds what a chart yields to a layer's resources.
func (s *scan) list(l *Layer, c *Chart, root string, text []byte) []*Origin {
	s.remotes.mountRender(root, text, s.remotes.Show(l.File))
	l.Spec.Resources = append(l.Spec.Resources, s.refer(l, root, c.spec.Name))
	entry, _ := s.stat(root)
	origins := s.manifests(entry)
	for _, origin := range origins {
		origin.Chart = c
	}
	return origins
}

// refuseChart blames a chart's entry for an error, which may be nil.
func (s *scan) refuseChart(l *Layer, c *Chart, err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		s.fail(err)
		return
	}
	fault, isFault := errors.AsType[*render.Error](err)
	if !isFault {
		fault = &render.Error{Reason: err.Error()}
	}
	line := 0
	if file, err := yamledit.Parse(l.content); err == nil {
		line = file.Line(c.Entry.Document, c.Entry.Path...)
	}
	s.fail(&render.Error{
		File: l.File, Line: line, Stopped: fault.Stopped,
		Reason: fmt.Sprintf("the Helm chart %q cannot be inflated: %s", c.spec.Name, fault.Reason),
	})
}

// chartInput gathers what kustomize would pass to `helm template`.
func (s *scan) chartInput(l *Layer, c *Chart, namespace string) (in chart.Input, err error) {
	spec := c.spec
	switch {
	case spec.Name == "":
		return in, errors.New("its entry has no name; give the chart's")
	case spec.NameTemplate != "" && spec.ReleaseName != "":
		return in, errors.New("its entry has both a releaseName and a nameTemplate; remove one of the two")
	case strings.Contains(spec.NameTemplate, "{{"):
		return in, errors.New("its nameTemplate may give another name each time; set a releaseName instead")
	}
	in.Settings = chart.Settings{Name: cmp.Or(spec.ReleaseName, spec.NameTemplate, "release-name"), Namespace: namespace, CRDs: spec.IncludeCRDs}
	if in.Capabilities, err = s.remotes.capabilities(); err != nil {
		return in, err
	}
	if in.KubeVersion = cmp.Or(spec.KubeVersion, in.KubeVersion); len(spec.ApiVersions) > 0 {
		in.APIVersions = spec.ApiVersions
	}
	if in.Chart, err = s.chartFiles(l, c); err == nil {
		in.Values, err = s.chartValues(l, c, in.Chart)
	}
	return in, err
}

// chartFiles takes a chart that the repository has as it is, whatever its version. It makes c.Dir a path from the root.
func (s *scan) chartFiles(l *Layer, c *Chart) (chart.Chart, error) {
	spec, outside := c.spec, escapes(l.Dir, c.Dir)
	var (
		entry  gitrepo.Entry
		exists bool
	)
	// A chartHome outside the repository, such as /tmp, can only be a place to unpack into.
	if c.Dir = path.Join(l.Dir, c.Dir); !outside {
		s.result.Inputs[c.Dir] = Gathered
		s.stat(path.Join(c.Dir, chart.File))
		entry, exists = s.stat(c.Dir)
	}
	switch {
	case exists && entry.Kind == gitrepo.Dir:
		return chart.FromFolder(gathering{s.files, s.result.Inputs}, c.Dir, s.remotes.chart)
	case exists:
		return chart.Chart{}, fmt.Errorf("%s is a %s, which Backflow does not follow; put the chart's files there", c.Dir, entry.Kind)
	case spec.Repo == "":
		return chart.Chart{}, fmt.Errorf("the repository has no folder %s; add the chart there, or give the entry a repo", c.Dir)
	case spec.Version == "" && spec.Devel:
		spec.Version = ">0.0.0-0"
	}
	blob, err := s.remotes.chart(remote.Chart{Repository: spec.Repo, Name: spec.Name, Version: spec.Version})
	if err != nil {
		return chart.Chart{}, fmt.Errorf("fetching it from %s: %w", remote.WithoutCredentials(spec.Repo), err)
	}
	c.fetched = true
	return chart.FromArchive(blob), nil
}

// gathering notes the folders that are read whole.
type gathering struct {
	workspace.Files
	inputs Inputs
}

func (g gathering) List(dir string) ([]gitrepo.Entry, error) {
	g.inputs[dir] = Gathered
	return g.Files.List(dir)
}

// helmEvent matches the hooks that Helm knows. It leaves out an object that has any other.
var helmEvent = regexp.MustCompile(`^(?:(?:pre|post)-(?:install|delete|upgrade|rollback)|test|test-success)$`)

// text returns the objects as kustomize takes them from Helm, with the mark that keeps it from setting their namespace.
func (c *Chart) text() (text []byte) {
	for _, o := range c.Objects {
		if o.IsHook() && slices.ContainsFunc(strings.Split(strings.ToLower(o.Hook()), ","), func(event string) bool {
			event = strings.TrimSpace(event)
			return c.spec.SkipHooks || c.spec.SkipTests && strings.HasPrefix(event, "test") || !helmEvent.MatchString(event)
		}) {
			continue
		}
		marked := patch.Updated(object.Copy(o.Fields), []any{"metadata", "annotations", konfig.HelmGeneratedAnnotation}, func(any) any { return "true" })
		document, _ := json.Marshal(marked) // it was read from JSON
		if text != nil {
			text = append(text, separator...)
		}
		text = append(append(text, document...), '\n')
	}
	return text
}
