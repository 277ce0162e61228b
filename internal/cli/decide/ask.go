package decide

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/pending"
)

const (
	pollInterval = 100 * time.Millisecond
	// readingTime is how long another command gets to read its answer, before the next request replaces that.
	readingTime = time.Second
	// removalTimeout bounds the removal of a request, which also follows a timeout or an interrupt.
	removalTimeout = 5 * time.Second

	checkOperator = "check that the operator is running, and see backflow status"
)

// ask has one request carried out, and removes it afterwards. One that stood
// for longer could meet changes that its author never saw.
func ask(ctx context.Context, c client.Client, name client.ObjectKey, action v1alpha1.DecisionAction, names []string) (*v1alpha1.DecisionAnswer, error) {
	decision := v1alpha1.Decision{Token: rand.Text(), Action: action, Names: names}
	text, _ := json.Marshal(decision) // strings always encode
	if err := place(ctx, c, name, string(text)); err != nil {
		_ = remove(ctx, c, name, string(text)) // only the server's answer may have been lost
		return nil, fmt.Errorf("asking gittarget/%s: %w", name.Name, err)
	}
	answer, err := await(ctx, c, name, decision.Token, string(text))
	removal := remove(ctx, c, name, string(text)) // an answered request that stays does no harm
	switch {
	case err == nil:
		return answer, nil
	case ctx.Err() == nil:
		return nil, fmt.Errorf("waiting for gittarget/%s: %w", name.Name, err)
	case removal != nil:
		return nil, fmt.Errorf("no answer from gittarget/%s: %w; the request may still stand, so %s", name.Name, context.Cause(ctx), checkOperator)
	default:
		return nil, fmt.Errorf("no answer from gittarget/%s: %w; the request is withdrawn, so %s", name.Name, context.Cause(ctx), checkOperator)
	}
}

// place writes the annotation once nobody else needs it, under the resourceVersion at which that was so.
func place(ctx context.Context, c client.Client, name client.ObjectKey, text string) error {
	var (
		other     string
		otherSeen time.Time
		blocked   bool
	)
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		read := &v1alpha1.GitTarget{}
		if err := c.Get(ctx, name, read); err != nil {
			return false, err
		}
		standing := read.Annotations[v1alpha1.DecisionAnnotation]
		if blocked = pending.Unanswered(read) != nil; blocked || standing != other {
			other, otherSeen = standing, time.Now()
		}
		if blocked || standing != "" && time.Since(otherSeen) < readingTime {
			return false, nil
		}
		target := read.DeepCopy()
		metav1.SetMetaDataAnnotation(&target.ObjectMeta, v1alpha1.DecisionAnnotation, text)
		err := c.Patch(ctx, target, client.MergeFromWithOptions(read, client.MergeFromWithOptimisticLock{}))
		if apierrors.IsConflict(err) {
			return false, nil
		}
		return true, err
	})
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case blocked:
		return fmt.Errorf("%w behind another request that has no answer; %s, or withdraw that one: kubectl -n %s annotate gittarget %s %s-",
			context.Cause(ctx), checkOperator, name.Namespace, name.Name, v1alpha1.DecisionAnnotation)
	default:
		return context.Cause(ctx)
	}
}

// await polls, which outlasts a restart of the API server and needs no permission to watch.
func await(ctx context.Context, c client.Reader, name client.ObjectKey, token, text string) (answer *v1alpha1.DecisionAnswer, err error) {
	err = wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		target := &v1alpha1.GitTarget{}
		switch err := c.Get(ctx, name, target); {
		case apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
			return false, err
		case err == nil && target.Status.LastDecision != nil && target.Status.LastDecision.Token == token:
			answer = target.Status.LastDecision
		case err == nil && target.Annotations[v1alpha1.DecisionAnnotation] != text:
			return false, errors.New("the request was replaced before an answer was seen; backflow pending shows whether it was carried out")
		}
		return answer != nil, nil
	})
	return answer, err
}

// remove fails, and changes nothing, if the annotation is no longer this request.
func remove(ctx context.Context, c client.Client, name client.ObjectKey, text string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removalTimeout)
	defer cancel()
	path := "/metadata/annotations/" + strings.ReplaceAll(v1alpha1.DecisionAnnotation, "/", "~1")
	patch, _ := json.Marshal([]map[string]string{{"op": "test", "path": path, "value": text}, {"op": "remove", "path": path}}) // strings always encode
	target := &v1alpha1.GitTarget{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
	return c.Patch(ctx, target, client.RawPatch(types.JSONPatchType, patch))
}
