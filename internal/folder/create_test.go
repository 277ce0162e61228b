package folder_test

import (
	"fmt"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/workspace"
)

func TestManyNewDocumentsKeepTheirOrder(t *testing.T) {
	var (
		objects []*object.Object
		texts   []string
	)
	apart := files{}
	for i := range 300 {
		name := fmt.Sprintf("item-%03d", i)
		objects, texts = append(objects, configMap(t, name, "of-"+name)), append(texts, created(name, "of-"+name))
		apart["app/"+name+".yaml"] = texts[i]
	}
	for placement, want := range map[string]files{"{name}.yaml": apart, "all.yaml": {"app/all.yaml": strings.Join(texts, "---\n")}} {
		r := open(t, "app", nil)
		r.config.Placement.Default = placement
		r.reopen()
		says(t, r.snapshot(objects...))
		r.expect(want)
		equal(t, "the next snapshot changes", r.snapshot(objects...).Changed, false)
	}
}

func TestANewDocumentNeverMakesAFileTooLargeToRead(t *testing.T) {
	full := written("a", "one") + "#"
	full += strings.Repeat("x", workspace.MaxFileSize-len(full)-1) + "\n"
	r := open(t, "app", nil)
	r.write(files{"app/all.yaml": full})
	r.config.Placement.Default = "all.yaml"
	r.reopen()
	says(t, r.add(configMap(t, "b", "one")), "refused configmap shop/b: app/all.yaml: the new document belongs in a file that has 12 MiB already")
	r.commit()
	equal(t, "changed files", len(r.plan.Files), 0)
}
