package yamledit_test

import (
	"strings"

	"github.com/google/go-cmp/cmp"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"backflow.dev/backflow/internal/yamledit"
)

// tester is what *testing.T, *testing.B and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// kubectlRead reads one document with sigs.k8s.io/yaml, after adding the last
// line end as kubectl's reader does.
func kubectlRead(text string) (any, error) {
	if !strings.HasSuffix(text, "\n") && !strings.HasSuffix(text, "\r") {
		text += "\n"
	}
	var v any
	err := utilyaml.Unmarshal([]byte(text), &v)
	return v, err
}

func mustRead(t tester, text string) any {
	t.Helper()
	v, err := kubectlRead(text)
	if err != nil {
		t.Fatalf("reading %q: %v\n%s", text, err, text)
	}
	return v
}

func mustParse(t tester, text string) *yamledit.File {
	t.Helper()
	f, err := yamledit.Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return f
}

func mustValue(t tester, f *yamledit.File, i int) any {
	t.Helper()
	v, err := f.Value(i)
	if err != nil {
		t.Fatalf("Value(%d): %v\n%s", i, err, f.Text(i))
	}
	return v
}

// mustUpdate returns text after its first document is updated to want.
func mustUpdate(t tester, text string, want any) string {
	t.Helper()
	f := mustParse(t, text)
	if err := f.Update(0, want); err != nil {
		t.Fatalf("Update: %v\ntext: %q\nwant: %#v\n%s", err, text, want, text)
	}
	return string(f.Bytes())
}

func same(t tester, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
