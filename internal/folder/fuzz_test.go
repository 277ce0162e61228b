package folder

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/object"
)

func FuzzEnvFile(f *testing.F) {
	f.Add("\ufeff# note\r\n a=1\r\nb\r\nc=3", "b", "two")
	validKey := regexp.MustCompile(`^[\w.-]+$`)
	f.Fuzz(func(t *testing.T, content, key, value string) {
		if !validKey.MatchString(key) || key == "other" || strings.ContainsAny(value, "\r\n") {
			return
		}
		other, _ := findEnv([]byte(content), "other")
		set := setEnv([]byte(content), key, value)
		if line, found := findEnv(set, key); !found || line.value != value {
			t.Errorf("%s is %q in %q, want %q", key, line.value, set, value)
		}
		for _, edited := range [][]byte{set, removeEnv(set, key)} {
			if line, _ := findEnv(edited, "other"); line.value != other.value {
				t.Errorf("another key went from %q to %q in %q", other.value, line.value, edited)
			}
		}
	})
}

func FuzzImage(f *testing.F) {
	f.Add("example.org:5000/shop/web:1.0@sha256:abc")
	f.Fuzz(func(t *testing.T, text string) {
		if got := parseImage(text).String(); got != text && got+"@" != text {
			t.Errorf("%q came back as %q", text, got)
		}
	})
}

// FuzzDamage checks that no text around a manifest hides it in a broken file.
func FuzzDamage(f *testing.F) {
	f.Add("a: [name:", "kind 'b")
	f.Fuzz(func(t *testing.T, before, after string) {
		x := newIndex(nil)
		x.addDamage(x.addFile("a.yaml"), before+"\nkind: ConfigMap\nmetadata:\n  name: web\n"+after, 0, "")
		if !x.damaged["a.yaml"][0].mayHold(object.ID{Kind: "ConfigMap", Name: "web"}) {
			t.Errorf("the object is missed between %q and %q", before, after)
		}
	})
}

// FuzzPlacement checks that no template and no name lead out of the folder.
func FuzzPlacement(f *testing.F) {
	f.Add("{namespace}/{kind}-{name}.yaml", "Team:Read/../nul")
	f.Fuzz(func(t *testing.T, template, name string) {
		if CheckTemplate(template) != nil || name == "" {
			return
		}
		o := &object.Object{ID: object.ID{Kind: "Role", Name: name}, Type: &object.Type{Kind: "Role", Resource: "roles"}}
		if file := (Placement{Default: template}).path(o); !filepath.IsLocal(file) || unportable.MatchString(file) || !isManifestName(file) {
			t.Errorf("%q puts %q in %q", template, name, file)
		}
	})
}
