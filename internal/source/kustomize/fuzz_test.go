package kustomize

import (
	"regexp"
	"strings"
	"testing"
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
