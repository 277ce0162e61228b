// Package decide is the client's side of approving and discarding pending changes.
package decide

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
)

// Request asks for changes of some targets to be approved or discarded.
type Request struct {
	Action  v1alpha1.DecisionAction
	Targets []*v1alpha1.GitTarget
	// All is for every change that waits, as the targets' status has them.
	All bool
	// Names are otherwise each an ID or an object, as KIND/NAME or KIND/NAMESPACE/NAME.
	Names []string
	// Kind looks up a type in any spelling that kubectl takes.
	Kind func(spelling string) (kind schema.GroupKind, found bool)
}

// Result says what became of a request, in lines that may hold other people's words.
type Result struct {
	Done, PassedOver, Refused []string
}

// Do waits for the operator's answers. If the targets' status already shows that
// a name cannot be decided, nothing is asked. An error comes with what was done in spite of it.
func (r Request) Do(ctx context.Context, c client.Client) (Result, error) {
	p, err := r.plan()
	if err != nil || len(p.refused) > 0 {
		return Result{Refused: p.refused}, err
	}
	// A target has room for one request at a time, and one that does not answer must not hold up the others.
	var asking sync.WaitGroup
	failures := make([]error, len(r.Targets))
	for n, target := range r.Targets {
		asking.Go(func() {
			for _, q := range p.questions {
				if q.target == target && failures[n] == nil {
					q.answer, failures[n] = ask(ctx, c, client.ObjectKeyFromObject(target), r.Action, q.names)
				}
			}
		})
	}
	asking.Wait()
	return r.result(p), errors.Join(failures...)
}

func (r Request) result(p plan) Result {
	result := Result{PassedOver: p.passedOver}
	for _, q := range p.questions {
		switch {
		case q.answer == nil:
		case q.decided():
			result.Done = append(result.Done, fmt.Sprintf("%s %s of gittarget/%s", r.done(), changes(q.answer.Changes), q.target.Name))
			if left := q.target.Status.WaitingChanges - q.answer.Changes; r.All && r.Action == v1alpha1.DecisionApprove && left > 0 {
				result.PassedOver = append(result.PassedOver, unapprovable(left, "gittarget/"+q.target.Name))
			}
		case q.search && slices.ContainsFunc(p.questions, func(other *question) bool { return other.decided() && slices.Equal(other.names, q.names) }):
			// Another target had it.
		case len(q.answer.Refusals) == 0:
			result.Refused = append(result.Refused, fmt.Sprintf("gittarget/%s: %s: no change was decided", q.target.Name, strings.Join(q.names, ", ")))
		default:
			for _, refusal := range q.answer.Refusals {
				result.Refused = append(result.Refused, fmt.Sprintf("gittarget/%s: %s", q.target.Name, refusal))
			}
		}
	}
	return result
}

func (r Request) done() string {
	if r.Action == v1alpha1.DecisionApprove {
		return "Approved"
	}
	return "Discarded"
}

func changes(count int32) string {
	if count == 1 {
		return "1 change"
	}
	return fmt.Sprintf("%d changes", count)
}

func unapprovable(count int32, of string) string {
	return fmt.Sprintf("Passed over %s of %s: what is Refused cannot be approved; backflow pending says what to correct", changes(count), of)
}
