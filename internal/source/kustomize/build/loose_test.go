package build_test

import (
	"testing"

	"backflow.dev/backflow/internal/source/kustomize/build"
)

func TestOnlyAWordThatIsAValueCostsALooseFileABuild(t *testing.T) {
	for spec, want := range map[string]bool{
		"a: on":                            true,
		"a: Off # for now":                 true,
		"a: &b no\r":                       true,
		"a:\n    yes":                      true,
		"- n":                              true,
		"y: 1":                             true,
		"a: [b, on]":                       true,
		"{a: 2020-01-02 10:00:00}":         true,
		"<<: {a: b}":                       true,
		"a: b # it runs on the edge":       false,
		"a: no more than one":              false,
		"a: the port to listen on":         false,
		"a: b\n  # changed: 2020-01-02":    false,
		"a: in use since 2020-01-02 or so": false,
	} {
		text := "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n  " + spec + "\n"
		if read, err := build.Reading(renderer, text, nil); (read != nil) != want || err != nil {
			t.Errorf("%q: read %v, %v", spec, read, err)
		}
	}
}
