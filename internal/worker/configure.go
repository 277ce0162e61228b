package worker

import (
	"reflect"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/admission"
	"backflow.dev/backflow/internal/metrics"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/watch"
	"backflow.dev/backflow/internal/workspace"
)

// target is a worker's record of one, kept until the machine retires it.
type target struct {
	*Target
	log           logr.Logger
	metrics       metrics.Target
	subscriptions map[model.CollectionID]*watch.Subscription
	quota         *watch.Quota
	context       *render.Context
	search        *search
	rivals        rivals
	unmirrored    unmirrored
	rewrites      rewrites
	accounts      actor.Accounts
	// shown is what the webhooks were last told of it.
	shown *admission.Target
	// present is the context as it was read for the last push. It only tells the values of Secrets.
	present *render.Context
	// journal is the last that was loaded or saved, and damage why none could be loaded.
	journal   model.Journal
	damage    error
	lastRead  TargetStatus
	firstHead model.Revision
	repointed bool
	gap       toldGap
	// drops are the totals, and untold those not yet logged.
	drops, untold []Drops
	// deleted is set if its journal will never be read again.
	deleted bool
}

type targetRequest struct {
	*Target
	journal model.Journal
	damage  error
}

// setBranch holds a new remote's first job until predecessor closes, if it is not nil.
func (w *worker) setBranch(b Branch, predecessor <-chan struct{}) {
	old := w.branch
	if b.key() == "" {
		b.Remote, b.Settings.Paused = old.Remote, true
	}
	w.branch = b
	w.readings.update(w.reading, func(r *reading) { r.outdated, r.paused = r.outdated || r.paused, b.Settings.Paused })
	if b.key() != old.key() {
		w.replaceWriter(predecessor)
		w.noteHead(false)
		for id, t := range w.targets {
			t.firstHead, t.repointed = "", true
			if _, running := w.machine.Target(id); running {
				w.saveJournal(t)
			}
		}
	}
	// A pause must begin before any other input could start a push, and so must a change in where pushes go.
	if b.Settings.Paused || b.Settings.Proposing != old.Settings.Proposing {
		w.step(model.Configure{Settings: b.Settings})
	}
	if b.key() != old.key() && old.key() != "" {
		w.log.Info("The branch was repointed; retained edits and new snapshots go there")
		w.step(model.Repoint{})
	}
	if b.Remote != old.Remote || b.Request != old.Request || !reflect.DeepEqual(b.PullRequests, old.PullRequests) || b.Signer != nil && old.Signer == nil {
		w.step(model.Refresh{})
	}
	w.step(model.Configure{Settings: b.Settings})
	if w.links == nil && b.Settings.Paused {
		w.reviewRoots() // no fetch will tell
	}
}

func (w *worker) expect(names []types.NamespacedName) {
	var in model.Expect
	for _, name := range names {
		in.Targets = append(in.Targets, targetID(name))
	}
	if !slices.Equal(w.expected, in.Targets) {
		w.expected = in.Targets
		w.step(in)
	}
}

func (w *worker) setTarget(request targetRequest) {
	id := targetID(request.Name)
	if t := w.targets[id]; t != nil && t.Cluster.ID != request.Cluster.ID {
		w.step(model.RemoveTarget{Target: id, AtOnce: true})
		request.journal = t.journal.InAnotherCluster()
	}
	t := w.targets[id]
	known := t != nil
	if !known {
		t = &target{
			log: w.log.WithValues("target", string(id)), journal: request.journal, damage: request.damage,
			subscriptions: map[model.CollectionID]*watch.Subscription{}, quota: w.options.Budget.Quota(w.options.MaxObjects),
			rivals: rivals{live: map[model.CollectionID]map[object.ID]object.Applier{}}, unmirrored: newUnmirrored(),
		}
		w.targets[id] = t
	}
	old := t.Target
	moved := known && old.Folder.Path != request.Folder.Path
	if moved {
		t.firstHead = ""
	}
	if moved || known && old.Folder.Applier != request.Folder.Applier {
		t.context = nil
	}
	t.Target, t.metrics, t.deleted = request.Target, w.options.Metrics.Target(request.Name), false
	if !known || moved || old.Folder.Applier != t.Folder.Applier || old.FindsApplier != t.FindsApplier {
		t.restartSearch()
	}

	set := model.SetTarget{
		Target: id, Policy: t.Policy, Rules: t.Folder.Rules, Editors: t.Editors,
		Applier: t.Folder.Applier, Moved: moved, Journal: request.journal,
	}
	set.Policy.KeepEdits = w.keepsEdits(t)
	if f := w.followers[t.Folder.Applier]; f != nil && t.context == nil {
		t.takeContext(f.state, w.links)
	}
	if known {
		if w.changeTarget(t, old, set); t.Request != old.Request {
			t.damage = nil
		}
	}
	for _, c := range t.Collections {
		set.Collections = append(set.Collections, c.Scope.ID())
	}
	if w.step(set); known {
		w.refollow(old.Folder.Applier)
	} else if slices.ContainsFunc(request.journal.Entries, model.Entry.IsOfAnotherCluster) {
		w.options.Observer.Warn(t.Name, t.UID, "OtherCluster", otherClusterNote)
	}
	w.refollow(t.Folder.Applier)
	if f := w.followers[t.Folder.Applier]; f != nil && (!known || moved || old.Folder.Applier != f.id) {
		f.reread()
	}
	if known && journalKey("", old) != journalKey("", t.Target) {
		w.saveJournal(t)
	}
	w.lookAgain(t)
}

// changeTarget takes new snapshots of just the collections that a change
// affects, and stops those that are gone or must be read in another version
// or with other credentials.
func (w *worker) changeTarget(t *target, old *Target, set model.SetTarget) {
	status, _ := w.machine.Target(set.Target)
	all := t.Request != old.Request || t.Folder.Path != old.Folder.Path || t.Folder.Namespace != old.Folder.Namespace ||
		t.Folder.Applier != old.Folder.Applier || !reflect.DeepEqual(t.Ignore, old.Ignore) ||
		(t.Rendered == nil) != (old.Rendered == nil) || !slices.Equal(t.Rendered.releases(), old.Rendered.releases()) ||
		!slices.Equal(t.Parents, old.Parents) || status.Stalled && !slices.Equal(t.OlderTargets, old.OlderTargets) ||
		len(status.Refusals) > 0 && !reflect.DeepEqual(t.Folder.Placement, old.Folder.Placement)

	again := model.Resnapshot{Target: set.Target, Requested: t.Request != old.Request, Reselected: t.Selection != old.Selection}
	for _, before := range old.Collections {
		id := before.Scope.ID()
		c, kept := t.collection(id)
		if !kept || c.Scope != before.Scope || t.Cluster != old.Cluster {
			continue
		}
		set.Collections = append(set.Collections, id)
		rekeyed := c.Scope.Resource.Kind == "Secret" && !reflect.DeepEqual(t.Folder.Secrets, old.Folder.Secrets)
		if all || rekeyed || !slices.EqualFunc(c.Selectors, before.Selectors, object.Selector.Equal) {
			again.Collections = append(again.Collections, id)
			if sub := t.subscriptions[id]; sub != nil {
				sub.SetFilter(w.filter(t, c))
				if t.Request != old.Request {
					sub.Relist()
				}
			}
		}
	}
	if len(set.Collections) < len(old.Collections) {
		w.step(set)
	}
	if len(again.Collections) > 0 {
		w.step(again)
	}
}

// suspendTarget keeps a target's place and memory while its spec cannot be used.
func (w *worker) suspendTarget(name types.NamespacedName) {
	suspended := *w.targets[targetID(name)].Target
	suspended.Policy.Suspended = true
	w.setTarget(targetRequest{Target: &suspended})
	w.readTarget(targetID(name)) // the webhooks are to warn from now on
}

func (w *worker) removeTarget(name types.NamespacedName) {
	if t := w.targets[targetID(name)]; t != nil {
		t.metrics.HeldEdits.Set(0)
		t.metrics.SetPending(nil)
		w.hideFromWebhooks(t)
		w.step(model.RemoveTarget{Target: targetID(name)})
		w.refollow(t.Folder.Applier)
	}
}

// overlapping returns the other targets whose folders overlap that of t, unless one of the two knows the other as an older target.
func (w *worker) overlapping(t *Target) []types.NamespacedName {
	var names []types.NamespacedName
	for id, other := range w.targets {
		if other.Name != t.Name && workspace.Overlap(other.Folder.Path, t.Folder.Path) && !slices.Contains(other.OlderTargets, t.Name) && !slices.Contains(t.OlderTargets, other.Name) {
			if _, running := w.machine.Target(id); running {
				names = append(names, other.Name)
			}
		}
	}
	return names
}
