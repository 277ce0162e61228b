package build

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render/child"
)

// ambiguous matches the words that kustomize and kubectl may read differently:
// the booleans of YAML 1.1, dates, and merge keys.
var ambiguous = regexp.MustCompile(`^(?:(?i:y|n|yes|no|on|off)$|\d{4}-\d\d?-\d|<<$)`)

// startsScalar matches a line in which such a word is a value or a key, and not a part of a sentence.
var startsScalar = regexp.MustCompile(`(?:^|[-?:,\[{])\s*(?:[&!]\S*\s+)*(?:(?:(?i:y|n|yes|no|on|off)|<<)\s*(?:$|[#:,\]}])|\d{4}-\d\d?-\d)`)

// Reading returns a loose manifest as kustomize reads it, given its text and how kubectl does. To kustomize
// yes is a string, a date gains a time, and every annotation is text. It is nil where the two cannot differ.
func Reading(renderer child.Renderer, text string, manifest object.Fields) (object.Fields, error) {
	if !mayBeReadTwoWays(text, manifest) {
		return nil, nil
	}
	s := &scan{renderer: renderer, result: &Result{}, served: map[string][]byte{"kustomization.yaml": []byte("resources: [a.yaml]"), "a.yaml": []byte(text)}}
	err := s.run(".")
	if _, invalid := errors.AsType[child.Failure](err); invalid || err == nil && len(s.result.Objects) != 1 {
		return nil, nil // it is not applied at all
	} else if err != nil {
		return nil, fmt.Errorf("reading it with kustomize: %w", err)
	}
	return s.result.Objects[0].Fields, nil
}

func mayBeReadTwoWays(text string, manifest object.Fields) bool {
	for _, value := range object.AsMap(object.AsMap(manifest["metadata"])["annotations"]) {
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
