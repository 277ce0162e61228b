package watch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"backflow.dev/backflow/internal/applier/tools"
	"backflow.dev/backflow/internal/object"
)

// typeCache holds each type's schema once, however many streams read the type.
type typeCache struct {
	mu    sync.Mutex
	known map[Resource]*knownType
}

type knownType struct {
	mu sync.Mutex
	// stamp changes whenever the schema may have.
	stamp string
	t     *object.Type
}

func definitionPath(r Resource) string {
	return path.Join("apis/apiextensions.k8s.io/v1/customresourcedefinitions", r.String())
}

// definition returns the metadata of a type's CustomResourceDefinition, or nil
// if it has none.
func (a api) definition(ctx context.Context, r Resource) (*metav1.PartialObjectMetadata, error) {
	if !strings.Contains(r.Group, ".") {
		return nil, nil
	}
	meta, err := a.metadata(ctx, definitionPath(r))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return meta, err
}

// get returns a type with its current schema. That of a custom type is read
// from its definition, because the published one lags behind.
func (c *typeCache) get(ctx context.Context, a api, r Resource, definition *metav1.PartialObjectMetadata) (*object.Type, error) {
	stamp, err := schemaStamp(ctx, a, r, definition)
	if err != nil {
		return nil, fmt.Errorf("reading the schema of %s: %w", r, err)
	}

	c.mu.Lock()
	known := c.known[r]
	if known == nil {
		known = &knownType{}
		c.known[r] = known
	}
	c.mu.Unlock()

	known.mu.Lock()
	defer known.mu.Unlock()
	if known.t == nil || known.stamp != stamp && stamp != "" {
		t := r.Type()
		if stamp != "" {
			if t.Schema, err = readSchema(ctx, a, r, definition != nil); err != nil {
				return nil, fmt.Errorf("reading the schema of %s: %w", r, err)
			}
		}
		known.stamp, known.t = stamp, t
	}
	return known.t, nil
}

// Type returns the resource as a type without a schema.
func (r Resource) Type() *object.Type {
	return &object.Type{Group: r.Group, Version: r.Version, Kind: r.Kind, Resource: r.Resource, Namespaced: r.Namespaced, Tools: tools.All()}
}

func (c *typeCache) forget(r Resource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.known, r)
}

// isBuiltin reports whether the API server itself serves the type's group.
func (r Resource) isBuiltin() bool {
	return scheme.Scheme.IsGroupRegistered(r.Group) || r.Group == "apiextensions.k8s.io" || r.Group == "apiregistration.k8s.io"
}

// schemaStamp is empty for a type whose server publishes no schema.
func schemaStamp(ctx context.Context, a api, r Resource, definition *metav1.PartialObjectMetadata) (string, error) {
	if definition != nil {
		return fmt.Sprintf("%s/%d", definition.UID, definition.Generation), nil
	}
	body, err := a.get(ctx, "openapi/v3")
	if err != nil {
		return "", err
	}
	var index struct {
		Paths map[string]struct {
			URL string `json:"serverRelativeURL"` // holds a hash of the document
		} `json:"paths"`
	}
	if err := json.Unmarshal(body, &index); err != nil {
		return "", err
	}
	stamp := index.Paths[r.groupVersionPath()].URL
	// A server that is starting has not published its own types yet.
	if stamp == "" && r.isBuiltin() {
		return "", fmt.Errorf("the server does not publish %s", r.GroupVersion())
	}
	return stamp, nil
}

func readSchema(ctx context.Context, a api, r Resource, custom bool) (*object.Schema, error) {
	if custom {
		body, err := a.get(ctx, definitionPath(r))
		if err != nil {
			return nil, err
		}
		return object.SchemaFromCRD(body, r.Version)
	}
	body, err := a.get(ctx, path.Join("openapi/v3", r.groupVersionPath()))
	if err != nil {
		return nil, err
	}
	schema, err := object.SchemaFromOpenAPI(body, r.Group, r.Version, r.Kind)
	if errors.Is(err, object.ErrUndescribed) && !r.isBuiltin() {
		return nil, nil // as some aggregated servers leave it
	}
	return schema, err
}
