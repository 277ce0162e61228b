package render

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/object"
)

// errSubstitution stands for the library's errors, which may quote a variable's value.
var errSubstitution = errors.New("its variables cannot be substituted; correct its ${...} tokens in Git, and write a literal one as $${...}")

// covers reports whether variables are substituted in an object.
func (s *Substitution) covers(manifest object.Fields) bool {
	return s != nil && pairsOf(manifest, "labels")[s.OptOut] != "disabled" && pairsOf(manifest, "annotations")[s.OptOut] != "disabled"
}

// apply works on the object's YAML text, so a token may yield a number or a map.
func (s *Substitution) apply(manifest object.Fields) (object.Fields, error) {
	if !s.covers(manifest) || !anyText(manifest, dollars.MatchString) {
		return manifest, nil
	}
	text, err := yaml.Marshal(manifest)
	if err != nil {
		return nil, errSubstitution
	}
	expanded, err := s.expand(string(text))
	if err != nil {
		return nil, err
	}
	var out object.Fields
	if text, err = yaml.YAMLToJSON([]byte(expanded)); err != nil || utiljson.Unmarshal(text, &out) != nil {
		return nil, errSubstitution
	}
	return out, nil
}

// expand empties an undefined variable; an applier that does not, applies
// nothing. One that is merely unknown keeps its token.
func (s *Substitution) expand(text string) (string, error) {
	var out strings.Builder
	for _, p := range split(text) {
		if !p.token {
			out.WriteString(unescape(p.text))
			continue
		}
		value, _, err := s.evaluate(p.text)
		if err != nil {
			return "", err
		}
		out.WriteString(value)
	}
	return out.String(), nil
}

func (s *Substitution) evaluate(token string) (value string, known bool, err error) {
	defer func() {
		if recover() != nil { // the library slices by offsets that the token gives
			err = errSubstitution
		}
	}()
	known = true
	value, err = envsubst.Eval(token, func(name string) (string, bool) {
		value, defined := s.Variables[name]
		known = known && (defined || !s.Partial)
		return value, true
	})
	switch {
	case err != nil:
		return "", false, errSubstitution
	case !known:
		return token, false, nil
	}
	return value, true, nil
}

// piece is a token, or the text between two.
type piece struct {
	text  string
	token bool
}

func split(text string) (pieces []piece) {
	start, depth := 0, 0
	cut := func(end int, token bool) {
		if end > start {
			pieces, start = append(pieces, piece{text[start:end], token}), end
		}
	}
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case strings.HasPrefix(rest, "$$"):
			i++
		case strings.HasPrefix(rest, "${"):
			if depth++; depth == 1 {
				cut(i, false)
			}
		case text[i] == '}' && depth > 0:
			if depth--; depth == 0 {
				cut(i+1, true)
			}
		}
	}
	cut(len(text), depth > 0)
	return pieces
}

// dollars matches those that a substitution would not leave alone.
var dollars = regexp.MustCompile(`\$+\{|\$\$+`)

func escape(text string) string {
	return dollars.ReplaceAllStringFunc(text, func(run string) string { return strings.ReplaceAll(run, "$", "$$") })
}

func unescape(text string) string { return strings.ReplaceAll(text, "$$", "$") }

// minSecretLength is that below which a value turns up in other text by chance.
const minSecretLength = 4

// isTelling reports whether a variable is from a Secret, and has a value that can be recognised.
func (s *Substitution) isTelling(name string) bool {
	value := s.Variables[name]
	return s.Secret[name] && len(value) >= minSecretLength && value != "true" && value != "false"
}

// secretIn returns the Secret variable whose value is in a value, and not already in the files' own.
func (s *Substitution) secretIn(value, written any) (name string, found bool) {
	if s == nil {
		return "", false
	}
	for _, name := range slices.Sorted(maps.Keys(s.Secret)) {
		if !s.isTelling(name) {
			continue
		}
		secret := s.Variables[name]
		encoded := base64.StdEncoding.EncodeToString([]byte(secret))
		holds := func(text string) bool {
			return strings.Contains(text, secret) || strings.Contains(unescape(text), secret) || strings.Contains(text, encoded)
		}
		if anyText(value, holds) && !anyText(written, holds) {
			return name, true
		}
	}
	return "", false
}

// anyText reports whether a key or a scalar passes a test.
func anyText(value any, test func(string) bool) bool {
	return object.Any(value, "", func(key string, value any) bool {
		return test(key) || value != nil && object.IsScalar(value) && test(fmt.Sprint(value))
	})
}
