package sim

import (
	"encoding/json"
	"slices"
	"strconv"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// admit returns an applier's write as the mutating webhook leaves it. That is sometimes not reached.
func (a *applier) admit(o thing, write state) state {
	w, live := a.w, a.w.cluster.live[o]
	// A client-side apply sends nothing for an object that matches.
	reviewed := live.fields != write.fields || w.forge != nil && (!a.clientSide || a.run.only != nil)
	if !w.keeps || !live.mirrored() || !reviewed || !w.working(o.slot()) || w.chance(w.webhookFaults) {
		return write
	}
	for w.advanceStream(o.slot()) {
	}
	for a.deliver() {
	}
	if a.link().followed && a.read() {
		a.deliver()
	}
	proposed, err := object.Decode(thingType, encode(o, write, a.id))
	if err != nil {
		violate("the model made a bad object: %v", err)
	}
	w.kept = nil
	if w.step(model.Keep{Target: o.tenant().id(), Live: w.objectAt(live.version), Write: proposed}); w.kept == nil {
		return write
	}
	w.referee.reached["an edit is kept"]++
	a.backsOff = true
	for f, value := range fieldsOf(w.kept) {
		switch {
		case value == write.fields[f]:
		case value != live.fields[f] && w.forge == nil:
			violate("%v of %v is amended to %d, which is neither live nor the applier's", part(f), o, value)
		case !slices.ContainsFunc(w.cluster.eventsOf[o], func(e *event) bool {
			return (e.run == nil || e.version() <= w.referee.things[o].approvedUntil[f]) && e.changes(part(f)) && e.after.fields[f] == value
		}):
			violate("%v of %v is kept, and no person has set or approved it", part(f), o)
		default:
			write.fields[f] = value
			for m := range write.entries {
				write.entries[m].owns[f] = live.entries[m].owns[f] && value != 0 || manager(m) == tool && value != 0 && value != live.fields[f]
			}
		}
	}
	// The server does not store a write that moves nothing but a time.
	sameOwners := slices.EqualFunc(write.entries[:], live.entries[:], func(a, b entry) bool { a.time = b.time; return a == b })
	if w.forge != nil && write.fields == live.fields && live.stamped && sameOwners {
		return live
	}
	return write
}

func fieldsOf(o *object.Object) (content fields) {
	var decoded struct{ Data map[string]string }
	if err := json.Unmarshal(o.JSON(), &decoded); err != nil {
		violate("an amended write cannot be read: %v", err)
	}
	for f := range content {
		content[f] = uint8(number(decoded.Data[strconv.Itoa(f)]))
	}
	return content
}
