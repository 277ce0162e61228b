package build

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/workspace"
)

// Values are those of one file, or of an entry's valuesInline.
type Values struct {
	workspace.Place
	Fields object.Fields
}

// IsInline reports whether they are a part of the kustomization.
func (v Values) IsInline() bool { return v.Path != nil }

// chartValues notes a chart's layers, and merges them. kustomize itself merges the inline values
// with the values file, which is the chart's own unless the entry names one. Helm merges the rest.
func (s *scan) chartValues(l *Layer, c *Chart, files chart.Chart) (object.Fields, error) {
	spec, inline := c.spec, Values{c.inline, c.spec.ValuesInline}
	mode := cmp.Or(spec.ValuesMerge, "override")
	if !slices.Contains([]string{"merge", "override", "replace"}, mode) {
		return nil, errors.New("its valuesMerge is none of merge, override and replace; correct it")
	}
	var (
		text []byte
		err  error
	)
	if mode != "replace" || len(inline.Fields) == 0 {
		text, err = s.valuesFile(l, c, files, spec.ValuesFile)
	}
	if c.Layers = append(c.Layers, inline); mode == "merge" {
		slices.Reverse(c.Layers)
	}
	if err == nil && s.err == nil && len(inline.Fields) > 0 {
		text, err = withInline(text, inline.Fields, mode)
	}
	values, texts := object.Fields{}, [][]byte{text}
	for _, ref := range spec.AdditionalValuesFiles {
		if err == nil {
			text, err = s.valuesFile(l, c, files, ref)
			texts = append(texts, text)
		}
	}
	if err != nil || s.err != nil {
		return nil, err
	}
	for _, text := range texts {
		more, err := loader.LoadValues(bytes.NewReader(text))
		if err != nil {
			return nil, errors.New("one of its values files is not a map of values; correct it until `helm template` works")
		}
		values = loader.MergeMaps(values, more)
	}
	return values, nil
}

// valuesFile adds a layer to a chart, and returns its text. No ref stands for the chart's values.yaml.
func (s *scan) valuesFile(l *Layer, c *Chart, files chart.Chart, ref string) (text []byte, err error) {
	name := path.Join(l.Dir, ref)
	if ref == "" {
		name = path.Join(c.Dir, "values.yaml")
	}
	var file parsedFile
	if ref == "" || c.fetched && workspace.Within(c.Dir, name) {
		within := workspace.Relative(c.Dir, name)
		if text, err = files.Read(within); err != nil {
			return nil, fmt.Errorf("reading its %s: %w; correct the chart, or name another valuesFile", within, err)
		}
		file = s.parseFile(name, text)
	} else if entry, found := s.resolve(l, s.fetch(l, ref, aFile), false); found {
		name, file = entry.Path, s.documents(entry, Support)
	}
	layer := Values{Place: workspace.Place{File: name}}
	if i := slices.IndexFunc(file.values, func(v any) bool { return v != nil }); i >= 0 {
		layer.Document, layer.Fields = i, object.AsMap(file.values[i])
	}
	c.Layers = append(c.Layers, layer)
	return file.content, nil
}

// withInline uses kustomize's own merge, in which a null removes a key, so that the chart's default shows again.
func withInline(file []byte, inline object.Fields, mode string) ([]byte, error) {
	if mode == "replace" {
		return yaml.Marshal(inline)
	}
	openapi.Schema() // loaded later, it would be written while other scans read it
	below, fileErr := kyaml.Parse(string(file))
	above, err := kyaml.FromMap(inline)
	if mode == "merge" {
		below, above = above, below
	}
	if err = cmp.Or(fileErr, err); err == nil {
		below, err = merge2.Merge(above, below, kyaml.MergeOptions{})
	}
	if err == nil {
		inline, err = below.Map()
	}
	if err != nil { // its text may quote a value
		return nil, errors.New("kustomize cannot merge its valuesInline with its values file; " +
			"look for a file that is empty, or a value that is a map or a list in only one of the two")
	}
	return yaml.Marshal(inline)
}
