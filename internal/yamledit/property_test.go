package yamledit_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"reflect"
	"strings"
	"testing"

	yamlv3 "go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"

	"backflow.dev/backflow/internal/yamledit"
)

// TestMain fixes the seed, so that a run can be repeated. -rapid.seed=0 picks a random one.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func TestAReplacedFlowItemKeepsTheBlankLineAboveIt(t *testing.T) {
	const text = "list: [\n  {a: 1},\n\n  {b: 2, c: 3}\n]\n"
	got := mustUpdate(t, text, mustRead(t, "list: [{a: 1}, {name: x}]"))
	if want := strings.Replace(text, "b: 2, c: 3", "name: x", 1); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// forSeeds runs check on several generators for each of rapid's cases.
func forSeeds(t *testing.T, wild bool, check func(*rapid.T, *generator)) {
	t.Helper()
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		for i := range uint64(10) {
			check(t, newGenerator(seed*10+i, wild))
		}
	})
}

// vary changes the line ends of text, and sometimes drops the last.
func (g *generator) vary(text string) string {
	if g.oneIn(5) {
		text = strings.TrimSuffix(text, "\n")
	}
	mode := g.pick("\n", "\n", "\r\n", "\r", "mixed")
	var out strings.Builder
	for line := range strings.Lines(text) {
		eol := mode
		if mode == "mixed" {
			eol = g.pick("\n", "\r\n", "\r")
		}
		out.WriteString(strings.Replace(line, "\n", eol, 1))
	}
	return out.String()
}

func TestEditsAreExactAndNeverRefused(t *testing.T) {
	forSeeds(t, true, func(t *rapid.T, g *generator) {
		text := g.vary(g.document())
		want := mustRead(t, text)
		same(t, "Value", want, mustValue(t, mustParse(t, text), 0))
		for range 3 {
			for range 1 + g.IntN(3) {
				want, _ = g.mutate(want, "")
			}
			text = mustUpdate(t, text, want)
			same(t, "meaning of\n"+text, want, mustRead(t, text))
		}
	})
}

func TestBytesOutsideAnEditStay(t *testing.T) {
	forSeeds(t, false, func(t *rapid.T, g *generator) {
		text := g.document()
		before := mustRead(t, text)
		want, change := g.mutate(mustRead(t, text), "")
		got := mustUpdate(t, text, want)
		report := fmt.Sprintf("%+v changed too much of\n%s\ngiving\n%s", change, text, got)
		if hasTwins(before, "", change.path) || hasTwins(want, "", change.path) {
			return // which of two equal items changed is anyone's guess
		}
		where, known := g.spans[change.path]
		// Blank lines after the entry may have to go, if it now ends in a |+ block.
		if known && (!strings.HasPrefix(got, text[:where.start]) || !strings.HasSuffix(got, strings.TrimLeft(text[where.end:], "\n"))) {
			t.Fatalf("%s", report)
		}
		// The siblings of an added, removed or moved entry keep their lines.
		for path, sibling := range g.spans {
			name, under := strings.CutPrefix(path, change.path+"/")
			if change.op == "set" || !under || strings.Contains(name, "/") || name == change.name || !sibling.ownLines {
				continue
			}
			if !strings.Contains(got, text[sibling.start:sibling.end]) {
				t.Fatalf("%s", report)
			}
		}
	})
}

// hasTwins reports whether a list on the way to target has two equal items.
func hasTwins(v any, path, target string) bool {
	if !strings.HasPrefix(target+"/", path+"/") {
		return false
	}
	switch v := v.(type) {
	case map[string]any:
		for key, child := range v {
			if hasTwins(child, path+"/"+key, target) {
				return true
			}
		}
	case []any:
		for i, child := range v {
			for _, other := range v[:i] {
				if reflect.DeepEqual(child, other) {
					return true
				}
			}
			if hasTwins(child, fmt.Sprint(path, "/", i), target) {
				return true
			}
		}
	}
	return false
}

func TestJSONStaysJSON(t *testing.T) {
	forSeeds(t, false, func(t *rapid.T, g *generator) {
		first, second := g.json(), g.json()
		f := mustParse(t, first+second)
		want := mustValue(t, f, 1)
		for range 3 {
			want, _ = g.mutate(want, "")
			if _, isMap := want.(map[string]any); !isMap {
				return
			}
			if err := f.Update(1, want); err != nil {
				t.Fatalf("Update to %#v: %v\n%s", want, err, f.Text(1))
			}
			edited, kept := strings.CutPrefix(string(f.Bytes()), first)
			var got any
			if !kept || !json.Valid([]byte(edited)) || utiljson.Unmarshal([]byte(edited), &got) != nil {
				t.Fatalf("not the first object and a valid second:\n%s", f.Bytes())
			}
			same(t, edited, want, got)
		}
	})
}

func TestNewDocumentsReadTheSameInBothYAMLVersions(t *testing.T) {
	forSeeds(t, false, func(t *rapid.T, g *generator) {
		strs := map[string]string{}
		for range 8 {
			strs[g.text()] = g.text()
		}
		want := g.value(4)
		f := mustParse(t, "")
		for _, v := range []any{strs, want} {
			if err := f.Append(v); err != nil {
				t.Fatalf("Append(%#v): %v", v, err)
			}
		}
		same(t, f.Text(1), want, mustRead(t, f.Text(1)))
		var modern map[any]any
		if err := yamlv3.Unmarshal([]byte(f.Text(0)), &modern); err != nil {
			t.Fatalf("%v\n%s", err, f.Text(0))
		}
		for key, v := range strs {
			same(t, f.Text(0), v, modern[key])
		}
	})
}

func TestDocumentsKeepTheirIndexesWhenReadAgain(t *testing.T) {
	forSeeds(t, false, func(t *rapid.T, g *generator) {
		var text strings.Builder
		for range 1 + g.IntN(8) {
			text.WriteString(g.pick("---\n", "---\n", "--- # c\n", "# Copyright\n", "\n", "---\na: 1\n", "---\n# c\n\nb: |+\n x\n", "--- {c: 1}\n", "---\nd: 1\n...\n%YAML 1.1\n---\ne: 1\n"))
		}
		f := mustParse(t, g.vary(g.pick("", "f: 1\n", "# Copyright\nf: 1\n")+text.String()))
		for range 4 {
			was, values := f.Bytes(), allValues(t, f)
			var err error
			if i, v := g.IntN(f.Len()+1), (map[string]any{g.word(): g.value(1)}); i == f.Len() {
				err = f.Append(v)
				values = append(values[:f.Len()-1], v)
			} else if g.oneIn(2) {
				err, values[i] = f.Update(i, v), v
			} else {
				err = f.Remove(i)
				values = append(values[:i], values[i+1:]...)[:f.Len()]
			}
			if err != nil {
				t.Fatalf("%v in %q", err, was)
			}
			same(t, fmt.Sprintf("%q to %q", was, f.Bytes()), values, allValues(t, mustParse(t, string(f.Bytes()))))
		}
	})
}

func allValues(t tester, f *yamledit.File) []any {
	t.Helper()
	values := []any{}
	for i := range f.Len() {
		values = append(values, mustValue(t, f, i))
	}
	return values
}
