//go:build e2e

package e2e_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestDemoShowsAnEditThatIsNeverUndone(t *testing.T) {
	t.Parallel()
	for _, applier := range []string{"flux", "argocd"} {
		t.Run(applier, func(t *testing.T) {
			t.Parallel()
			out, err := exec.CommandContext(t.Context(), "go", "run", "../../cmd/demo", "--applier", applier).CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			rest := string(out)
			for _, want := range []string{"there is no commit", "has kept the 5", "from 2 to 5", "was never undone", "deleted file", "has applied"} {
				var found bool
				if _, rest, found = strings.Cut(rest, want); !found {
					t.Fatalf("%q is not in its place in:\n%s", want, out)
				}
			}
			if commits := strings.Count(string(out), "\ncommit "); commits != 3 {
				t.Errorf("three edits made %d commits:\n%s", commits, out)
			}
		})
	}
}
