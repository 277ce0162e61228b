package chart

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
)

// Capabilities are what templates may know of a cluster. The zero value has Helm's defaults.
type Capabilities struct {
	KubeVersion string
	APIVersions []string
	// OnlyThese leaves out the versions that Helm takes every cluster to have.
	OnlyThese bool
}

// Settings are all that a render depends on, besides the chart and the values.
type Settings struct {
	// Name and Namespace are the release's.
	Name, Namespace string
	Capabilities
	// Version and Defaults, unless they are empty, replace the chart's version and the text of its values.yaml.
	Version, Defaults string
	// CRDs adds the files of the chart's crds folder.
	CRDs       bool
	SkipSchema bool
}

// Input is all that decides a render. Numbers have the types that Helm would give them: float64, but int64 from --set.
type Input struct {
	Chart Chart
	Settings
	Values object.Fields
	// Public are the values without those that come from a Secret. They are nil if none does.
	Public object.Fields
}

// Equal reports whether two inputs render alike.
func (in Input) Equal(other Input) bool {
	return in.Chart.digest == other.Chart.digest && reflect.DeepEqual(in.Settings, other.Settings) &&
		reflect.DeepEqual(in.Values, other.Values) && reflect.DeepEqual(in.Public, other.Public)
}

// Object is one that a chart renders.
type Object struct {
	// ID has no namespace unless the template writes one.
	ID       object.ID
	Template string
	Fields   object.Fields
}

// IsHook reports whether the object runs at some point of a release, and is no lasting part of it.
func (o Object) IsHook() bool { return o.Hook() != "" }

// Hook returns the points at which the object runs.
func (o Object) Hook() string {
	hook, _ := object.AsMap(object.AsMap(o.Fields["metadata"])["annotations"])["helm.sh/hook"].(string)
	return hook
}

// Render is a rendered chart. It is not safe for concurrent use.
type Render struct {
	Input
	// Objects have [render.Veiled] wherever two renders differ, or a Secret has a part. One whose name differs is left out.
	Objects []Object

	renderer child.Renderer
	// raw has nothing veiled.
	raw output
	// steady has the objects with only that veiled which differs between two renders.
	steady map[object.ID]object.Fields
	// secrets are the words that only Secrets have.
	secrets []string
	// known has, by object and field, how the last edit was traced to its values.
	known map[string]link
}

// New renders a chart, and again to find what to veil. What is wrong with the chart or the values is a [*render.Error] with no file.
func New(renderer child.Renderer, in Input) (*Render, error) {
	r := &Render{Input: in, renderer: renderer, steady: map[object.ID]object.Fields{}, known: map[string]link{}}
	var err error
	if r.raw, err = r.run(exact, in.Values); err != nil {
		return nil, err
	}
	again, err := r.run(shifted, in.Values, in.privateWords()...)
	if err != nil {
		return nil, err
	}
	r.secrets = again.Foreign
	twins := byID(again.Objects)
	for _, o := range r.raw.Objects {
		if twins[o.ID] != nil {
			o.Fields = object.AsMap(veilDifferences(o.Fields, twins[o.ID]))
			r.Objects, r.steady[o.ID] = append(r.Objects, o), o.Fields
		}
	}
	if in.Public != nil {
		err = r.conceal()
	}
	if err == nil && r.raw.LooksUp {
		err = r.concealLookups()
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// With renders an input that is expected to differ little, only once, and veils what is veiled now.
func (r *Render) With(in Input) (_ *Render, err error) {
	if in.Equal(r.Input) {
		return r, nil
	}
	next := &Render{Input: in, renderer: r.renderer, steady: r.steady, secrets: r.secrets, known: r.known}
	if next.raw, err = next.run(exact, in.Values); err != nil {
		return nil, err
	}
	shown, left := byID(r.Objects), len(r.raw.Objects)-len(r.Objects)
	for _, o := range next.raw.Objects {
		if shown[o.ID] == nil && left > 0 {
			left--
			continue
		}
		o.Fields = object.AsMap(veilLike(o.Fields, r.steady[o.ID], shown[o.ID]))
		next.Objects = append(next.Objects, o)
	}
	return next, nil
}

func byID(objects []Object) map[object.ID]object.Fields {
	fields := make(map[object.ID]object.Fields, len(objects))
	for _, o := range objects {
		fields[o.ID] = o.Fields
	}
	return fields
}

func (r *Render) run(m mode, values object.Fields, words ...string) (out output, err error) {
	files := maps.Clone(r.Chart.files)
	if files[inputName], err = json.Marshal(input{r.Settings, m, object.AsMap(mapLeaves(values, keepFloat)), words}); err != nil {
		return out, err
	}
	answer, err := r.renderer(child.Request{Tool: Tool, Files: files})
	if err != nil {
		return out, r.explain(err)
	}
	return out, utiljson.Unmarshal(answer[0], &out)
}

// keepFloat spells a float so that it is not read back as an integer. Templates print a large one differently.
func keepFloat(value any) any {
	if n, isFloat := value.(float64); isFloat {
		return json.Number(strconv.FormatFloat(n, 'e', -1, 64))
	}
	return value
}

// mapLeaves returns a copy of a value with each scalar replaced.
func mapLeaves(value any, replace func(any) any) any {
	switch v := value.(type) {
	case object.Fields:
		out := make(object.Fields, len(v))
		for key, below := range v {
			out[key] = mapLeaves(below, replace)
		}
		return out
	case []any:
		out := slices.Clone(v)
		for i, item := range v {
			out[i] = mapLeaves(item, replace)
		}
		return out
	}
	return replace(value)
}

const maxCause = 300

var templateName = regexp.MustCompile(`[\w./-]+/templates/[\w./-]+(?::\d+)?`)

func (r *Render) explain(err error) error {
	if stopped, found := errors.AsType[child.Stopped](err); found {
		return &render.Error{Stopped: true, Reason: fmt.Sprintf("Helm %s; look for a template that feeds on itself, or raise --render-timeout and --render-memory", stopped)}
	}
	if _, found := errors.AsType[child.Failure](err); !found {
		return err
	}
	cause := strings.Join(strings.Fields(err.Error()), " ")
	if r.Public != nil {
		cause = strings.TrimSpace(templateName.FindString(cause) + " (the rest may quote a Secret)")
	}
	return &render.Error{Reason: fmt.Sprintf("Helm cannot render the chart: %s; correct the chart or its values until `helm template` works",
		strings.ToValidUTF8(cause[:min(len(cause), maxCause)], ""))}
}
