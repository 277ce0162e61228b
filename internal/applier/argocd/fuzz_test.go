package argocd

import (
	"strings"
	"testing"
)

func FuzzParseImage(f *testing.F) {
	f.Add("web=example.org:5000/web:*@sha256:abc")
	f.Fuzz(func(t *testing.T, text string) {
		image := parseImage(text)
		if !strings.HasPrefix(text, image.Name) || strings.ContainsAny(image.NewTag, "/:@") || !strings.HasSuffix(text, image.Digest) {
			t.Errorf("%q reads as %+v", text, image)
		}
	})
}
