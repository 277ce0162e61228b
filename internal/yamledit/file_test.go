package yamledit_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"unicode/utf16"

	"backflow.dev/backflow/internal/yamledit"
)

type object = map[string]any

func refusal(t *testing.T, err error) *yamledit.Error {
	t.Helper()
	var e *yamledit.Error
	if !errors.As(err, &e) {
		t.Fatalf("got %v, want an *Error", err)
	}
	return e
}

func TestValuesAreKubectls(t *testing.T) {
	f := mustParse(t, "mode: 0440\non: yes\n1: 2.0\nf: 1.5\nd: 2024-01-02\nk: 1\nk: 2\nlast: |\n  x")
	same(t, "value", object{
		"mode": int64(288), "true": true, "1": int64(2), "f": 1.5, "d": "2024-01-02", "k": int64(2), "last": "x\n",
	}, mustValue(t, f, 0))
}

func TestValuesShareNoMemory(t *testing.T) {
	f := mustParse(t, "a: &x {k: 1}\nb: *x\n")
	v := mustValue(t, f, 0).(object)
	clear(v["a"].(object))
	same(t, "the alias", object{"k": int64(1)}, v["b"])
	same(t, "a second reading", object{"k": int64(1)}, mustValue(t, f, 0).(object)["a"])
}

func TestSplitting(t *testing.T) {
	a, b := object{"a": int64(1)}, object{"b": int64(2)}
	for text, want := range map[string][]any{
		"":                                     {},
		"# c\n":                                {nil},
		"---\na: 1\n--- # c\nb: 2\n---\n":      {a, b, nil},
		"# c\n---\na: 1\n---#c\nb: 2":          {nil, a, b},
		"a: 1\n...\n%YAML 1.1\n---\nb: 2\n":    {a, b},
		"a: 1\r---\rb: 2\r":                    {a, b},
		"{\"a\":1}{\"b\":2}":                   {a, b},
		"{\"a\": 1}\n---\n{b: 2}\n":            {a, b},
		"a: |\n  ---\n---\n{\"b\": \"\\/\"}\n": {object{"a": "---\n"}, object{"b": "/"}},
	} {
		same(t, text, want, allValues(t, mustParse(t, text)))
	}
}

func TestBrokenDocumentStandsAlone(t *testing.T) {
	for _, c := range []struct {
		first, broken, last string
		line                int
	}{
		{"a: 1\n---\n", "k: v\nk: v: w\n", "---\nb: 2\n", 4},
		{"a: 1\r\n---\r\n", "k: v\r\n- w\r\n", "---\r\nb: 2\r\n", 4},
		{"{\"a\": 1}\n", "{\"k\":\n oops}\n", "{\"b\": 2}\n", 3},
	} {
		text := c.first + c.broken + c.last
		f := mustParse(t, text)
		_, err := f.Value(1)
		same(t, "line", c.line, refusal(t, err).Line)
		same(t, "refusal to edit", err, f.Update(1, object{}))
		same(t, "text", c.broken, f.Text(1))
		same(t, "edit of the last", nil, f.Update(2, object{"b": 3}))
		same(t, "file", strings.Replace(text, "2", "3", 1), string(f.Bytes()))
	}
}

func TestReasonsQuoteNothing(t *testing.T) {
	for _, text := range []string{
		"a: *hunter2", "a: &hunter2 [*hunter2]", "a: !!int hunter2", "a: !!binary hunter2", "{{ hunter2 }}", "~: hunter2",
		"<<: hunter2", "a: \"hunter2", "a: \"\\hunter2\"", "1: hunter2\n'1': b", "a: [.inf, hunter2]", " a: 1\nhunter2: 2",
		"a: !hunter2!x 1", "a: 1\n...\nhunter2: 2", "a: hunter2\x00",
	} {
		_, err := mustParse(t, text).Value(0)
		if e := refusal(t, err); e.Line < 1 || e.Reason == "invalid YAML" || strings.Contains(e.Error(), "hunter") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestBadCallsChangeNothing(t *testing.T) {
	const text = "{\"a\": 1}\n"
	f := mustParse(t, text)
	cycle := object{}
	cycle["a"] = cycle
	_, err := f.Value(1)
	for _, err := range []error{
		err, f.Update(-1, nil), f.Remove(1), f.Update(0, "scalar"), f.Append("scalar"), f.Append(cycle),
		f.Update(0, object{"a": math.NaN()}), f.Update(0, object{"a": "\xff"}), f.Update(0, object{"a": struct{}{}}),
	} {
		if refusal(t, err).Reason == "" {
			t.Errorf("no reason in %#v", err)
		}
	}
	same(t, "file", text, string(f.Bytes()))
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth) }
	bomb := "a0: &a0 [x, x]\n"
	for i := range 80 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	wide := "a: &a " + strings.Repeat("x", yamledit.MaxAliasExpansion/64) + "\nb: ["
	for text, reason := range map[string]string{
		nested(yamledit.MaxDepth + 1):          "nest",
		nested(100_000):                        "nest",
		"a: " + nested(yamledit.MaxDepth):      "nest",
		bomb:                                   "aliases",
		wide + strings.Repeat("*a,", 64) + "]": "aliases",
	} {
		if _, err := mustParse(t, text).Value(0); !strings.Contains(refusal(t, err).Reason, reason) {
			t.Errorf("%.20q: got %v, want a reason with %q", text, err, reason)
		}
	}
	mustValue(t, mustParse(t, nested(yamledit.MaxDepth)), 0)
	mustValue(t, mustParse(t, wide+strings.Repeat("*a,", 63)+"]"), 0)
}

func TestEncodings(t *testing.T) {
	inUTF16 := func(order binary.AppendByteOrder) func(string) string {
		return func(s string) string {
			var out []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
				out = order.AppendUint16(out, unit)
			}
			return string(out)
		}
	}
	marked := func(s string) string { return "\ufeff" + s }
	for _, encode := range []func(string) string{marked, inUTF16(binary.LittleEndian), inUTF16(binary.BigEndian)} {
		same(t, "YAML", encode("😀: é # c\r\n"), mustUpdate(t, encode("😀: a # c\r\n"), object{"😀": "é"}))
		same(t, "JSON", encode(`{"a":"b"}`), mustUpdate(t, encode(`{"a":1}`), object{"a": "b"}))
	}
	for _, data := range []string{"", marked(""), marked(marked("a: 1")), "a: \ufffd", inUTF16(binary.BigEndian)(""), inUTF16(binary.LittleEndian)("\ufeffa: \ufffd")} {
		same(t, "untouched file", data, string(mustParse(t, data).Bytes()))
	}
	for data, line := range map[string]int{"a: 1\nb: \xe9\n": 2, marked("a: 1\nb: \xe9\n"): 2, "\xff\xfe\n\x00\x00\xdc": 2, "\xff\xfea": 1, "\xff\xfe\x00\xd8a\x00": 1} {
		_, err := yamledit.Parse([]byte(data))
		same(t, "line", line, refusal(t, err).Line)
	}
}

func TestLineEnds(t *testing.T) {
	for before, after := range map[string]string{
		"a: 1":                        "a: 1\nb: 2",
		"a: 1\nb: 2":                  "a: 1",
		"a: 1\r\nb: 2\nc: 3\rd: 4\n":  "a: 1\r\nb: 5\nc: 3\rd: 4\ne: 6\n",
		"a: |\n  x\n  z":              "a: |\n  w\n  z",
		"b: 1":                        "b: |\n  x\n",
		"a: 1\nb: x":                  "a: 1\nb: |-\n  x\n  z",
		"a: \"x\u2028y\"\nb: 1\nc: 1": "a: \"x\u2028y\"\nb: 2\nc: 1",
	} {
		same(t, "file", after, mustUpdate(t, before, mustRead(t, after)))
	}
}

func TestByteOrderMarkOfAJoinedFile(t *testing.T) {
	f := mustParse(t, "a: 1\r\n---\r\n\ufeffb: 1\r\n")
	same(t, "value", object{"b": int64(1)}, mustValue(t, f, 1))
	same(t, "error", nil, f.Update(1, object{"b": 2}))
	same(t, "file", "a: 1\r\n---\r\n\ufeffb: 2\r\n", string(f.Bytes()))
}

func TestTabsOnBlankLinesGoOnlyIfTheyMust(t *testing.T) {
	const text = "a: x\n  \t\nb: 1\n"
	same(t, "plain", "a: z\n  \t\nb: 1\n", mustUpdate(t, text, object{"a": "z", "b": 1}))
	same(t, "quoted", "a: \"1\"\n   \nb: 1\n", mustUpdate(t, text, object{"a": "1", "b": 1}))
}

func TestUnicodeLineBreakBetweenTokensIsRefused(t *testing.T) {
	for _, text := range []string{"a: 1\nb: 2\u2028c: 3\n", "# c\n# d\u0085a: 1\n", "a:\n- \u2029- x\n"} {
		f := mustParse(t, text)
		e := refusal(t, f.Update(0, object{"a": 2}))
		if e.Line != 2 || !strings.Contains(e.Reason, "line separator") || string(f.Bytes()) != text {
			t.Errorf("%q became %q with %v", text, f.Bytes(), e)
		}
	}
}

func TestLongText(t *testing.T) {
	long := strings.Repeat("word ", 300) + "end"
	same(t, "a value", "a: "+long+"\n", mustUpdate(t, "a: x\n", object{"a": long}))
	same(t, "a key", "? "+long+"\n: 1\n", mustUpdate(t, "a: x\n", object{long: 1}))
	same(t, "a flow key", "{? "+long+": 1}\n", mustUpdate(t, "{a: x}\n", object{long: 1}))
}

func TestLine(t *testing.T) {
	type path = []any
	const spec, items = "spec", "items"
	f := mustParse(t, "a: 1\r\n---\n# c\nkind: A\nspec:\n  items:\n  - x\n  - k: 1\n    l: 2\n---\n[\n")
	for want, p := range map[int]path{
		4: nil,
		5: {spec, "missing", items},
		6: {spec, items, 2},
		7: {spec, items, 0},
		9: {spec, items, 1, "l"},
	} {
		same(t, fmt.Sprint(p), want, f.Line(1, p...))
	}
	same(t, "a broken document", 10, f.Line(2, spec))
}

func TestAppend(t *testing.T) {
	v := object{"b": object{"c": []any{"1"}}}
	for before, added := range map[string]string{
		"":                               "b:\n  c:\n  - \"1\"\n",
		"a: 1":                           "\n---\nb:\n  c:\n  - \"1\"\n",
		"a: 1\n---\n":                    "b:\n  c:\n  - \"1\"\n",
		"a:\r\n    k:\r\n      - ''\r\n": "---\r\nb:\r\n    c:\r\n      - '1'\r\n",
		`{"a":1}`:                        "\n{\"b\":{\"c\":[\"1\"]}}\n",
		"{\n\t\"a\": 1\n}\n":             "{\n\t\"b\": {\n\t\t\"c\": [\n\t\t\t\"1\"\n\t\t]\n\t}\n}\n",
	} {
		f := mustParse(t, before)
		same(t, "error", nil, f.Append(v))
		same(t, "file", before+added, string(f.Bytes()))
		same(t, "last document", v, mustValue(t, f, f.Len()-1))
	}
	f := yamledit.NewJSON()
	same(t, "error", nil, f.Append(object{"data": object{}, "kind": "<A>"}))
	same(t, "new JSON", "{\n  \"kind\": \"<A>\",\n  \"data\": {}\n}\n", string(f.Bytes()))
}

func TestNewDocumentsAreInTheUsualOrder(t *testing.T) {
	const want = `apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  labels:
    app: web
    name: web
  annotations:
    note: '{"a": 1}'
  finalizers:
  - a/b
data:
  a: |
    one
    two
  name: x
spec:
  containers:
  - name: web
    image: nginx:1.27
    env:
    - name: A
      value: "1"
    resources: {}
`
	f := mustParse(t, "")
	same(t, "error", nil, f.Append(mustRead(t, want)))
	same(t, "file", want, string(f.Bytes()))
}

func TestRemove(t *testing.T) {
	for _, c := range []struct {
		before string
		index  int
		after  string
	}{
		{"a: 1\n---\nb: 2\n---\nc: 3\n", 0, "b: 2\n---\nc: 3\n"},
		{"a: 1\n---\n# b\nb: 2\n---\nc: 3\n", 1, "a: 1\n---\nc: 3\n"},
		{"a: 1\n---\nb: 2", 1, "a: 1\n"},
		{"---\na: 1\n---\nb: 2\n", 0, "---\nb: 2\n"},
		{"# Head\n\n# a\na: 1\n---\nb: 2\n", 0, "# Head\n\nb: 2\n"},
		{"# Copyright\na: 1\n--- # b\nb: 2\n", 0, "# Copyright\n# b\nb: 2\n"},
		{"---\n# Copyright\n\na: 1\n---\nb: 2\n", 0, "---\n# Copyright\n\nb: 2\n"},
		{"# Copyright\n---\na: 1\n---\nb: 2\n", 1, "# Copyright\n---\nb: 2\n"},
		{"# Copyright\n\na: 1\n", 0, ""},
		{"# Copyright\n---\na: 1\n", 1, ""},
		{"{\"a\": 1}\n{\"b\": 2}\n", 0, "{\"b\": 2}\n"},
	} {
		f := mustParse(t, c.before)
		same(t, "error", nil, f.Remove(c.index))
		same(t, c.before, c.after, string(f.Bytes()))
	}
}

func TestEditOfAnEmptyMap(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"values.yaml", "{}\n", "image:\n  tag: v2\n"},
		{"values.yaml", "# none yet\n{}\n", "# none yet\nimage:\n  tag: v2\n"},
		{"", "{ }\r\n", "image:\r\n  tag: v2\r\n"},
		{"values.json", "{}\n", "{\n  \"image\": {\n    \"tag\": \"v2\"\n  }\n}\n"},
		{"values.yaml", `{"image": {"tag": "v1"}}`, `{"image": {"tag": "v2"}}`},
	} {
		got, err := yamledit.Edit(c.name, []byte(c.content), func(any) any { return map[string]any{"image": map[string]any{"tag": "v2"}} })
		if err != nil || string(got) != c.want {
			t.Errorf("%q in %q became %q (%v), want %q", c.content, c.name, got, err, c.want)
		}
	}
}
