package controller

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/pending"
)

// decider has the changes of the targets that are in a worker.
type decider interface {
	Decide(target types.NamespacedName, request model.Decide) (answer model.Decided, found bool)
}

// decide carries out the request in a target's annotation, and answers it in
// the status. The request stands if the target is in no worker yet.
//
// The caller keeps last from one reconcile of the target to the next. If the
// status cannot be written, the next gives that answer again and decides nothing.
func decide(workers decider, target *v1alpha1.GitTarget, last *v1alpha1.DecisionAnswer) {
	request := pending.Unanswered(target)
	switch {
	case request == nil:
		return
	case request.Token == last.Token:
	case request.Malformed != nil:
		*last = refuseDecision(request, "The annotation %s cannot be read: %v. Use backflow approve or backflow discard, "+
			`or write {"token":"A-NEW-ONE","action":"approve","names":["ID"]}`, v1alpha1.DecisionAnnotation, request.Malformed)
	default:
		decided, found := workers.Decide(client.ObjectKeyFromObject(target),
			model.Decide{Discard: request.Action == v1alpha1.DecisionDiscard, Names: request.Names})
		if !found {
			return
		}
		*last = decisionAnswer(request, decided)
	}
	target.Status.LastDecision = last.DeepCopy()
}

// turnDownDecision answers the request of a target that has stopped mirroring.
// Left standing, it could meet other changes of the objects that it names, much later.
func turnDownDecision(target *v1alpha1.GitTarget, why outcome) {
	if request := pending.Unanswered(target); request != nil && why.phase != progressing {
		target.Status.LastDecision = new(refuseDecision(request,
			"The GitTarget is not mirroring, and only pushes what was queued already; mend that and decide again: %s", why.message))
	}
}

func refuseDecision(request *pending.Request, format string, args ...any) v1alpha1.DecisionAnswer {
	return decisionAnswer(request, model.Decided{Refusals: []string{fmt.Sprintf(format, args...)}})
}

func decisionAnswer(request *pending.Request, decided model.Decided) v1alpha1.DecisionAnswer {
	answer := v1alpha1.DecisionAnswer{Token: request.Token, Changes: int32(decided.Changes)}
	for _, refusal := range decided.Refusals[:min(len(decided.Refusals), maxListed)] {
		answer.Refusals = append(answer.Refusals, pending.Text(refusal, maxEventBytes))
	}
	return answer
}
