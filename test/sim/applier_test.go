package sim

import (
	"slices"
	"strconv"

	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// style is how the appliers of a schedule are set up.
type style struct {
	automated, selfHeals, prunes, clientSide bool
	// forces has it delete and create an object, where the second field cannot be patched.
	forces bool
}

// applier is a Kustomization or an Application, with its controller.
type applier struct {
	style
	w       *world
	id      object.Applier
	rules   *object.Rules
	tenants []tenant

	suspended, broken bool
	// frozen is a deny window, and elsewhere has it follow another branch that has the same files.
	frozen, elsewhere bool
	// rolledBack is set from a person's sync of an older commit until the next sync.
	rolledBack bool
	// backsOff keeps Argo CD from healing again, from a write that was amended until time has passed.
	backsOff bool
	// deleted is set until it is replaced, and replacements counts how often that was.
	deleted      bool
	replacements int

	// These are its status. Argo CD's applied is its last entry in history.
	fetched, applied      int
	inventory             [numObjects]bool
	synced, uncompared    bool
	failure, fetchFailure string
	history               int
	// released is the newest commit that it was told to apply, or found no need to.
	released int
	// current is the last commit that it applied, or found the cluster to match.
	current int

	// cached is the artifact that Flux's cache has, and attempted the commit of Argo CD's last sync.
	cached, attempted int
	// due is set if Flux has a run queued, or Argo CD a comparison.
	due, fetchDue bool
	fetches       int
	run           *applyRun
	runs          []*applyRun
}

// applyRun writes the objects of one commit, one by one.
type applyRun struct {
	name   string
	commit int
	// partial is a self-heal.
	partial, planned, rollback bool
	// only has the objects of a selective sync.
	only []object.ID
	// cascade deletes the objects of an applier that is being deleted.
	cascade        bool
	writes, prunes []thing
	// tookOver is one more than the last object that Flux took over.
	tookOver         thing
	ended, succeeded bool
}

func (a *applier) flux() bool { return a.id.Tool == fluxtool.Tool }

// things returns the objects of its targets, which are next to each other.
func (a *applier) things() []thing {
	const each = perTarget * perSlot
	return allThings[a.tenants[0]*each:][:len(a.tenants)*each]
}

// builds is false for a missing folder, unless the applier builds the one above it.
func (a *applier) builds(commit int) bool {
	tree := &a.w.remote.commits[commit].tree
	return !slices.ContainsFunc(a.tenants, func(t tenant) bool { return tree.broken[t] || tree.missing[t] && len(a.tenants) == 1 })
}

// advance takes the controller's next step, and reports false if it rests.
func (a *applier) advance() bool {
	switch {
	case a.deleted && a.run == nil:
		return false
	case a.fetchDue && (a.run == nil || a.flux() && a.w.chance(50)):
		a.fetch()
	case a.run != nil:
		a.advanceRun()
	case !a.due || a.suspended:
		return false
	case a.flux():
		// A run may still find the previous artifact, and another then follows.
		if a.due = a.cached != a.fetched && a.cached != 0 && a.w.chance(15); !a.due {
			a.cached = a.fetched
		}
		a.begin(a.cached)
	default:
		a.compare()
		a.automate()
	}
	return true
}

// advanceWhile takes each further step with a chance, in percent.
func (a *applier) advanceWhile(percent int) {
	for busy := true; busy; {
		busy = a.w.chance(percent) && a.advance()
	}
}

// fetch has Flux apply a new artifact, with every Kustomization.
func (a *applier) fetch() {
	w := a.w
	a.fetchDue, a.fetches = false, a.fetches+1
	fails := w.outage && w.chance(50)
	for _, other := range w.appliers {
		if other != a && !a.flux() || other.deleted {
			continue
		}
		other.changed()
		if other.fetchFailure = ""; fails {
			other.fetchFailure = "cannot fetch"
			continue
		}
		other.due = other.due || other.fetched != w.remote.tip
		other.fetched = w.remote.tip
	}
	w.note("%s: has fetched %d", a.id.Name, a.fetched)
	if !a.flux() {
		a.compare()
		a.automate()
	}
}

// applyTo returns what an apply makes of an object.
func (a *applier) applyTo(s state, content fields) state {
	now := a.w.serverTime()
	if !s.exists {
		s = created(tool, content, now)
	}
	if a.clientSide {
		s.applyClientSide(content, now)
	} else {
		s.applyServerSide(content, now)
	}
	return s
}

func (a *applier) drifted(o thing, commit int) bool {
	live, d := a.w.cluster.live[o], a.w.remote.commits[commit].tree.documents[o]
	if !d.exists {
		return live.exists && live.stamped
	}
	return !live.exists || !live.stamped || a.applyTo(live, d.fields).fields != live.fields
}

// compare is against the commit that Argo CD already has.
func (a *applier) compare() {
	a.due, a.uncompared, a.synced = false, false, a.fetched != 0 && a.builds(a.fetched)
	for _, o := range a.things() {
		wanted := a.w.remote.commits[a.fetched].tree.documents[o].exists
		a.inventory[o] = wanted && (a.inventory[o] || !a.drifted(o, a.fetched))
		a.synced = a.synced && !a.drifted(o, a.fetched)
	}
	if a.synced {
		a.failure, a.released, a.current = "", max(a.released, a.fetched), a.fetched
	}
	a.changed()
}

func (a *applier) automate() {
	tree := &a.w.remote.commits[a.fetched].tree
	curable := func(o thing) bool { return a.drifted(o, a.fetched) && (a.prunes || tree.documents[o].exists) }
	switch {
	case !a.automated || a.fetched == 0 || a.fetchFailure != "" || !a.builds(a.fetched) || !slices.ContainsFunc(a.things(), curable):
	case a.attempted != a.fetched:
		a.begin(a.fetched)
	case a.selfHeals && !a.backsOff && a.runs[len(a.runs)-1].succeeded:
		a.begin(a.fetched)
		a.run.partial = true
	}
}

// begin names the run by the applier's own clock.
func (a *applier) begin(commit int) {
	a.run = &applyRun{name: strconv.FormatInt(a.w.now.Add(a.w.applierSkew).Unix(), 10), commit: commit}
	a.runs, a.attempted, a.failure, a.rolledBack = append(a.runs, a.run), commit, "", false
	a.released = max(a.released, commit)
	a.w.note("%s: begins to apply %d", a.id.Name, commit)
	a.changed()
}

func (a *applier) advanceRun() {
	r := a.run
	switch {
	case r.cascade && len(r.prunes) == 0:
		a.run, r.ended = nil, true
	case r.cascade:
		a.prune(r)
	case r.commit == 0 || !a.builds(r.commit) || a.broken && a.w.chance(50):
		a.end(false)
	case !r.planned:
		a.plan(r)
	case len(r.writes) > 0:
		if o := r.writes[0]; a.write(o, r) {
			r.writes, a.inventory[o] = r.writes[1:], a.inventory[o] || !a.flux()
		}
	case len(r.prunes) > 0:
		a.prune(r)
	default:
		a.end(true)
	}
}

func (a *applier) prune(r *applyRun) {
	if o := r.prunes[0]; a.w.cluster.live[o].exists && a.w.cluster.live[o].stamped {
		a.w.record(o, state{}, a.account(), r)
		a.inventory[o] = a.inventory[o] && a.flux()
	}
	r.prunes = r.prunes[1:]
}

// account is the user that the applier writes as, in a schedule with names.
func (a *applier) account() object.Author {
	if !a.w.named {
		return object.Author{}
	}
	user := "system:serviceaccount:argocd:argocd-application-controller"
	if a.flux() {
		user = "system:serviceaccount:flux-system:kustomize-controller"
	}
	return object.Author{Name: user, User: user}
}

// deleteOrReplace deletes the applier with all that it applied, or makes a new one in its place.
func (a *applier) deleteOrReplace() {
	switch {
	case a.run != nil:
	case a.deleted:
		a.replace()
	case a.w.chance(50):
		a.w.note("%s: is deleted", a.id.Name)
		a.deleted, a.run = true, &applyRun{commit: a.applied, cascade: true}
		for _, o := range a.things() {
			if a.prunes && a.inventory[o] {
				a.run.prunes = append(a.run.prunes, o)
			}
		}
		a.changed()
	}
}

func (a *applier) replace() {
	a.w.note("%s: is made anew", a.id.Name)
	*a = applier{
		style: a.style, w: a.w, id: a.id, rules: a.rules, tenants: a.tenants,
		replacements: a.replacements + 1, released: a.released, fetches: a.fetches, runs: a.runs, due: true, fetchDue: true,
	}
	a.link().history, a.link().applied = 0, 0
	a.changed()
}

// plan has Flux prune by its inventory, and Argo CD by its stamp.
func (a *applier) plan(r *applyRun) {
	r.planned = true
	for _, o := range a.things() {
		switch {
		case r.only != nil && (!slices.Contains(r.only, o.id()) || !a.w.remote.commits[r.commit].tree.documents[o].exists):
		case r.only == nil && r.partial && !a.drifted(o, r.commit):
		case a.w.remote.commits[r.commit].tree.documents[o].exists:
			r.writes = append(r.writes, o)
		case a.prunes && (a.flux() && a.inventory[o] || !a.flux() && a.drifted(o, r.commit)):
			r.prunes = append(r.prunes, o)
		}
	}
}

// write reports false if it has only taken the object over, or deleted it, so far.
func (a *applier) write(o thing, r *applyRun) bool {
	live := a.w.cluster.live[o]
	if a.flux() && live.exists && !live.entries[kubectl].empty() && r.tookOver != o+1 {
		live.takeOver()
		r.tookOver = o + 1
		a.w.record(o, live, a.account(), r)
		return false
	}
	after := a.applyTo(live, a.w.remote.commits[r.commit].tree.documents[o].fields)
	after = a.admit(o, after)
	if a.forces && live.exists && after.fields[1] != live.fields[1] {
		a.w.record(o, state{}, a.account(), r)
		return false
	}
	// Flux sends nothing if a dry run shows no difference.
	if after != live && (!a.flux() || r.tookOver == o+1 || !live.exists || !live.stamped || after.fields != live.fields) {
		a.w.record(o, after, a.account(), r)
	}
	return true
}

func (a *applier) end(succeeded bool) {
	r := a.run
	a.run, r.ended, r.succeeded = nil, true, succeeded
	a.w.note("%s: has applied %d: %t", a.id.Name, r.commit, succeeded)
	a.changed()
	if succeeded && !r.partial {
		a.applied, a.current, a.history = r.commit, r.commit, a.history+1
		for _, o := range a.things() {
			a.inventory[o] = a.w.remote.commits[r.commit].tree.documents[o].exists || a.inventory[o] && !a.flux()
		}
	}
	if !a.flux() {
		a.due, a.uncompared, a.fetchDue = true, true, a.fetchDue || !r.partial
	}
	if !succeeded {
		a.failure = "cannot apply"
	}
}

// state is what a reading of the applier says.
func (a *applier) state() model.ApplierState {
	if a.deleted {
		return model.ApplierState{Obstacle: &model.Obstacle{Kind: model.ApplierNotFound}}
	}
	s := model.ApplierState{
		UID: a.id.Name + "#" + strconv.Itoa(a.replacements), Automated: a.automated, Prunes: a.prunes, Forces: a.forces,
		Fetched: revision(a.fetched), Applied: revision(a.applied), Failure: a.failure + a.fetchFailure,
		Inventory: map[object.ID]bool{},
	}
	if a.run != nil {
		s.Run, s.Applying = a.run.name, revision(a.run.commit)
	}
	if a.suspended {
		s.Obstacle = &model.Obstacle{Kind: model.ApplierSuspended}
	}
	if a.elsewhere {
		s.Obstacle = &model.Obstacle{Kind: model.ApplierMismatch}
	}
	if s.RolledBack = a.rolledBack; a.frozen {
		s.Freeze = "a deny window"
	}
	for _, o := range a.things() {
		if a.inventory[o] {
			s.Inventory[o.id()] = true
		}
	}
	// Flux lists failed runs too, and Argo CD only the full syncs that succeeded.
	for _, run := range slices.Backward(a.runs) {
		if listed := run.ended && !run.cascade && (a.flux() || run.succeeded && !run.partial); listed && len(s.Recent) < 5 && (!a.flux() || !slices.Contains(s.Recent, revision(run.commit))) {
			s.Recent = slices.Insert(s.Recent, 0, revision(run.commit))
		}
	}
	if a.flux() {
		s.Source = "source"
		return s
	}
	s.PrunesStrays, s.Drifted, s.Completed = true, !a.synced && !a.uncompared, strconv.Itoa(a.history)
	s.Applied = revision(a.remembered())
	return s
}

// remembered is the applied commit as a reader of an Application makes it out.
// Nothing records a commit that needed no sync, so a new reader does not know of one.
func (a *applier) remembered() int {
	l := a.link()
	overtaken := a.synced && !a.uncompared && a.fetched != a.applied || a.attempted != a.applied && a.runs[len(a.runs)-1].partial
	if l.history != a.history && (l.history != 0 || !overtaken) {
		l.applied = a.applied
	}
	if l.history = a.history; a.synced && !a.uncompared && a.run == nil {
		l.applied = a.fetched
	}
	return l.applied
}

// firstApplyOf returns the first run that succeeded with a commit, or nil.
func (a *applier) firstApplyOf(commit int) *applyRun {
	if i := slices.IndexFunc(a.runs, func(r *applyRun) bool { return r.succeeded && r.commit == commit }); i >= 0 {
		return a.runs[i]
	}
	return nil
}

// applyUnasked is Flux's interval, or a person's sync.
func (a *applier) applyUnasked() {
	if a.flux() {
		a.due = true
	} else if a.run == nil && !a.deleted {
		a.begin(a.w.remote.tip)
	}
}

// rollBack is a person who syncs a manual Application to the commit of an earlier sync.
func (a *applier) rollBack() {
	if a.flux() || a.automated || a.deleted || a.run != nil || len(a.runs) == 0 {
		return
	}
	if commit := oneOf(a.w, a.runs...).commit; commit != 0 && commit < a.fetched {
		a.begin(commit)
		a.rolledBack, a.run.rollback = true, true
	}
}

func (a *applier) toggle(setting *bool) {
	*setting = !*setting
	a.w.note("%s: frozen: %t, elsewhere: %t", a.id.Name, a.frozen, a.elsewhere)
	a.changed()
}

// restart has the run under way begin again.
func (a *applier) restart() {
	a.w.note("%s: restarts", a.id.Name)
	if a.due = true; a.run != nil && !a.run.cascade {
		*a.run = applyRun{name: a.run.name, commit: a.run.commit, partial: a.run.partial, rollback: a.run.rollback, only: a.run.only}
	}
}

func (a *applier) setSuspended(suspended bool) {
	if a.flux() && a.suspended != suspended {
		a.w.note("%s: suspended: %t", a.id.Name, suspended)
		a.suspended, a.due = suspended, true
		a.changed()
	}
}
