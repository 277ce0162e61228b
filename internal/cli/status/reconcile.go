package status

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
)

const pollInterval = 250 * time.Millisecond

// request is one object's, from the asking to the answer.
type request struct {
	// Item is the last that was seen of the object.
	Item
	token string
	// alias is what the other annotation held at the time.
	alias    string
	answered bool
}

// Reconcile asks the operator to look at the query's objects again, and returns
// how they stand once it has. It asks a provider or a set only if that is named. If the
// context ends first, the error comes with how they stood last.
func (q Query) Reconcile(ctx context.Context, c client.Client) (Report, error) {
	chosen, err := q.Read(ctx, c)
	if err != nil {
		return Report{}, err
	}
	if len(q.Names) == 0 {
		chosen.Items = slices.DeleteFunc(chosen.Items, func(i Item) bool { return i.Kind.isClusterWide() })
	}
	if len(chosen.Items) == 0 {
		return Report{}, fmt.Errorf("there is no GitTarget or GitBranch %s; check -n and --context", q.Where())
	}
	token := time.Now().UTC().Format(time.RFC3339Nano)
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.ReconcileAnnotation, token))
	requests := make([]*request, len(chosen.Items))
	// Branches go first, so that their targets' snapshots meet the newest commit.
	for n, item := range slices.Backward(chosen.Items) {
		if err := c.Patch(ctx, item.object, patch); err != nil {
			return Report{}, fmt.Errorf("asking %s: %w", item.title(q.Namespace == ""), err)
		}
		requests[n] = &request{Item: item, token: token, alias: item.object.GetAnnotations()[v1alpha1.ReconcileAliasAnnotation]}
	}
	err = q.await(ctx, c, requests)
	for n, r := range requests {
		chosen.Items[n] = r.Item
	}
	return chosen, err
}

// await polls, which outlasts a restart of the API server and needs no permission to watch.
func (q Query) await(ctx context.Context, c client.Reader, requests []*request) error {
	for waiting := slices.Clone(requests); ; {
		items, err := q.list(ctx, c)
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			return err
		}
		if err == nil {
			for _, r := range waiting {
				n := slices.IndexFunc(items, func(i Item) bool { return i.object.GetUID() == r.object.GetUID() })
				if n < 0 {
					return fmt.Errorf("%s was deleted before it answered", r.title(q.Namespace == ""))
				}
				r.see(items[n])
			}
		}
		if waiting = slices.DeleteFunc(waiting, func(r *request) bool { return r.answered }); len(waiting) == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return q.unanswered(waiting, context.Cause(ctx))
		case <-time.After(pollInterval):
		}
	}
}

// see takes the answer to a later request for one to this, which it replaced.
func (r *request) see(now Item) {
	r.Item = now
	annotations := now.object.GetAnnotations()
	alias := annotations[v1alpha1.ReconcileAliasAnnotation]
	handled := now.handled != "" &&
		(now.handled == r.token || now.handled == annotations[v1alpha1.ReconcileAnnotation] || now.handled == alias && alias != r.alias)
	r.answered = handled && now.State != Pending && now.State != Progressing
}

func (q Query) unanswered(waiting []*request, cause error) error {
	var names []string
	for _, r := range waiting {
		names = append(names, r.title(q.Namespace == ""))
	}
	return fmt.Errorf("no answer from %s: %w; the request stands, so check that the operator is running, and see backflow status",
		strings.Join(names, ", "), cause)
}
