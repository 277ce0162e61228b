package export

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/watch"
)

// prunable returns the absent objects whose documents may go, under the guards
// of the operator's sweep.
func (e exporter) prunable(ctx context.Context, scope watch.Scope, live model.Contents, v model.Verdict) ([]object.ID, error) {
	if len(live.Objects) == 0 {
		return nil, errors.New("the cluster has none to export; check the context, the namespace and the selector, or remove the documents by hand")
	}
	if absent := len(v.Absent); absent > 1 && absent*100 > e.MaxPrunePercent*v.Documents {
		return nil, fmt.Errorf("%d of %d documents would go, which is over %d%%; if that is right, raise --prune-max-percent",
			absent, v.Documents, e.MaxPrunePercent)
	}
	e.Progress(fmt.Sprintf("Confirming that %d %s are gone", len(v.Absent), scope.Resource))
	return e.confirm(ctx, scope, v.Absent)
}

// confirm reads each object directly. It takes a subscription, because that
// also knows a deletion from the cascade of a namespace or a definition.
func (e exporter) confirm(ctx context.Context, scope watch.Scope, ids []object.ID) ([]object.ID, error) {
	queue := watch.NewQueue(0) // edits are of no interest
	subscription := e.cluster.Subscribe(model.Watch{}, scope, e.filter, queue)
	defer subscription.Close()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-queue.Ready():
		}
		for _, input := range queue.Drain() {
			switch input := input.(type) {
			case model.StreamHealth:
				if input.Err != nil {
					return nil, input.Err
				}
			case model.Listed:
				return settle(ids, subscription.Confirm(ctx, model.Confirm{Objects: ids}))
			}
		}
	}
}

// settle returns the objects that are gone even if others went with their namespace.
func settle(asked []object.ID, answer model.Confirmed) ([]object.ID, error) {
	if answer.Err != nil {
		return nil, answer.Err
	}
	if evicted := sets.New(asked...).Delete(answer.Gone...).Delete(answer.Present...); len(evicted) > 0 {
		return answer.Gone, fmt.Errorf("%d would go with a namespace that is missing or being deleted, such as %s; remove those by hand",
			len(evicted), slices.MinFunc(evicted.UnsortedList(), object.ID.Compare))
	}
	return answer.Gone, nil
}
