package flux

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier"
)

// maxStamps is how often one request is made before it counts as unanswered.
const maxStamps = 5

// step is what a request needs next.
type step string

const (
	stepWait  step = "wait"
	stepStamp step = "stamp"
	stepDone  step = "done"
)

// subject is the object that a request stamps.
type subject struct {
	metav1.Object
	// handled is the stamp that Flux saw at the start of its last finished pass.
	// It means "seen": a pass that fails, waits or is suspended echoes it too.
	handled string
}

func (s subject) annotation() string { return s.GetAnnotations()[meta.ReconcileRequestAnnotation] }

func (v view) fetcher() subject { return subject{v.source, v.source.Status.LastHandledReconcileAt} }

func (v view) runner() subject {
	return subject{v.kustomization, v.kustomization.Status.LastHandledReconcileAt}
}

// stamp is one value that we wrote. The annotation is a single slot, so another
// client's value may replace ours before Flux sees it, and then stands for it.
type stamp struct {
	uid        types.UID
	generation int64
	// earlier are the values known from before ours, and since are ours and those seen after it.
	earlier, since []string
}

// progress is stepDone once a pass has ended that began after the stamp was written.
func (s *stamp) progress(now subject) step {
	// A changed spec may have been a suspension, under which the stamp was echoed.
	if s == nil || now.GetUID() != s.uid || now.GetGeneration() != s.generation {
		return stepStamp
	}
	value := now.annotation()
	erased := slices.Contains(s.earlier, value)
	if !erased && !slices.Contains(s.since, value) {
		s.since = append(s.since, value)
	}
	switch {
	case slices.Contains(s.since, now.handled):
		return stepDone
	case erased:
		return stepStamp
	}
	return stepWait
}

// confirmation decides from successive views when a request has its answer. It does no I/O.
type confirmation struct {
	request applier.Request
	stamp   *stamp
	stamps  int
	// doubted is the artifact for which a failure was once put down to an older one.
	doubted string
}

// stamped takes the subject as it was just before the token was written.
func (c *confirmation) stamped(before subject, token string) {
	c.stamps++
	c.stamp = &stamp{before.GetUID(), before.GetGeneration(), []string{"", before.annotation(), before.handled}, []string{token}}
}

// next checks what holds for any request, around the judgement of one kind.
func (c *confirmation) next(v view, judge func(*confirmation, view) (step, error)) (step, error) {
	var hindrance string
	switch {
	case v.obstacle != nil:
		hindrance = v.obstacle.Message
	case !applier.Consents(applier.Allowed(v.kustomization), c.request.Namespaces):
		hindrance = v.name() + " does not consent to the namespace of any target that asks"
	}
	switch {
	case hindrance != "" && c.stamps == 0:
		return stepDone, fmt.Errorf("%w: %s", applier.ErrBusy, hindrance)
	case hindrance != "":
		return stepDone, errors.New(hindrance)
	}
	next, err := judge(c, v)
	if next == stepStamp && c.stamps >= maxStamps {
		return stepDone, fmt.Errorf("%s was asked %d times, and it or its source changed each time", v.name(), c.stamps)
	}
	return next, err
}

// fetched judges a refresh. Flux fetches the tip, which may be past the commit.
func (c *confirmation) fetched(v view) (step, error) {
	if v.artifact() != "" && commitOf(v.artifact()) == c.request.Commit {
		return stepDone, nil
	}
	if next := c.stamp.progress(v.fetcher()); next != stepDone {
		return next, nil
	}
	status := &v.source.Status
	switch {
	case v.fetchFailure() != "":
		return stepDone, fmt.Errorf("%w: %s", applier.ErrFailed, v.fetchFailure())
	case ready(status.Conditions).Status == metav1.ConditionTrue && status.Artifact != nil && status.ObservedGeneration == v.source.Generation:
		return stepDone, nil
	}
	return stepWait, nil
}

// applied judges an apply. The stamp is echoed by a run's last patch, so from
// then on the conditions are those of that run or a later one. But a run takes
// its artifact from a cache, which may be behind.
func (c *confirmation) applied(v view) (step, error) {
	if next := c.stamp.progress(v.runner()); next != stepDone {
		return next, nil
	}
	status := &v.kustomization.Status
	switch failure := v.runFailure(); {
	case running(status):
		return stepWait, nil
	case v.artifact() == "" && v.fetchFailure() != "":
		return stepDone, fmt.Errorf("%w: %s", applier.ErrFailed, v.fetchFailure())
	case v.artifact() == "":
		return stepWait, nil
	case failure != "" && status.LastAttemptedRevision != v.offered() && c.doubted != v.offered():
		// Only once: a run that fails before its build names no revision at all.
		c.doubted = v.offered()
		return stepStamp, nil
	case failure != "":
		return stepDone, fmt.Errorf("%w: %s", applier.ErrFailed, failure)
	case ready(status.Conditions).Status != metav1.ConditionTrue:
		return stepWait, nil
	case status.LastAppliedRevision != v.offered():
		return stepStamp, nil
	}
	return stepDone, nil
}
