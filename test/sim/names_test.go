package sim

import (
	"strconv"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// The world is small, so that events collide. Targets x and y have the
// collections a, b and c, d; collection a has the objects a0 to a2.
const (
	numTargets = 2
	perTarget  = 2
	perSlot    = 3
	numSlots   = numTargets * perTarget
	numObjects = numSlots * perSlot
	// People stop writing at lastEdit. Only an applier in a loop gets to maxVersion.
	lastEdit, maxVersion = 255, 1023
)

type (
	tenant int // a target
	slot   int // a collection, under whichever name the spec has for it
	thing  int // an object
)

var allThings = [numObjects]thing{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}

func (t tenant) id() model.TargetID { return model.TargetID("xy"[t : t+1]) }
func (t tenant) slots() [perTarget]slot {
	return [perTarget]slot{slot(t * perTarget), slot(t*perTarget + 1)}
}

func (t tenant) things() []thing { return allThings[t*perTarget*perSlot:][:perTarget*perSlot] }

func (s slot) tenant() tenant { return tenant(s / perTarget) }
func (s slot) things() [perSlot]thing {
	first := thing(s * perSlot)
	return [perSlot]thing{first, first + 1, first + 2}
}

// collection has a second name, as when a selector is spelled anew.
func (s slot) collection(renamed bool) model.CollectionID {
	const names = "a'b'c'd'"
	if renamed {
		return model.CollectionID(names[2*s : 2*s+2])
	}
	return model.CollectionID(names[2*s : 2*s+1])
}

func (o thing) slot() slot     { return slot(o / perSlot) }
func (o thing) tenant() tenant { return o.slot().tenant() }
func (o thing) String() string { return "a0a1a2b0b1b2c0c1c2d0d1d2"[2*o : 2*o+2] }
func (o thing) id() object.ID  { return object.ID{Kind: "Thing", Name: o.String()} }

func tenantOf(id model.TargetID) tenant { return tenant(id[0] - 'x') }
func slotOf(id model.CollectionID) slot { return slot(id[0] - 'a') }
func thingOf(id object.ID) thing        { return thing((id.Name[0]-'a')*perSlot + id.Name[1] - '0') }

// number reads a version, a revision or a value. Empty is zero.
func number[S ~string](s S) int {
	if s == "" {
		return 0
	}
	n, err := strconv.Atoi(string(s))
	if err != nil {
		violate("%q is not a number that the model gave out", s)
	}
	return n
}

func revision(commit int) model.Revision {
	if commit == 0 {
		return ""
	}
	return model.Revision(strconv.Itoa(commit))
}

func position(version int) model.Position { return model.Position{Version: strconv.Itoa(version)} }
