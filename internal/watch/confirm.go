package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Confirm reads each object directly. Only the server's word that this very
// object does not exist, or is being deleted, counts as gone. One failure does
// not stop the other reads. An object that went with its namespace is neither
// gone nor present.
func (s *Subscription) Confirm(ctx context.Context, request model.Confirm) model.Confirmed {
	a, scope := s.cluster.api, s.scope
	lineage := s.stream.currentLineage()
	answer := model.Confirmed{Source: request.Source, Generation: request.Generation}
	for _, id := range request.Objects {
		switch gone, err := a.gone(ctx, scope.Resource, id); {
		case err != nil:
			answer.Err = cmp.Or(answer.Err, fmt.Errorf("reading %s: %w", id, explain(err, scope)))
		case gone:
			answer.Gone = append(answer.Gone, id)
		default:
			answer.Present = append(answer.Present, id)
		}
	}
	if scope.spansNamespaces() {
		homes := newHomes(a)
		answer.Gone = slices.DeleteFunc(answer.Gone, func(id object.ID) bool {
			home, err := homes.get(ctx, id.Namespace)
			if err != nil {
				answer.Err = cmp.Or(answer.Err, fmt.Errorf("reading %s: %w", id, explain(err, scope)))
			}
			return home == nil || s.stream.verifier.evicted.has(id)
		})
	}
	if err := a.checkLineage(ctx, scope, lineage); err != nil {
		answer.Gone, answer.Err = nil, explain(err, scope)
	}
	if err := s.cluster.checkUID(ctx); err != nil {
		answer.Gone, answer.Err = nil, err
	}
	return answer
}

func (a api) gone(ctx context.Context, r Resource, id object.ID) (bool, error) {
	// The name comes from a file, and must not be able to steer the request.
	if len(content.IsPathSegmentName(id.Name)) > 0 || len(content.IsPathSegmentName(id.Namespace)) > 0 {
		return false, errors.New("no object can have that name; correct its document")
	}
	meta, err := a.metadata(ctx, path.Join(Scope{Resource: r, Namespace: id.Namespace}.path(), id.Name))
	var status *apierrors.StatusError
	if errors.As(err, &status) && apierrors.IsNotFound(err) {
		// A type that is not served answers 404 too, but names no object.
		if details := status.ErrStatus.Details; details != nil && details.Name == id.Name {
			return true, nil
		}
	}
	return err == nil && meta.DeletionTimestamp != nil, err
}
