package mirror

import (
	"cmp"
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
)

// Check returns the first invariant that does not hold. Tests call it after each step.
//
//   - An edit is in its target's hold exactly if it is Held, among the settling ones if it
//     is Settling, and in the queue or in the push under way if it is Queued.
//   - A record has edits, in the order of their arrivals and versions, none of which has ended.
//   - An edit that waits has a reason, and only one that is on its way takes room.
//   - A Proposed edit is in a proposal of its target, and no object has edits in two.
//   - Only a target with an applier keeps pushed edits.
//   - A record is among the overwritten ones exactly if something wanted is undone.
func (m *Machine) Check() error {
	listed := map[*edit]model.Stage{}
	lists := map[model.Stage][]*edit{model.StageQueued: m.queue.edits}
	for _, t := range m.targets {
		lists[model.StageHeld] = append(lists[model.StageHeld], t.hold...)
		lists[model.StageSettling] = append(lists[model.StageSettling], t.settling...)
	}
	for stage, edits := range lists {
		for _, e := range edits {
			if listed[e] != stageEnded || e.stage != stage || e.target().changes[e.ID] != e.change {
				return fmt.Errorf("an edit of %s is %q, and is listed as %s, or twice, or has no record", e.ID, e.stage, stage)
			}
			listed[e] = stage
		}
	}
	for _, e := range m.git.flight.edits() {
		if e.stage == model.StageQueued {
			listed[e] = e.stage
		}
	}
	for _, t := range m.targets {
		if err := t.check(listed); err != nil {
			return fmt.Errorf("%s: %w", t.id, err)
		}
	}
	return nil
}

func (t *target) check(listed map[*edit]model.Stage) error {
	var size int64
	for id, ch := range t.changes {
		if len(ch.edits) == 0 || !slices.IsSortedFunc(ch.edits, bySeq) {
			return fmt.Errorf("the record of %s is empty, or out of order", id)
		}
		if (t.overwritten[id] != nil) != (t.applier != nil && ch.undone()) {
			return fmt.Errorf("the record of %s is wrongly taken for overwritten, or for live", id)
		}
		version := ""
		for _, e := range ch.edits {
			if notAfter(e.ResourceVersion, version) {
				return fmt.Errorf("the record of %s has version %s after %s", id, e.ResourceVersion, version)
			}
			version = cmp.Or(e.ResourceVersion, version)
			if first := ch.first(func(e *edit) bool { return e.proposal != nil }); e.proposed() && e.proposal == nil ||
				e.proposal != nil && (e.proposal != first.proposal || !slices.Contains(t.proposals, e.proposal)) {
				return fmt.Errorf("an edit of %s is %q, and is in no open proposal or not in that of its object", id, e.stage)
			}
			inLine := e.onItsWay() && !e.stored()
			if size += e.size; e.stage == stageEnded || len(e.fields) == 0 || inLine && listed[e] != e.stage ||
				e.stage == model.StageWaiting && !e.reason.Waits() || e.size != 0 && !e.onItsWay() || e.stage == model.StagePushed && t.applier == nil {
				return fmt.Errorf("an edit of %s is %q for the reason %q, with %d fields and %d bytes", id, e.stage, e.reason, len(e.fields), e.size)
			}
		}
	}
	if size != t.bytes {
		return fmt.Errorf("its edits take %d bytes, and %d are counted", size, t.bytes)
	}
	return nil
}
