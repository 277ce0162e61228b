package render_test

import (
	"strings"
	"testing"

	"github.com/fluxcd/pkg/envsubst"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

var variables = map[string]string{"A": "one", "B": "$", "EMPTY": ""}

func holding(text string) object.Fields {
	return object.Fields{"metadata": object.Fields{"name": "a"}, "data": "x" + text + "x"}
}

func texts() *rapid.Generator[string] {
	parts := []string{"$", "$$", "{", "}", "${A}", "${B}", "${EMPTY}", "${NONE:=${A}}", "${A^^}", "${", "one", "A", " ", "\n", `\`}
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 8), func(parts []string) string { return strings.Join(parts, "") })
}

// asFlux substitutes in the whole text at once.
func asFlux(fields object.Fields) (out object.Fields, err error) {
	text, err := yaml.Marshal(fields)
	if err != nil {
		return nil, err
	}
	expanded, err := envsubst.Eval(string(text), func(name string) (string, bool) { return variables[name], true })
	if err != nil {
		return nil, err
	}
	return out, yaml.Unmarshal([]byte(expanded), &out)
}

func TestSubstitutionAndItsInverseAgreeWithFlux(t *testing.T) {
	c := &render.Context{Substitution: &render.Substitution{Variables: variables, OptOut: "kustomize.toolkit.fluxcd.io/substitute"}}
	rapid.Check(t, func(t *rapid.T) {
		built, typed := holding(texts().Draw(t, "built")), holding(texts().Draw(t, "typed"))
		gives := func(written, want object.Fields) {
			if got, err := asFlux(written); err != nil || !object.Equal(got, want) {
				t.Fatalf("Flux makes %q of %q (%v), want %q", got, written, err, want)
			}
		}
		written, conflict := c.Unfinish(nil, nil, typed)
		if conflict != nil {
			t.Fatalf("a new object has the conflict %+v", conflict)
		}
		gives(written, typed)

		finished, err := c.Finish(built)
		if err != nil {
			if got, err := asFlux(built); err == nil {
				t.Fatalf("no substitution, but Flux gives %q", got)
			}
			return
		}
		gives(built, finished)
		finished = holding(strings.TrimPrefix(finished["data"].(string), "x") + "\n" + typed["data"].(string))
		if written, conflict := c.Unfinish(nil, built, finished); conflict == nil {
			gives(written, finished)
		}
	})
}

func TestASubstringMayCountFromTheEnd(t *testing.T) {
	c := &render.Context{Substitution: &render.Substitution{Variables: map[string]string{"VAR": `"quoted"`}}}
	if got, err := c.Finish(holding("${VAR:1:-1}")); err != nil || !object.Equal(got, holding("quoted")) {
		t.Errorf("got %v, %v", got, err)
	}
}
