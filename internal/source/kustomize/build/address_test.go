package build

import (
	"path"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/source/remote"
)

// These addresses are only parsed. Each has its repository, folder and ref, or nothing if it is invalid.
var baseAddresses = map[string]string{
	"https://example.test/org/repo//a/b?ref=v1&timeout=5s": "https://example.test/org/repo a/b v1",
	"https://example.test/org/repo/a?version=v1":           "https://example.test/org/repo a v1",
	"https://example.test/a/b/c.git/d?version=v1&ref=v2":   "https://example.test/a/b/c.git d v2",
	"https://example.test/org/project/_git/repo/a":         "https://example.test/org/project/_git/repo a ",
	"https://alice:secret@example.test:8443/org/repo":      "https://alice:secret@example.test:8443/org/repo . ",
	"git::HTTPS://example.test/repo.git//a/../b":           "https://example.test/repo.git b ",
	"github.com/org/repo/a/b?ref=release/1":                "https://github.com/org/repo a/b release/1",
	"GitHub.com:org/repo":                                  "https://github.com/org/repo . ",
	"git@github.com/org/repo.git/a":                        "git@github.com:org/repo.git a ",
	"ssh://git@github.com:org/repo//a":                     "git@github.com:org/repo a ",
	"git@example.test:org/repo/a":                          "git@example.test:org/repo a ",
	"ssh://git@example.test:2222/org/repo.git":             "ssh://git@example.test:2222/org/repo.git . ",

	"https://example.test/repo": "", "https://example.test/org/repo//../a": "", "file:///org/repo": "", "../org/repo": "", "oci://example.test/a/b": "",
}

func TestParseBase(t *testing.T) {
	for address, want := range baseAddresses {
		if b, valid := parseBase(address); valid != (want != "") || valid && b.url+" "+b.dir+" "+b.ref != want {
			t.Errorf("%s gave %+v, %t", address, b, valid)
		}
	}
}

func FuzzParseBase(f *testing.F) {
	for address := range baseAddresses {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		b, valid := parseBase(address)
		if root := remotePrefix + "0"; valid && (!isAddress(address, true) || rootOf(path.Join(root, b.dir)) != root) {
			t.Errorf("%q gave %+v", address, b)
		}
		const secret = "correct-horse"
		for _, with := range []string{"https://alice:" + secret + "@" + address, "https://example.test/a?token=" + secret + address} {
			if shown := remote.WithoutCredentials(with); strings.Contains(shown, secret) && !strings.Contains(address, secret) {
				t.Errorf("%q is shown as %q", with, shown)
			}
		}
	})
}
