package sim

import (
	"slices"
	"strings"
	"time"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// gitOps is the part of a world that has appliers.
type gitOps struct {
	appliers                []*applier
	serverSkew, applierSkew time.Duration
	applierFaults           int
	// copies is the share of new objects, in percent, that a person copied with their stamps.
	copies int
	// keeps turns the mutating webhook on. kept is its last answer.
	keeps         bool
	kept          *object.Object
	webhookFaults int
}

func newGitOpsWorld(seed uint64, trace *strings.Builder, reached tally) *world {
	return emptyWorld(seed, trace, reached).withAppliers()
}

func newEverydayWorld(seed uint64, trace *strings.Builder, reached tally) *world {
	w := emptyWorld(seed, trace, reached)
	w.everyday, w.keeps = true, w.named
	reached[everydaySchedules]++
	return w.withAppliers()
}

func (w *world) withAppliers() *world {
	w.referee.reached[schedulesWithAppliers]++
	w.serverSkew, w.applierSkew, w.webhookFaults = w.someSkew(), w.someSkew(), 10
	w.applierFaults, w.copies = oneOf(w, 0, 0, 10), oneOf(w, 0, 0, 50)
	w.addAppliers()
	for t := range tenant(w.tenants) {
		w.specs[t] = w.someSpec()
		w.specs[t].policy.CatchUp = oneOf(w, model.CatchUpNever, model.CatchUpAlways, model.CatchUpAlways, 0, 0, 0, 0, 0)
	}

	// The folders are either applied already, or yet to be made from the cluster.
	fresh := w.chance(20)
	w.foreignCommit(0, func(t *tree) {
		for range w.rand.IntN(8) {
			o := w.someThing()
			t.documents[o] = document{body: body{exists: !fresh}}
			if t.missing[o.tenant()] = fresh; !fresh {
				t.documents[o].fields = w.someFields()
			}
		}
	})
	for _, a := range w.appliers {
		a.fetch()
		a.applyUnasked()
		a.advanceWhile(100)
	}
	w.now = w.now.Add(time.Second)
	for range w.rand.IntN(4) {
		w.editObject()
	}
	w.start()
	return w
}

func (w *world) someSkew() time.Duration {
	if w.chance(20) {
		return oneOf(w, -time.Hour, time.Hour)
	}
	return time.Duration(w.rand.IntN(4001)-2000) * time.Millisecond
}

func (w *world) serverTime() int64 { return w.now.Add(w.serverSkew).Unix() }

func (w *world) addAppliers() {
	tool, s := oneOf[object.Tool](w, fluxtool.Tool, argotool.Tool), style{automated: true, prunes: w.chance(85), forces: w.chance(5)}
	if tool == argotool.Tool {
		s.automated, s.selfHeals, s.clientSide = w.chance(60), w.chance(75), w.chance(50)
	}
	shared := w.chance(40)
	for t := range tenant(w.tenants) {
		if t == 0 || !shared {
			id := object.Applier{Tool: tool, Namespace: "gitops", Name: "apps-" + string(t.id())}
			w.appliers = append(w.appliers, &applier{style: s, w: w, id: id, rules: w.rules.WithApplier(id)})
		}
		last := w.appliers[len(w.appliers)-1]
		last.tenants = append(last.tenants, t)
	}
	w.note("%s: %+v, shared: %t", tool, s, shared)
}

// applierOf returns nil in a world without appliers.
func (w *world) applierOf(t tenant) *applier {
	if i := slices.IndexFunc(w.appliers, func(a *applier) bool { return slices.Contains(a.tenants, t) }); i >= 0 {
		return w.appliers[i]
	}
	return nil
}

// applierID is zero in a world without appliers.
func (w *world) applierID(t tenant) object.Applier {
	if a := w.applierOf(t); a != nil {
		return a.id
	}
	return object.Applier{}
}

func (w *world) someApplier() *applier { return oneOf(w, w.appliers...) }

// applierActions returns what appliers do in every schedule, and what goes wrong with them in some.
func (w *world) applierActions() (usual, faults []action) {
	usual = []action{
		{oneOf(w, 10, 60), func() { w.someApplier().advance() }},
		{oneOf(w, 10, 60), func() { w.someApplier().advanceLink() }},
		{oneOf(w, 1, 4, 10), func() { w.someApplier().applyUnasked() }},
	}
	faults = []action{
		{1, w.removeFolder},
		{1, func() { w.someApplier().deleteOrReplace() }},
		{3, func() { w.someApplier().fetchDue = true }},
		{2, func() { w.someApplier().restart() }},
		{2, func() { a := w.someApplier(); a.broken = !a.broken }},
		{1, func() { a := w.someApplier(); a.setSuspended(!a.suspended) }},
		{2, func() { w.someApplier().rollBack() }},
		{1, func() { a := w.someApplier(); a.toggle(&a.frozen) }},
		{1, func() { a := w.someApplier(); a.toggle(&a.elsewhere) }},
	}
	return usual, faults
}

// expect tells the machine which targets are on their way.
func (w *world) expect() {
	if len(w.appliers) == 0 {
		return
	}
	var in model.Expect
	for t := range tenant(w.tenants) {
		if w.specs[t].present {
			in.Targets = append(in.Targets, t.id())
		}
	}
	w.step(in)
}
