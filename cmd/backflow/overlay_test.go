package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExportWritesIntoTheOverlayOnly(t *testing.T) {
	for _, place := range []string{"repository", "plain directory"} {
		t.Run(place, func(t *testing.T) {
			u := newUser(t)
			if place != "repository" {
				u.Must(os.RemoveAll(filepath.Join(u.dir, ".git")))
			}
			u.ConfigMap("prod-a", "one")
			u.write(files{
				"base/a.yaml":             handWritten("a", "one"),
				"base/kustomization.yaml": "resources:\n- a.yaml\n",
				"prod/kustomization.yaml": "namePrefix: prod-\nresources:\n- ../base\n",
			})
			u.run(0, "diff --resources cm prod")

			u.SetValue("prod-a", "two")
			if diff := u.run(1, "diff --resources cm prod").stdout; strings.Contains(diff, "+++ b/base/") || !strings.Contains(diff, "two") {
				t.Errorf("want the edit in the overlay, got:\n%s", diff)
			}
			u.run(0, "export --resources cm prod")
			u.run(0, "diff --resources cm prod")
		})
	}
}

func TestExportLeavesAFolderThatDoesNotBuild(t *testing.T) {
	u := newUser(t)
	u.ConfigMap("a", "one")
	before := files{"prod/kustomization.yaml": "resources:\n- ../missing\n"}
	u.write(before)
	u.run(1, "export --resources cm,sa prod").complains("prod/kustomization.yaml", "missing")
	u.expect(before)
}
