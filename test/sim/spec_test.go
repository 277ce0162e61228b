package sim

import (
	"time"

	"backflow.dev/backflow/internal/model"
)

// spec is a target as its user wrote it.
type spec struct {
	present          bool
	policy           model.Policy
	omitted, renamed [perTarget]bool
	// revisions count the changes to each collection, which void its checkpoint.
	revisions [perTarget]int
}

func (w *world) someSettings() model.Settings {
	size := int64(1 + 2*min(len(w.appliers), 1))
	if w.roomy {
		size = 1 << 10
	}
	return model.Settings{
		Window: oneOf(w, 0, time.Second, 2*time.Second), MaxWait: oneOf(w, time.Second, 5*time.Second),
		Interval: pollInterval,
		// An edit is about 400 bytes, and three times that with managedFields.
		ByteLimit: size * oneOf[int64](w, 300, 900, 2000, 1<<20, 1<<20),
	}
}

func (w *world) somePruneMode() model.PruneMode {
	return oneOf(w, model.PruneNever, model.PruneOnEvent, model.PruneOnEvent, model.PruneAlways, model.PruneAlways)
}

func (w *world) someSpec() spec {
	return spec{present: true, omitted: [perTarget]bool{false, w.slots == 1}, policy: model.Policy{
		Prune: w.somePruneMode(), MaxPrunePercent: oneOf(w, 0, 50, 100), Isolate: w.chance(50),
		HoldTimeout: oneOf(w, time.Second, 5*time.Second, 10*time.Minute),
	}}
}

func (w *world) setTarget(t tenant) {
	spec := &w.specs[t]
	if !spec.present {
		return
	}
	in := model.SetTarget{Target: t.id(), Policy: spec.policy, Cursor: w.loadCursor(t)}
	if a := w.applierOf(t); a != nil {
		in.Applier = a.id
		a.changed()
	}
	for i, s := range t.slots() {
		if !spec.omitted[i] {
			in.Collections = append(in.Collections, s.collection(spec.renamed[i]))
		}
	}
	w.step(in)
}

func (w *world) configure() {
	paused := w.settings.Paused
	w.settings = w.someSettings()
	w.setPaused(paused)
}

func (w *world) togglePause() { w.setPaused(!w.settings.Paused) }

func (w *world) setPaused(paused bool) {
	w.settings.Paused = paused
	w.step(model.Configure{Settings: w.settings})
}

func (w *world) refresh() { w.step(model.Refresh{}) }

func (w *world) reconcile() { w.resnapshot(w.someTenant(), w.chance(70)) }

func (w *world) resnapshot(t tenant, whole bool) {
	in := model.Resnapshot{Target: t.id()}
	for i, s := range t.slots() {
		if whole || w.chance(50) {
			in.Collections = append(in.Collections, s.collection(w.specs[t].renamed[i]))
		}
	}
	w.step(in)
}

func (w *world) toggleSuspension() {
	t := w.someTenant()
	w.specs[t].policy.Suspended = !w.specs[t].policy.Suspended
	w.setTarget(t)
}

func (w *world) changePolicy() {
	t := w.someTenant()
	if !w.specs[t].present {
		return
	}
	policy := &w.specs[t].policy
	if policy.Prune == model.PruneNever {
		for _, s := range t.slots() {
			w.oracle.excuseAll(s)
		}
	}
	policy.Prune, policy.Isolate = w.somePruneMode(), w.chance(50)
	w.setTarget(t)
}

func (w *world) changeCollections() {
	s := w.someSlot()
	spec, i := &w.specs[s.tenant()], s%perTarget
	if spec.revisions[i]++; w.chance(50) {
		spec.omitted[i] = !spec.omitted[i]
	} else {
		spec.renamed[i] = !spec.renamed[i]
	}
	w.oracle.excuseAll(s)
	w.setTarget(s.tenant())
}

// toggleTarget does not wait for a removed target to retire before it sets it again.
func (w *world) toggleTarget() {
	t := w.someTenant()
	if w.specs[t].present = !w.specs[t].present; w.specs[t].present {
		w.expect()
		w.oracle.reborn(t)
		w.setTarget(t)
	} else {
		w.step(model.RemoveTarget{Target: t.id()})
		w.expect()
	}
}

func (w *world) approvePrune() { w.approve(w.someTenant()) }

// approve copies the digest from a target's status, as its user would.
func (w *world) approve(t tenant) bool {
	status, _ := w.machine.Target(t.id())
	if status.PendingPrune.Digest == "" {
		return false
	}
	for _, id := range status.PendingPrune.Objects {
		w.oracle.things[thingOf(id)].approved = true
	}
	w.specs[t].policy.PruneDigest = status.PendingPrune.Digest
	w.setTarget(t)
	return true
}

// restoreCollections has every object of the schedule watched again.
func (w *world) restoreCollections() {
	for t := range tenant(w.tenants) {
		for i := range w.slots {
			if spec := &w.specs[t]; spec.omitted[i] {
				spec.omitted[i] = false
				spec.revisions[i]++
				w.setTarget(t)
			}
		}
	}
}
