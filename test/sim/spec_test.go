package sim

import (
	"time"

	"backflow.dev/backflow/internal/model"
)

// spec is a target as its user wrote it.
type spec struct {
	present          bool
	policy           model.Policy
	policyChanged    bool
	omitted, renamed [perTarget]bool
	// revision counts the changes to its collections.
	revision int
}

func (w *world) someSettings() model.Settings {
	s := model.Settings{
		Window: oneOf(w, 0, time.Second, 2*time.Second), MaxWait: oneOf(w, time.Second, 5*time.Second),
		Interval: pollInterval, ByteLimit: 1 << 20, Proposing: w.proposing,
	}
	if !w.roomy {
		// An edit costs some hundreds of bytes.
		s.ByteLimit = oneOf[int64](w, 500, 1500, 4000, 1<<20, 1<<20)
	}
	return s
}

func (w *world) somePruneMode() model.PruneMode {
	return oneOf(w, model.PruneNever, model.PruneOnEvent, model.PruneOnEvent, model.PruneAlways, model.PruneAlways, model.PruneConfirm)
}

func (w *world) someSpec() spec {
	s := spec{present: true, omitted: [perTarget]bool{false, w.slots == 1}, policy: model.Policy{
		Prune: w.somePruneMode(), MaxPrunePercent: oneOf(w, 0, 50, 100, 100), PruneDelay: oneOf(w, 0, 2*time.Second, 10*time.Second),
		Isolate: w.chance(50), KeepEdits: w.keeps,
		HoldTimeout: 10 * time.Minute, PendingTimeout: 24 * time.Hour,
	}}
	if !w.roomy {
		s.policy.HoldTimeout = oneOf(w, time.Second, 5*time.Second, 10*time.Minute)
		s.policy.PendingTimeout = oneOf(w, time.Minute, 24*time.Hour)
	}
	return s
}

func (w *world) setTarget(t tenant) {
	spec := &w.specs[t]
	if !spec.present {
		return
	}
	if w.referee.targets[t].retired {
		w.referee.reborn(t)
	}
	in := model.SetTarget{Target: t.id(), Policy: spec.policy, Rules: w.rules, Journal: w.loadJournal(t)}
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
	w.reconciled = w.reconciled || whole
	in := model.Resnapshot{Target: t.id(), Requested: whole}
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
	w.specs[t].policyChanged = true
	if policy.Prune == model.PruneNever {
		w.referee.targets[t].neverUntil = w.cluster.version()
	}
	policy.Prune, policy.Isolate = w.somePruneMode(), w.chance(50)
	w.setTarget(t)
}

func (w *world) changeCollections() {
	s := w.someSlot()
	spec, i := &w.specs[s.tenant()], s%perTarget
	if spec.revision++; w.chance(50) {
		spec.omitted[i] = !spec.omitted[i]
	} else {
		spec.renamed[i] = !spec.renamed[i]
	}
	w.referee.slots[s].replacedAt = w.cluster.version()
	w.setTarget(s.tenant())
}

// toggleTarget does not wait for a removed target to retire before it sets it again.
func (w *world) toggleTarget() {
	t := w.someTenant()
	if w.specs[t].present = !w.specs[t].present; w.specs[t].present {
		w.expect()
		w.setTarget(t)
	} else {
		w.step(model.RemoveTarget{Target: t.id()})
		if w.chance(80) {
			w.storeJournal(t)
		}
		w.expect()
	}
}

// restoreCollections has every object of the schedule watched again.
func (w *world) restoreCollections() {
	for t := range tenant(w.tenants) {
		for i := range w.slots {
			if spec := &w.specs[t]; spec.omitted[i] {
				spec.omitted[i] = false
				spec.revision++
				w.setTarget(t)
			}
		}
	}
}
