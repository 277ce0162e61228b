package watch

import (
	"context"
	"errors"
	"fmt"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// errCascade marks a scope whose namespace or type is going away, or has been
// replaced. The objects that go with it were not deleted by anyone's choice.
var errCascade = errors.New("its documents are kept")

// lineage identifies the namespace and the definition that a scope's objects
// depend on.
type lineage struct {
	id         string
	definition *metav1.PartialObjectMetadata
}

func (a api) lineage(ctx context.Context, scope Scope) (lineage, error) {
	var l lineage
	if scope.Namespace != "" {
		namespace, err := a.metadata(ctx, path.Join("api/v1/namespaces", scope.Namespace))
		switch {
		case apierrors.IsNotFound(err):
			return l, fmt.Errorf("the namespace %s does not exist; %w", scope.Namespace, errCascade)
		case err != nil:
			return l, err
		case namespace.DeletionTimestamp != nil:
			return l, fmt.Errorf("the namespace %s is being deleted; %w", scope.Namespace, errCascade)
		}
		l.id = string(namespace.UID)
	}
	definition, err := a.definition(ctx, scope.Resource)
	if err != nil || definition == nil {
		return l, err
	}
	if definition.DeletionTimestamp != nil {
		return l, fmt.Errorf("the definition of %s is being deleted; %w", scope.Resource, errCascade)
	}
	return lineage{id: l.id + "/" + string(definition.UID), definition: definition}, nil
}

// checkLineage fails unless the scope still has the given lineage.
func (a api) checkLineage(ctx context.Context, scope Scope, id string) error {
	l, err := a.lineage(ctx, scope)
	if err == nil && l.id != id {
		err = fmt.Errorf("the namespace or the definition of %s was deleted; %w", scope.Resource, errCascade)
	}
	return err
}
