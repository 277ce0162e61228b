package render_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/render"
)

func TestParseOverride(t *testing.T) {
	for text, want := range map[string]types.Image{
		"web:2":                       {Name: "web", NewTag: "2"},
		"host:5000/web@sha256:00":     {Name: "host:5000/web", Digest: "sha256:00"},
		"web=host:5000/web":           {Name: "web", NewName: "host:5000/web"},
		"web=host:5000/w:2@sha256:00": {Name: "web", NewName: "host:5000/w", NewTag: "2", Digest: "sha256:00"},
		"web=*:2":                     {Name: "web", NewName: render.Keep, NewTag: "2"},
	} {
		if got := render.ParseOverride(text); got != want || render.FormatOverride(got) != text {
			t.Errorf("%s is %+v, want %+v", text, got, want)
		}
	}
}

func FuzzParseOverride(f *testing.F) {
	f.Add("web=example.org:5000/web:*@sha256:abc")
	f.Fuzz(func(t *testing.T, text string) {
		image := render.ParseOverride(text)
		if !strings.HasPrefix(text, image.Name) || strings.ContainsAny(image.NewTag, "/:@") || !strings.HasSuffix(text, image.Digest) {
			t.Errorf("%q reads as %+v", text, image)
		}
	})
}

func FuzzImage(f *testing.F) {
	f.Add("example.org:5000/shop/web:1.0@sha256:abc")
	f.Fuzz(func(t *testing.T, text string) {
		if got := render.FormatImage(render.ParseImage(text)); got != text && got+"@" != text {
			t.Errorf("%q came back as %q", text, got)
		}
	})
}
