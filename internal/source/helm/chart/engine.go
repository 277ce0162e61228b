package chart

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render/child"
)

// Tool is the name under which a child must serve [Helm].
const Tool = "helm"

// inputName is where a request has its input, beside the chart's files.
const inputName = "/input"

// mode is what a render is for.
type mode int

const (
	// exact is as the installer renders.
	exact mode = iota
	// shifted is at another time and revision, and with values that need not be valid.
	shifted
	// finding is like that, and each Secret or ConfigMap that a template looks up exists.
	finding
	// probing has values that need not be valid, and leaves out the documents that it cannot read.
	probing
)

type input struct {
	Settings
	Mode   mode
	Values object.Fields
	// Words are to be looked for in the chart's files.
	Words []string
}

// output is the whole answer to a request. Only an exact one has the values.
type output struct {
	Objects []Object
	// Effective are all values, with nil for those that only a template names. Defaults are the chart's own.
	Effective, Defaults object.Fields
	// Foreign are the input's words that the chart does not have.
	Foreign []string
	// LooksUp is set if a template has asked for a Secret or a ConfigMap.
	LooksUp bool
}

// Helm is the part of a render that runs in a child.
func Helm(r child.Request) ([][]byte, error) {
	var in input
	if err := utiljson.Unmarshal(r.Files[inputName], &in); err != nil {
		return nil, err
	}
	delete(r.Files, inputName)
	c, err := in.load(r.Files)
	if err != nil {
		return nil, err
	}
	out, err := in.run(c)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(out)
	return [][]byte{text}, err
}

func (in input) load(packed map[string][]byte) (*chartv2.Chart, error) {
	files, err := unpack(packed)
	if err != nil {
		return nil, err
	}
	c, err := loader.LoadFilesWithBudget(files, archive.NewBudgetedReader(maxSize, maxFiles))
	if err != nil {
		return nil, err
	}
	for _, d := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(sub *chartv2.Chart) bool { return sub.Name() == d.Name }) {
			return nil, fmt.Errorf("its dependency %s is not in its charts folder", d.Name)
		}
	}
	if c.Metadata.Version = cmp.Or(in.Version, c.Metadata.Version); in.Defaults != "" {
		if c.Values, err = common.ReadValues([]byte(in.Defaults)); err != nil {
			return nil, err
		}
	}
	return c, chartutil.ProcessDependencies(c, in.Values)
}

func (in input) run(c *chartv2.Chart) (out output, err error) {
	capabilities := common.DefaultCapabilities.Copy()
	if in.KubeVersion != "" {
		version, err := common.ParseKubeVersion(in.KubeVersion)
		if err != nil {
			return out, err
		}
		capabilities.KubeVersion = *version
	}
	if !in.OnlyThese {
		in.APIVersions = append(in.APIVersions, capabilities.APIVersions...)
	}
	capabilities.APIVersions = in.APIVersions
	// As an upgrade, many charts insist on looking up the passwords of the last release.
	release := common.ReleaseOptions{Name: in.Name, Namespace: in.Namespace, Revision: 1, IsInstall: true}
	funcs := template.FuncMap{"lookup": in.lookup(c, &out.LooksUp)}
	if in.Mode == shifted || in.Mode == finding {
		release.Revision++
		funcs["now"] = func() time.Time { return time.Now().AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second) }
	}
	out.Foreign = slices.DeleteFunc(in.Words, func(word string) bool { return mentions(c, word) })
	dropNotes(c)
	values, err := util.ToRenderValuesWithSchemaValidation(c, in.Values, release, capabilities, in.SkipSchema || in.Mode != exact)
	if err != nil {
		return out, err
	}
	if in.Mode == exact {
		// Templates may change the values that they are given.
		out.Effective, out.Defaults = plain(values["Values"]), defaultsOf(c)
		addNamed(c, out.Effective)
	}
	texts, err := engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(context.Background(), c, values) // the parent ends a child that takes too long
	if err != nil {
		return out, err
	}
	if in.CRDs {
		for _, crd := range c.CRDObjects() {
			texts[crd.Filename] = string(crd.File.Data)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		objects, err := parse(name, texts[name])
		if err != nil && in.Mode != probing {
			return out, err
		}
		out.Objects = append(out.Objects, objects...)
	}
	return out, nil
}

// mentions reports whether any file of a chart or its subcharts has a word.
func mentions(c *chartv2.Chart, word string) bool {
	return slices.ContainsFunc(c.Raw, func(f *common.File) bool { return bytes.Contains(f.Data, []byte(word)) }) ||
		slices.ContainsFunc(c.Dependencies(), func(sub *chartv2.Chart) bool { return mentions(sub, word) })
}

// dropNotes spares the render what yields no object. Charts often fail there over values that a probe has made up.
func dropNotes(c *chartv2.Chart) {
	c.Templates = slices.DeleteFunc(slices.Clone(c.Templates), func(f *common.File) bool { return path.Base(f.Name) == "NOTES.txt" })
	for _, sub := range c.Dependencies() {
		dropNotes(sub)
	}
}

func defaultsOf(c *chartv2.Chart) object.Fields {
	defaults, _ := util.CoalesceValues(c, nil) // it has just worked with more
	return plain(defaults)
}

// plain returns a copy of values that has only the types of JSON.
func plain(values any) (fields object.Fields) {
	text, _ := json.Marshal(values) // they were read from YAML
	_ = json.Unmarshal(text, &fields)
	return object.AsMap(fields)
}

var valueReference = regexp.MustCompile(`\.Values((?:\.\w+)+)`)

// addNamed adds the values that templates read and nobody has set, such as those that a chart only shows in a comment.
func addNamed(c *chartv2.Chart, values object.Fields) {
	for _, file := range c.Templates {
		for _, match := range valueReference.FindAllSubmatch(file.Data, -1) {
			keys, node := strings.Split(string(match[1]), ".")[1:], values
			for i, key := range keys {
				if node[key] == nil && i < len(keys)-1 {
					node[key] = object.Fields{}
				} else if node[key] == nil {
					node[key] = nil
				}
				node = object.AsMap(node[key])
			}
		}
	}
	for _, sub := range c.Dependencies() {
		if sub.Metadata.Type == "library" {
			addNamed(sub, values)
		} else {
			addNamed(sub, object.AsMap(values[sub.Name()]))
			delete(object.AsMap(values[sub.Name()]), "global") // it is a copy
		}
	}
}

var separator = regexp.MustCompile(`(?m)^---`)

// parse returns the objects that it could read, beside an error.
func parse(name, text string) (objects []Object, failed error) {
	var add func(fields object.Fields)
	add = func(fields object.Fields) {
		if kind, _ := fields["kind"].(string); strings.HasSuffix(kind, "List") && fields["items"] != nil {
			for _, item := range object.AsList(fields["items"]) {
				add(object.AsMap(item))
			}
		} else if id, named := object.Identify(fields); named {
			objects = append(objects, Object{ID: id, Template: name, Fields: withoutNulls(fields).(object.Fields)})
		}
	}
	for _, document := range separator.Split(text, -1) {
		var fields object.Fields
		data, err := yaml.YAMLToJSON([]byte(document))
		if err == nil {
			err = utiljson.Unmarshal(data, &fields)
		}
		if err != nil {
			failed = fmt.Errorf("template: %s: it does not give valid YAML: %w", name, err)
		}
		add(fields)
	}
	return objects, failed
}

// withoutNulls drops the keys that a template wrote with nothing below them.
func withoutNulls(value any) any {
	switch v := value.(type) {
	case object.Fields:
		maps.DeleteFunc(v, func(_ string, below any) bool { return withoutNulls(below) == nil })
	case []any:
		for _, item := range v {
			withoutNulls(item)
		}
	}
	return value
}
