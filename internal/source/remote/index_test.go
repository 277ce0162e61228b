package remote

import (
	"strings"
	"testing"
)

func TestReadIndex(t *testing.T) {
	for name, index := range map[string]string{
		"helm": "apiVersion: v1\nentries:\n  other:\n  - version: 9.0.0\n    web:\n    - version: 8.0.0\n  web:\n  - description: |\n      - version: 7.0.0\n\n" +
			"    dependencies:\n    - version: 6.0.0\n    version: 1.10\n  - version: [invalid]\n  - version: 1.0.0\n  webs:\n  - version: 5.0.0\ngenerated: now\n",
		"indented": "\ufeffentries:\r\n    # comment\r\n    \"web\":\r\n        - version: '1.10'\r\n# comment\r\n        -\r\n          version: 1.0.0",
		"json":     `{"apiVersion":"v1","entries":{"other":[{"version":"9.0.0"}],"web":[{"version":"1.10"},{"version":[]},{"version":"1.0.0"}]}}`,
	} {
		var got string
		err := readIndex(strings.NewReader(index), "web", func(r release) bool { got += r.Version + " "; return true })
		if err != nil || got != "1.10 1.0.0 " {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
	wantError(t, readIndex(strings.NewReader("<html>"), "web", nil), "not the index")
}
