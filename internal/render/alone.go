package render

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
)

// ambiguous matches the words that kustomize and kubectl may read differently:
// the booleans of YAML 1.1, dates, and merge keys.
var ambiguous = regexp.MustCompile(`^(?:(?i:y|n|yes|no|on|off)$|\d{4}-\d\d?-\d|<<$)`)

// startsScalar matches a line in which such a word is a value or a key, and not a part of a sentence.
var startsScalar = regexp.MustCompile(`(?:^|[-?:,\[{])\s*(?:[&!]\S*\s+)*(?:(?:(?i:y|n|yes|no|on|off)|<<)\s*(?:$|[#:,\]}])|\d{4}-\d\d?-\d)`)

// Reading returns a loose manifest as the applier reads it, given its text and
// how kubectl does. Flux reads it with kustomize, for which yes is a string, a
// date gains a time, and every annotation is text. It reports whether the two may differ.
func (c *Context) Reading(text string, manifest object.Fields) (object.Fields, bool) {
	if c == nil || c.Tool != object.Flux || !mayBeReadTwoWays(text, manifest) {
		return manifest, false
	}
	result, err := new(Builder).Build(flatFiles{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": text}, ".")
	if err != nil || len(result.Objects) != 1 {
		return manifest, false // Flux does not apply it at all
	}
	return result.Objects[0].Fields, true
}

func mayBeReadTwoWays(text string, manifest object.Fields) bool {
	for _, value := range pairsOf(manifest, "annotations") {
		if _, isText := value.(string); !isText {
			return true
		}
	}
	for line := range strings.Lines(text) {
		words := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",:[]{}", r) })
		if slices.ContainsFunc(words, ambiguous.MatchString) && startsScalar.MatchString(line) && !isComment(line) {
			return true
		}
	}
	return false
}

// isComment is false if the line may end a quoted scalar.
func isComment(line string) bool {
	return strings.HasPrefix(strings.TrimSpace(line), "#") && !strings.ContainsAny(line, `"'`)
}

// flatFiles is a repository with no folders.
type flatFiles map[string]string

func (f flatFiles) Read(name string) ([]byte, error) { return []byte(f[name]), nil }

func (f flatFiles) Stat(name string) (gitrepo.Entry, error) {
	if content, found := f[name]; found {
		return gitrepo.Entry{Path: name, Kind: gitrepo.File, Size: int64(len(content))}, nil
	}
	return gitrepo.Entry{}, fs.ErrNotExist
}
