package yamledit_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestUpdate runs the cases in testdata. Each is "=== name", the text before,
// ">>>" and the text after; updating the first to the meaning of the second
// must give exactly the second, in every kind of line end.
func TestUpdate(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range strings.Split(string(data), "=== ")[1:] {
			name, c, _ := strings.Cut(c, "\n")
			before, after, _ := strings.Cut(strings.ReplaceAll(c, "·", " "), ">>>\n")
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txt")+"/"+name, func(t *testing.T) {
				want := mustValue(t, mustParse(t, after), 0)
				for _, eol := range []string{"\n", "\r\n", "\r"} {
					got := mustUpdate(t, strings.ReplaceAll(before, "\n", eol), want)
					if got != strings.ReplaceAll(after, "\n", eol) {
						t.Fatalf("with line end %q, got:\n%s\nwant:\n%s", eol, got, after)
					}
				}
			})
		}
	}
}
