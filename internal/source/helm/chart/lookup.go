package chart

import (
	"encoding/base64"
	"regexp"
	"strings"
	"sync"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"

	"backflow.dev/backflow/internal/object"
)

// lookup returns the template function of that name. It reads no cluster, since a chart could then publish any Secret.
func (in input) lookup(c *chartv2.Chart, called *bool) func(apiVersion, kind, namespace, name string) object.Fields {
	data := sync.OnceValue(func() object.Fields { return madeUpData(jsonOf(in.Values), c, object.Fields{}) })
	return func(_, kind, namespace, name string) object.Fields {
		hasData := kind == "Secret" || kind == "ConfigMap"
		if *called = *called || hasData; !hasData || in.Mode != finding {
			return object.Fields{}
		}
		found := object.Fields{"data": data(), "metadata": object.Fields{"namespace": namespace, "name": name, "labels": data(), "annotations": data()}}
		if name == "" {
			return object.Fields{"items": []any{found}}
		}
		return found
	}
}

var dataKey = regexp.MustCompile(`[\w.-]+`)

// madeUpData adds a key for each word of the values and the chart, so that a template finds the one that it wants.
func madeUpData(values string, c *chartv2.Chart, data object.Fields) object.Fields {
	texts := []string{values, jsonOf(c.Values)}
	for _, file := range c.Templates {
		texts = append(texts, string(file.Data))
	}
	value := base64.StdEncoding.EncodeToString([]byte("made-up"))
	for _, word := range dataKey.FindAllString(strings.Join(texts, " "), -1) {
		data[word], data[word[strings.LastIndex(word, ".")+1:]] = value, value
	}
	for _, sub := range c.Dependencies() {
		madeUpData("", sub, data)
	}
	return data
}
