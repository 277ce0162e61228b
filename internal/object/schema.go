package object

import "strings"

// Schema is the part of an OpenAPI schema that cleaning and merging need. It
// is immutable and may be cyclic. A nil Schema describes any value.
type Schema struct {
	// name is the Go type behind a built-in structure, such as "core.Container".
	name string
	// builtin values pass through Go types, which drop most zero values.
	builtin bool
	// open structures keep the fields that they do not declare.
	open bool
	// atomic maps have one owner.
	atomic bool
	// itemized lists have owners for each item.
	itemized bool
	spelling spelling
	// scaleKnown is set at the root if no field but a scaled one is written through /scale.
	scaleKnown bool

	properties map[string]property
	// elements describes the values of a free-form map or the items of a list.
	elements  *Schema
	mergeKeys []string
}

// property is a declared field of a structure.
type property struct {
	schema *Schema
	// fallback is the field's default, or nil.
	fallback         any
	required, atomic bool
	// scaled is true for the field that a CRD names as its replica count.
	scaled bool
}

func (t *Type) schema() *Schema {
	if t == nil {
		return nil
	}
	return t.Schema
}

// property describes the field key of a structure or free-form map.
func (s *Schema) property(key string) property {
	if s == nil {
		return property{}
	}
	if p, ok := s.properties[key]; ok {
		return p
	}
	return property{schema: s.elements}
}

// markScaled notes the replica count at a path below s, while s is being built.
// It reports false if s does not declare that field.
func (s *Schema) markScaled(path string) bool {
	key, rest, nested := strings.Cut(strings.TrimPrefix(path, "."), ".")
	if !s.isStruct() {
		return false
	}
	p, declared := s.properties[key]
	if !declared || nested {
		return p.schema.markScaled(rest)
	}
	p.scaled = true
	s.properties[key] = p
	return true
}

func (s *Schema) item() *Schema {
	if s == nil {
		return nil
	}
	return s.elements
}

func (s *Schema) typeName() string {
	if s == nil {
		return ""
	}
	return s.name
}

func (s *Schema) isBuiltin() bool { return s != nil && s.builtin }

func (s *Schema) isStruct() bool { return s != nil && len(s.properties) > 0 }

// prunes reports whether the server discards the field key as unknown.
func (s *Schema) prunes(key string) bool {
	if !s.isStruct() || s.open {
		return false
	}
	_, declared := s.properties[key]
	return !declared
}

// isFreeForm reports whether m is a bag of independent keys, as labels are,
// and not a structure whose fields make sense only together.
func (s *Schema) isFreeForm(m Fields) bool {
	if s.isStruct() {
		return false
	}
	if s.item() != nil {
		return true
	}
	for _, v := range m {
		if _, ok := v.(string); !ok {
			return false
		}
	}
	return true
}

// granular reports whether each field of the property's map has its own owners.
func (p property) granular() bool {
	s := p.schema
	return s != nil && !p.atomic && !s.atomic && (s.isStruct() || s.elements != nil)
}

// step addresses a list item by its merge keys.
func (s *Schema) step(item any) Step {
	var step Step
	for _, name := range s.mergeKeys {
		value, fallback := dig(item, name), s.elements.property(name).fallback
		if value == nil || value == "" && s.builtin {
			value = fallback
		}
		step.Item = append(step.Item, MergeKey{Name: name, Value: value, Default: Equal(value, fallback)})
	}
	return step
}

// identities returns what tells the items of a list apart. It reports false
// when the list is one value: it has no merge keys, or they repeat.
func (s *Schema) identities(list []any) ([]string, bool) {
	if s == nil || len(s.mergeKeys) == 0 {
		return nil, false
	}
	ids := make([]string, len(list))
	seen := make(map[string]bool, len(list))
	for i, item := range list {
		if _, ok := item.(Fields); !ok {
			return nil, false
		}
		ids[i] = s.step(item).identity()
		if seen[ids[i]] {
			return nil, false
		}
		seen[ids[i]] = true
	}
	return ids, true
}
