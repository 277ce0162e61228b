// Package save is the client's side of a CommitRequest.
package save

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
)

const pollInterval = 100 * time.Millisecond

// Request asks for the caller's latest edits of a target to be committed.
type Request struct {
	// Target may be empty in a namespace that has only one.
	Namespace, Target string
	Message           string
}

// Do waits for the request to end, and returns a line that says how. One that failed is an error.
func (r Request) Do(ctx context.Context, c client.Client) (string, error) {
	target, err := r.target(ctx, c)
	if err != nil {
		return "", err
	}
	request := &v1alpha1.CommitRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, GenerateName: "save-"},
		Spec:       v1alpha1.CommitRequestSpec{GitTargetRef: v1alpha1.LocalReference{Name: target}, Message: r.Message},
	}
	if err := c.Create(ctx, request); err != nil {
		return "", failure("creating a CommitRequest", err)
	}
	name := client.ObjectKeyFromObject(request)
	var ready *metav1.Condition
	err = wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, name, request)
		ready = meta.FindStatusCondition(request.Status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.Status != metav1.ConditionUnknown, err
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return "", fmt.Errorf("CommitRequest %s has no answer yet, and still stands; backflow status shows what it may be waiting for", name)
	case err != nil:
		return "", fmt.Errorf("reading CommitRequest %s: %w", name, err)
	case ready.Reason == v1alpha1.ReasonChangesWaiting:
		return "", waiting(r.Namespace, target, request.Status)
	case ready.Status == metav1.ConditionFalse:
		return "", errors.New(ready.Message)
	case request.Status.Commit != "":
		return "Pushed commit " + request.Status.Commit, nil
	default:
		return ready.Message, nil
	}
}

// waiting names the commit or the pull request, if the other edits are in one.
func waiting(namespace, target string, others v1alpha1.CommitRequestStatus) error {
	err := fmt.Errorf("some of your changes are not in Git, and wait for a decision; run backflow pending -n %s %s", namespace, target)
	switch {
	case others.Commit != "":
		return fmt.Errorf("pushed commit %s, but %w", others.Commit, err)
	case others.URL != "":
		return fmt.Errorf("proposed in %s, but %w", others.URL, err)
	}
	return err
}

func (r Request) target(ctx context.Context, c client.Reader) (string, error) {
	if r.Target != "" {
		return r.Target, nil
	}
	var targets v1alpha1.GitTargetList
	if err := c.List(ctx, &targets, client.InNamespace(r.Namespace)); err != nil {
		return "", failure("looking for the namespace's GitTarget", err)
	}
	var names []string
	for _, target := range targets.Items {
		names = append(names, target.Name)
	}
	switch len(names) {
	case 0:
		return "", fmt.Errorf("namespace %s has no GitTarget; name another with -n", r.Namespace)
	case 1:
		return names[0], nil
	default:
		return "", fmt.Errorf("namespace %s has several GitTargets; name one of %s", r.Namespace, strings.Join(names, ", "))
	}
}

func failure(doing string, err error) error {
	if meta.IsNoMatchError(err) {
		return errors.New("the cluster does not have Backflow's kinds; install Backflow, or check --context")
	}
	return fmt.Errorf("%s: %w", doing, err)
}
