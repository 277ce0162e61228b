package mirror

import (
	"maps"
	"slices"
	"strings"
	"time"

	"backflow.dev/backflow/internal/model"
)

func (m *Machine) decide(in model.Decide) {
	t := m.target(in.Target)
	if t == nil || t.removed {
		m.emit(model.Decided{Refusals: []string{string(in.Target) + ": the target is not being mirrored"}})
		return
	}
	var (
		answer model.Decided
		chosen = map[*edit][]*edit{}
	)
	named := m.namedChanges(t, in.Discard)
	for _, name := range in.Names {
		if len(named[name]) == 0 {
			answer.Refusals = append(answer.Refusals, name+": there is no such change: it has changed since it was shown, or is in Git already")
		}
		for _, edits := range named[name] {
			if why := m.undecidable(edits, in.Discard); why != "" {
				answer.Refusals = append(answer.Refusals, name+": "+why)
			}
			chosen[edits[0]] = edits
		}
	}
	if len(answer.Refusals) == 0 {
		answer.Changes = len(chosen)
		for _, e := range slices.SortedFunc(maps.Keys(chosen), bySeq) {
			if in.Discard && e.reason != model.ReasonUnknownWriter {
				answer.GivenUp = append(answer.GivenUp, model.GivenUp{Change: describe(chosen[e]), Object: e.change.live})
			}
		}
		for _, e := range slices.SortedFunc(slices.Values(slices.Concat(slices.Collect(maps.Values(chosen))...)), bySeq) {
			if in.Discard {
				m.discard(e)
			} else {
				m.approve(e)
			}
		}
	}
	m.emit(answer)
}

// namedChanges returns the changes that each possible name stands for.
func (m *Machine) namedChanges(t *target, discard bool) map[string][][]*edit {
	named, shown := map[string][][]*edit{}, m.shown(t)
	groups := t.groups()
	for _, edits := range byWriter(groups) {
		named[idOf(edits)] = append(named[idOf(edits)], edits)
	}
	for _, edits := range groups {
		if id := edits[0].ID; discard {
			for _, name := range []string{id.Name, id.Namespace + "/" + id.Name} {
				name = strings.ToLower(id.Kind) + "/" + name
				named[name] = append(named[name], edits)
			}
		}
	}
	digest := pendingOf(shown).Digest
	for _, edits := range shown {
		if reason := edits[0].shownAs(); reason.Waits() && (discard || !reason.IsRefusal()) {
			named[digest] = append(named[digest], edits)
		}
	}
	return named
}

// undecidable says why a change cannot be decided, if it cannot.
func (m *Machine) undecidable(edits []*edit, discard bool) string {
	switch reason := edits[0].shownAs(); {
	case discard && slices.ContainsFunc(edits, m.git.mayBePushing):
		return "it is being pushed; try again in a moment"
	case discard && edits[0].proposed() && edits[0].proposal.isAddOnly():
		return "its pull request cannot be rewritten, as when somebody else has committed to it; take the change out there, or close that"
	case discard:
		return ""
	case !reason.Waits():
		return "it is on its way, and needs no approval"
	case reason == model.ReasonRefused:
		return "the folder cannot take it; mend that in Git, or discard it"
	case reason == model.ReasonNoHome:
		return "it has no target; annotate the object with one, or discard it"
	}
	return ""
}

// approve makes a waiting edit a person's, and has it planned on the present tip.
func (m *Machine) approve(e *edit) {
	if e.stage != model.StageWaiting {
		return
	}
	for _, later := range e.later() {
		if e.deletes() && later.op == model.Update && later.stage == model.StageWaiting {
			m.end(later) // it is of an object that the applier brought back
		}
	}
	e.actor, e.told, e.inquiry = model.Person, "", nil
	for i, f := range e.fields {
		// No commit will bring the value back soon if it goes to a review, so it is kept against one that was turned down.
		replaces := func(later *edit) bool {
			return later.seq == f.replacedBy && (later.stage != model.StageDiscarded || !m.settings.Proposing.Enabled())
		}
		if f.state == replaced && !slices.ContainsFunc(e.later(), replaces) {
			e.fields[i] = field{Delta: f.Delta, state: overwritten} // it is wanted again
		}
	}
	e.replaceEarlier()
	e.reapplyLater()
	m.resume(e)
	m.hurryJournal(e.target())
	m.git.retryAt = time.Time{}
}

// setTheirs records what the edit would now replace in Git. If that has changed, the edit gets another ID and is
// reported again.
func (e *edit) setTheirs(theirs model.Digest) {
	if e.theirs != theirs {
		e.theirs, e.round, e.told = theirs, e.round+1, ""
	}
}

func (m *Machine) discard(e *edit) {
	if e.inquiry, e.spared = nil, e.spared && e.deletes(); !e.ID.IsSecret() {
		e.dropStates()
	}
	m.moveTo(e, model.StageDiscarded)
	m.hurryJournal(e.target())
}
