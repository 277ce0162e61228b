package controller

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"backflow.dev/backflow/api/v1alpha1"
)

// claim is an object's standing in a contest for a branch or a folder.
type claim struct {
	obj client.Object
	// holds is set if it has the branch or folder now, and lost if its status says that it lost before.
	holds, lost bool
}

func lostFor(reason string, conditions []metav1.Condition) bool {
	c := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	return c != nil && c.Reason == reason
}

// bySeniority puts the older claim first. Creation times are whole seconds, so
// ties are common; the rest tells who came first, and keeps the answer stable.
func bySeniority(a, b claim) int {
	first := func(x, y bool) int {
		switch {
		case x == y:
			return 0
		case x:
			return -1
		default:
			return 1
		}
	}
	written, _ := resourceversion.CompareResourceVersion(a.obj.GetResourceVersion(), b.obj.GetResourceVersion())
	return cmp.Or(
		a.obj.GetCreationTimestamp().Compare(b.obj.GetCreationTimestamp().Time),
		first(a.holds, b.holds), first(!a.lost, !b.lost), written,
	)
}

type objectPointer[T any] interface {
	*T
	client.Object
}

// reread replaces a rival from the cache by what the server has, and reports
// whether it still exists.
func reread[T any, P objectPointer[T]](ctx context.Context, live client.Reader, rival P) (bool, error) {
	current := P(new(T))
	err := live.Get(ctx, client.ObjectKeyFromObject(rival), current)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("reading %s: %w", client.ObjectKeyFromObject(rival), err)
	}
	*rival = *current
	return true, nil
}

func requestsFor[T any, P objectPointer[T]](items []T) []reconcile.Request {
	requests := make([]reconcile.Request, len(items))
	for i := range items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(P(&items[i]))
	}
	return requests
}
