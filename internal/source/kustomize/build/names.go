package build

import (
	"regexp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// name is all that one object of a build can know another by. It leaves out the
// kind, the namespace and any hash, so that it errs towards too many objects.
type name string

const (
	// nobody is the name of the parts that reach no object. They must be valid all the same.
	nobody name = ""
	// unquoted stands for every name that YAML may read as something else than a
	// string. kustomize compares its text, which a parsed value no longer has.
	unquoted name = "#"
)

var notText = regexp.MustCompile(`^(?i:[-+.0-9][-+.:_ 0-9a-fotxz]*|[-+]?\.(inf|nan)|true|false|yes|no|on|off|y|n)$`)

func nameFor(text string) name {
	for hashed := true; hashed; {
		text, hashed = CutHash(text)
	}
	if text != "" && (text[0] <= '9' || len(text) <= len("false")) && notText.MatchString(text) {
		return unquoted
	}
	return name(text)
}

// names returns those that an object has at any point of the build.
func (s *Origin) names() (all []name) {
	for _, id := range s.history {
		all = append(all, nameFor(id.Name))
	}
	return all
}

type nameSet map[name]bool

// add reports whether any of the names is new.
func (set nameSet) add(names ...name) bool {
	had := len(set)
	for _, n := range names {
		set[n] = true
	}
	return len(set) > had
}

func (set nameSet) hasAny(names []name) bool {
	return slices.ContainsFunc(names, func(n name) bool { return set[n] })
}

func (set nameSet) has(o *Object) bool { return set[nameFor(o.ID.Name)] }

// mentions returns every name that a rendered object may refer to. A reference
// that kustomize resolved has one of its object's names, and any other is as written.
func (o *Object) mentions() []name { return mentionsIn(o.Fields) }

func mentionsIn(value any) (names []name) {
	var walk func(value any)
	walk = func(value any) {
		switch v := value.(type) {
		case nil:
		case string:
			if v != "" {
				names = append(names, nameFor(v))
			}
		case []any:
			for _, item := range v {
				walk(item)
			}
		case object.Fields:
			for key, item := range v {
				// These often repeat a name, and are never references.
				if key != "namespace" && key != "labels" && key != "matchLabels" && key != "selector" {
					walk(item)
				}
			}
		default:
			names = append(names, unquoted)
		}
	}
	walk(value)
	return names
}

// refersByNamespace reports whether the object may have a reference with a
// namespace, as the subject of a RoleBinding is. What kustomize makes of that
// depends on whether any object at all was declared in the namespace.
func (o *Object) refersByNamespace() bool {
	return object.Any(o.Fields, "", func(key string, value any) bool {
		fields, _ := value.(object.Fields)
		_, found := fields["namespace"]
		return found && slices.Contains([]string{"subjects", "service", "secretRef", "configMap"}, key)
	})
}

// isLiteral reports whether a pattern matches only itself.
func isLiteral(pattern string) bool {
	return pattern != "" && !strings.ContainsAny(pattern, `\.+*?()|[]{}^$`)
}
