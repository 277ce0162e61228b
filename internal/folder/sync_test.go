package folder_test

import (
	"testing"

	"backflow.dev/backflow/internal/object"
)

func TestARemovalIsReportedOnceTheBuildIsMended(t *testing.T) {
	listing := func(names string) files { return files{"app/kustomization.yaml": "resources: [" + names + "]\n"} }
	r := open(t, "app", listing("a.yaml, b.yaml").with(files{"app/a.yaml": written("a", "one"), "app/b.yaml": written("b", "one")}))
	equal(t, "broken", r.push(listing("missing.yaml")).Removed, nil)
	equal(t, "still broken", r.push(listing("a.yaml, missing.yaml")).Removed, nil)
	equal(t, "mended", r.push(listing("a.yaml")).Removed, []object.ID{idOf("ConfigMap", "b")})
	equal(t, "later", r.push(files{"app/a.yaml": written("a", "two")}).Removed, nil)
}

func TestARemovalIsReportedOnceADamagedFileIsMended(t *testing.T) {
	r := open(t, "app", files{"app/all.yaml": written("a", "one") + "---\n" + written("b", "one")})
	equal(t, "damaged", r.push(files{"app/all.yaml": written("a", "one") + "---\n" + written("b", "one") + "oops: [\n"}).Removed, nil)
	equal(t, "mended", r.push(files{"app/all.yaml": written("a", "one")}).Removed, []object.ID{idOf("ConfigMap", "b")})
}
