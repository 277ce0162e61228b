package object

// Schema is what cleaning and merging need to know about a value.
type Schema struct{}

// SchemaFromOpenAPI returns the schema of a kind.
func SchemaFromOpenAPI(doc []byte, group, version, kind string) (*Schema, error) { return &Schema{}, nil }

// SchemaFromCRD returns the schema of one version of a CustomResourceDefinition.
func SchemaFromCRD(crdJSON []byte, version string) (*Schema, error) { return &Schema{}, nil }
