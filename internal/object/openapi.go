package object

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrUndescribed marks a document that can be read, but lacks the kind.
var ErrUndescribed = errors.New("the OpenAPI document does not describe")

// SchemaFromOpenAPI returns the schema of a kind. doc is the API server's
// /openapi/v3 document for the kind's group and version.
func SchemaFromOpenAPI(doc []byte, group, version, kind string) (*Schema, error) {
	want := groupVersionKind{group, version, kind}
	var parsed struct {
		Components struct{ Schemas map[string]*definition }
	}
	if err := json.Unmarshal(doc, &parsed); err != nil {
		return nil, fmt.Errorf("read the OpenAPI document for %s: %w", want, err)
	}
	c := compiler{definitions: parsed.Components.Schemas, done: map[string]*Schema{}}
	for name, d := range c.definitions {
		if d != nil && slices.Contains(d.Kinds, want) {
			if name == want.customName() {
				return c.compile(d, false), nil
			}
			return c.named(name), nil
		}
	}
	return nil, fmt.Errorf("%w %s", ErrUndescribed, want)
}

// SchemaFromCRD returns the schema of one version of a CustomResourceDefinition.
func SchemaFromCRD(crdJSON []byte, version string) (*Schema, error) {
	var crd struct {
		Metadata struct{ Name string }
		Spec     struct {
			Versions []struct {
				Name         string
				Schema       struct{ OpenAPIV3Schema *definition }
				Subresources struct {
					Scale struct{ SpecReplicasPath string }
				}
			}
		}
	}
	if err := json.Unmarshal(crdJSON, &crd); err != nil {
		return nil, fmt.Errorf("read a CustomResourceDefinition: %w", err)
	}
	for _, v := range crd.Spec.Versions {
		if v.Name != version {
			continue
		}
		root := cmp.Or(v.Schema.OpenAPIV3Schema, &definition{Open: true})
		root.Embedded = true
		s := &Schema{}
		compiler{}.fill(s, root)
		count := v.Subresources.Scale.SpecReplicasPath
		s.scaleKnown = count == "" || s.markScaled(count)
		return s, nil
	}
	return nil, fmt.Errorf("CustomResourceDefinition %s has no version %s", crd.Metadata.Name, version)
}

type groupVersionKind struct{ Group, Version, Kind string }

func (k groupVersionKind) String() string { return qualified(k.Kind+"."+k.Version, k.Group) }

// customName is the name under which the server publishes a custom kind.
func (k groupVersionKind) customName() string {
	labels := strings.Split(k.Group, ".")
	slices.Reverse(labels)
	return strings.Join(append(labels, k.Version, k.Kind), ".")
}

// definition is a schema as OpenAPI writes it.
type definition struct {
	Ref                  string `json:"$ref"`
	AllOf                []*definition
	Format, Pattern      string
	Default              json.RawMessage
	Required             []string
	Properties           map[string]*definition
	Items                *definition
	AdditionalProperties *definition

	Kinds         []groupVersionKind `json:"x-kubernetes-group-version-kind"`
	ListType      string             `json:"x-kubernetes-list-type"`
	ListMapKeys   []string           `json:"x-kubernetes-list-map-keys"`
	PatchMergeKey string             `json:"x-kubernetes-patch-merge-key"`
	MapType       string             `json:"x-kubernetes-map-type"`
	Open          bool               `json:"x-kubernetes-preserve-unknown-fields"`
	Embedded      bool               `json:"x-kubernetes-embedded-resource"`
}

// UnmarshalJSON also accepts true and false, which additionalProperties may be.
func (d *definition) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		d.Open = true
		return nil
	}
	type plain definition
	return json.Unmarshal(data, (*plain)(d))
}

// compiler turns definitions into schemas, each named one once.
type compiler struct {
	definitions map[string]*definition
	done        map[string]*Schema
}

// named compiles the definition of a Go type.
func (c compiler) named(name string) *Schema {
	// These hold a schema in every CRD that the server accepts, yet declare nothing.
	if prefix, _, ok := strings.Cut(name, ".JSONSchemaPropsOr"); ok {
		name = prefix + ".JSONSchemaProps"
	}
	d := c.definitions[name]
	if s, ok := c.done[name]; ok || d == nil {
		return s
	}
	s := &Schema{builtin: true}
	c.done[name] = s
	c.fill(s, d)
	// A name ends in group.version.Type.
	if parts := strings.Split(name, "."); len(parts) >= 3 && strings.HasPrefix(name, "io.k8s.") {
		s.name = parts[len(parts)-3] + "." + parts[len(parts)-1]
	}
	if strings.HasSuffix(name, ".api.resource.Quantity") {
		s.spelling = quantity
	}
	return s
}

func (c compiler) compile(d *definition, builtin bool) *Schema {
	switch {
	case d == nil:
		return nil
	case d.Ref != "":
		return c.named(strings.TrimPrefix(d.Ref, "#/components/schemas/"))
	case len(d.AllOf) == 1 && d.AllOf[0] != nil && d.AllOf[0].Ref != "":
		return c.compile(d.AllOf[0], builtin)
	}
	s := &Schema{builtin: builtin}
	c.fill(s, d)
	return s
}

func (c compiler) fill(s *Schema, d *definition) {
	s.open, s.atomic = d.Open, d.MapType == "atomic"
	s.itemized = d.ListType == "map" || d.ListType == "set" || d.ListType == "" && d.PatchMergeKey != ""
	s.spelling = d.spelling(s.builtin)
	s.elements = c.compile(cmp.Or(d.Items, d.AdditionalProperties), s.builtin)
	if s.builtin && d.AdditionalProperties != nil && s.elements != nil && s.elements.spelling == quantity {
		s.elements = &Schema{builtin: true, spelling: roundedQuantity}
	}
	s.mergeKeys = d.ListMapKeys
	if len(s.mergeKeys) == 0 && d.PatchMergeKey != "" {
		s.mergeKeys = []string{d.PatchMergeKey}
	}
	if len(d.Properties) == 0 && !d.Embedded {
		return
	}
	s.properties = make(map[string]property, len(d.Properties))
	for key, p := range d.Properties {
		if p == nil {
			continue
		}
		// Default was parsed as JSON already, so only an absent one fails here.
		fallback, _ := compact(p.Default)
		schema := c.compile(p, s.builtin)
		if schema != nil && !schema.builtin && schema.spelling == literal && namesDuration(key) {
			schema.spelling = duration
		}
		s.properties[key] = property{
			schema:   schema,
			fallback: fallback.decode(),
			required: slices.Contains(d.Required, key),
			atomic:   p.MapType == "atomic",
		}
	}
	if d.Embedded {
		s.properties["apiVersion"], s.properties["kind"] = property{}, property{}
		s.properties["metadata"] = property{schema: objectMeta(), fallback: Fields{}}
	}
}

func (d *definition) spelling(builtin bool) spelling {
	switch {
	case strings.Contains(d.Pattern, "[KMGTPE]i"): // from the pattern that generators give a quantity
		return quantity
	case builtin && d.Format == "byte":
		return base64Bytes
	case builtin && d.Format == "date-time":
		return timestamp
	}
	return literal
}

// objectMeta describes the metadata of a custom object, which its CRD does not.
func objectMeta() *Schema {
	scalar := &Schema{builtin: true}
	collection := property{schema: &Schema{builtin: true, elements: scalar}}
	return &Schema{name: "meta.ObjectMeta", builtin: true, open: true, properties: map[string]property{
		"labels": collection, "annotations": collection,
		"finalizers":   {schema: &Schema{builtin: true, itemized: true, elements: scalar}},
		"generateName": {schema: scalar},
	}}
}
