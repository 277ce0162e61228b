package source

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/object"
)

func TestAPanicOnAnyCoreReachesTheCaller(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.HasPrefix(cause, "broken") {
			t.Errorf("recovered %s", cause)
		}
	}()
	InParallel(100, func(int) { panic("broken") })
}

// FuzzPlacement checks that no template and no name lead out of the folder.
func FuzzPlacement(f *testing.F) {
	f.Add("{namespace}/{kind}-{name}.yaml", "Team:Read/../nul")
	f.Fuzz(func(t *testing.T, template, name string) {
		if CheckTemplate(template) != nil || name == "" {
			return
		}
		o := &object.Object{ID: object.ID{Kind: "Role", Name: name}, Type: &object.Type{Kind: "Role", Resource: "roles"}}
		if file := (Placement{Default: template}).Path(o); !filepath.IsLocal(file) || unportable.MatchString(file) || !IsManifestName(file) {
			t.Errorf("%q puts %q in %q", template, name, file)
		}
	})
}
