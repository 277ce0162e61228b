package render

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// tokenPattern takes in leading dollars, since an escaped token is not literal either.
var tokenPattern = regexp.MustCompile(`\$+\{[^{}\n]+\}`)

// SubstitutedToken returns a ${...} token that a change would overwrite, and
// that the live value does not hold literally. Something has substituted it,
// so writing the live value would destroy the template.
func SubstitutedToken(c object.Change, live any) (token string, found bool) {
	written := tokens(c.Old, nil)
	if c.Op == object.Remove && len(c.Path) > 0 {
		written = tokens(c.Path[len(c.Path)-1].Key, written)
	}
	if len(written) == 0 {
		return "", false
	}
	literal := tokens(live, nil)
	if live != nil && len(c.Path) > 0 {
		literal = tokens(c.Path[len(c.Path)-1].Key, literal)
	}
	for _, token := range written {
		if !slices.Contains(literal, token) {
			return token, true
		}
	}
	return "", false
}

// FirstToken returns the first ${...} token in a value.
func FirstToken(value any) (token string, found bool) {
	if all := tokens(value, nil); len(all) > 0 {
		return all[0], true
	}
	return "", false
}

func tokens(value any, found []string) []string {
	switch v := value.(type) {
	case string:
		if strings.Contains(v, "${") {
			found = append(found, tokenPattern.FindAllString(v, -1)...)
		}
	case []any:
		for _, item := range v {
			found = tokens(item, found)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			found = tokens(v[key], tokens(key, found))
		}
	}
	return found
}

// Template is an identity with a token in its name or namespace.
type Template struct {
	// Field and Token say where the first token is.
	Field, Token string

	id              object.ID
	name, namespace *regexp.Regexp
}

// TemplateOf reports false for an identity with no token.
func TemplateOf(id object.ID) (Template, bool) {
	field, found := "metadata.name", tokens(id.Name, nil)
	if len(found) == 0 {
		field, found = "metadata.namespace", tokens(id.Namespace, nil)
	}
	if len(found) == 0 {
		return Template{}, false
	}
	return Template{Field: field, Token: found[0], id: id, name: wildcard(id.Name), namespace: wildcard(id.Namespace)}, true
}

func wildcard(text string) *regexp.Regexp {
	parts := tokenPattern.Split(strings.ToValidUTF8(text, "?"), -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	return regexp.MustCompile("^" + strings.Join(parts, ".*") + "$")
}

// MayYield reports whether some substitution gives the identity.
func (t Template) MayYield(id object.ID) bool {
	return id.Group == t.id.Group && id.Kind == t.id.Kind && t.name.MatchString(id.Name) &&
		(t.id.Namespace == "" || t.namespace.MatchString(id.Namespace))
}
