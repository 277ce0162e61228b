package export_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"backflow.dev/backflow/internal/cli/export"
)

func TestColorizeTellsHeadersFromSeparators(t *testing.T) {
	got := export.Colorize("--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n a\n----\n+b\r\n")
	want := "\x1b[1m--- a/x\x1b[m\n\x1b[1m+++ b/x\x1b[m\n\x1b[36m@@ -1,2 +1,2 @@\x1b[m\n a\n\x1b[31m----\x1b[m\n\x1b[32m+b\x1b[m\n"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
