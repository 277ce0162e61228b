package controller

import (
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
)

// Routine status writes come this far apart, after a burst.
const (
	routineGap   = 200 * time.Millisecond
	routineBurst = 10
)

// newPace returns what hands out the turns for routine status writes, so that
// their load on the API server does not grow with the number of busy targets.
func newPace() *rate.Limiter { return rate.NewLimiter(rate.Every(routineGap), routineBurst) }

// isRoutine reports whether a new status only tells of a further push.
func isRoutine(read, updated client.Object) bool {
	switch rest := updated.DeepCopyObject().(type) {
	case *v1alpha1.GitBranch:
		old := read.(*v1alpha1.GitBranch).Status
		rest.Status.Head, rest.Status.LastPushTime = old.Head, old.LastPushTime
		return equality.Semantic.DeepEqual(old, rest.Status)
	case *v1alpha1.GitTarget:
		old := read.(*v1alpha1.GitTarget).Status
		rest.Status.LastCommit, rest.Status.Objects = old.LastCommit, old.Objects
		return equality.Semantic.DeepEqual(old, rest.Status)
	}
	return false
}
