package decide

import (
	"fmt"
	"slices"
	"strings"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/model"
)

// plan is what to ask of which target.
type plan struct {
	questions           []*question
	passedOver, refused []string
}

// question is one request to one target, which carries out all of it or nothing.
type question struct {
	target *v1alpha1.GitTarget
	names  []string
	// search is set where one name goes to several targets, and one that has it is enough.
	search bool
	answer *v1alpha1.DecisionAnswer
}

func (q *question) decided() bool { return q.answer != nil && q.answer.Changes > 0 }

// shown is a change in a target's status.
type shown struct {
	target *v1alpha1.GitTarget
	v1alpha1.PendingChange
}

func isRefused(change v1alpha1.PendingChange) bool {
	return model.Reason(change.Reason).IsRefusal()
}

func (r Request) plan() (p plan, err error) {
	if r.All {
		for _, target := range r.Targets {
			p.addAll(r.Action, target)
		}
	}
	for _, name := range r.Names {
		if !strings.Contains(name, "/") {
			p.addID(r, name)
			continue
		}
		object, err := parseObject(name, r.Kind)
		if err != nil {
			return plan{}, err
		}
		if r.Action == v1alpha1.DecisionApprove {
			p.approveObject(r, object)
		} else {
			p.discardObject(r, object)
		}
	}
	return p, nil
}

func (p *plan) addAll(action v1alpha1.DecisionAction, target *v1alpha1.GitTarget) {
	status := target.Status
	refused := slices.DeleteFunc(slices.Clone(status.Pending), func(c v1alpha1.PendingChange) bool { return !isRefused(c) })
	if onTheirWay := status.PendingChanges - status.WaitingChanges; action == v1alpha1.DecisionDiscard && onTheirWay > 0 {
		p.passedOver = append(p.passedOver, fmt.Sprintf(
			"Passed over %s of gittarget/%s: what is on its way to Git is only discarded by its ID or object", changes(onTheirWay), target.Name))
	}
	switch {
	case status.WaitingChanges == 0:
	case action == v1alpha1.DecisionApprove && len(refused) == int(status.WaitingChanges):
		p.passedOver = append(p.passedOver, unapprovable(status.WaitingChanges, "gittarget/"+target.Name))
	default:
		p.add(target, status.WaitingDigest)
	}
}

func (p *plan) addID(r Request, id string) {
	found := r.find(func(c v1alpha1.PendingChange) bool { return c.ID == id })
	if len(found) == 0 {
		// An Event may have named a change for which the status has no room.
		crowded := slices.DeleteFunc(slices.Clone(r.Targets), func(t *v1alpha1.GitTarget) bool {
			return int(t.Status.PendingChanges) <= len(t.Status.Pending)
		})
		if p.search(crowded, id); len(crowded) == 0 {
			p.refuse(id, "no pending change has this ID; run backflow pending for the present ones, or name an object as KIND/NAME")
		}
	}
	for _, change := range found {
		if r.Action == v1alpha1.DecisionApprove && isRefused(change.PendingChange) {
			p.refuse(id, "what is Refused cannot be approved. "+change.Message)
		}
		p.add(change.target, id)
	}
}

// approveObject approves only what the status shows, by its IDs.
func (p *plan) approveObject(r Request, object objectName) {
	found := r.find(func(c v1alpha1.PendingChange) bool {
		return object.names(c) && object.allows(c.Group) && model.Reason(c.Reason).Waits()
	})
	approvable := slices.DeleteFunc(slices.Clone(found), func(c shown) bool { return isRefused(c.PendingChange) })
	switch {
	case len(found) == 0:
		p.refuse(object.given, "no change of it is shown as waiting; run backflow pending")
	case severalObjects(found):
		p.refuse(object.given, ambiguous)
	case len(approvable) == 0:
		p.refuse(object.given, "what is Refused cannot be approved. "+found[0].Message)
	case len(approvable) < len(found):
		p.passedOver = append(p.passedOver, unapprovable(int32(len(found)-len(approvable)), object.given))
	}
	for _, change := range approvable {
		p.add(change.target, change.ID)
	}
}

// discardObject asks every target, since a change is not shown in its first
// seconds. The name that it sends has no group, so it must mean no other object.
func (p *plan) discardObject(r Request, object objectName) {
	if found := r.find(object.names); severalObjects(found) || len(found) > 0 && !object.allows(found[0].Group) {
		p.refuse(object.given, ambiguous)
	}
	if len(r.Targets) == 1 {
		p.add(r.Targets[0], object.String())
	} else {
		p.search(r.Targets, object.String())
	}
}

const ambiguous = "that kind and name are in another namespace or API group too; write KIND/NAMESPACE/NAME, or an ID from backflow pending"

func severalObjects(found []shown) bool {
	return slices.ContainsFunc(found, func(c shown) bool { return c.Object != found[0].Object || c.Group != found[0].Group })
}

func (r Request) find(matches func(v1alpha1.PendingChange) bool) (found []shown) {
	for _, target := range r.Targets {
		for _, change := range target.Status.Pending {
			if matches(change) {
				found = append(found, shown{target, change})
			}
		}
	}
	return found
}

// add puts all the names that are known to be a target's into one question.
func (p *plan) add(target *v1alpha1.GitTarget, name string) {
	n := slices.IndexFunc(p.questions, func(q *question) bool { return q.target == target && !q.search })
	if n < 0 {
		p.questions = append(p.questions, &question{target: target, names: []string{name}})
	} else if q := p.questions[n]; !slices.Contains(q.names, name) {
		q.names = append(q.names, name)
	}
}

func (p *plan) search(targets []*v1alpha1.GitTarget, name string) {
	for _, target := range targets {
		p.questions = append(p.questions, &question{target: target, names: []string{name}, search: true})
	}
}

func (p *plan) refuse(name, why string) {
	p.refused = append(p.refused, fmt.Sprintf("%s: %s", name, why))
}
