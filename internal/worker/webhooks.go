package worker

import (
	"backflow.dev/backflow/internal/admission"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// showWebhooks tells them what becomes of an edit while a target has some status.
func (w *worker) showWebhooks(t *target, status model.TargetStatus, branch BranchStatus) {
	if w.options.Webhooks == nil || w.isStopping() {
		return
	}
	if t.Cluster.Remote {
		w.options.Webhooks.Forget(t.Name)
		return
	}
	t.shown = &admission.Target{
		Name: t.Name, Collections: map[admission.Scope]admission.Collection{}, Rules: t.Folder.Rules, Policy: t.Policy,
		Applier: t.Folder.Applier, Editors: t.Editors, Accounts: &t.accounts,
		Documented: t.rivals.documented, Trouble: w.trouble(t, status, branch), Diverging: map[object.ID]bool{},
		Proposing: w.branch.Settings.Proposing,
	}
	for _, c := range t.Collections {
		shown := admission.Collection{Type: c.FolderScope().Type, Selectors: c.Selectors}
		if sub := t.subscriptions[c.Scope.ID()]; sub != nil && sub.Type() != nil {
			shown.Type, shown.Stream = sub.Type(), sub
		}
		t.shown.Collections[admission.Scope{Resource: c.Scope.Resource.GroupVersionResource, Namespace: c.Scope.Namespace}] = shown
	}
	for _, p := range status.Divergences {
		t.shown.Diverging[p.Object] = true
	}
	if config := t.Target; !t.Folder.Applier.IsZero() {
		t.shown.Home = func(o *object.Object) (bool, string) {
			home := w.peers.home(config, o, false)
			return home.Here, home.Undecided
		}
	}
	if w.keepsEdits(t) {
		t.shown.Keep = w.keep
	}
	w.options.Webhooks.Set(t.shown)
}

// hideFromWebhooks tells them that this worker no longer mirrors a target.
func (w *worker) hideFromWebhooks(t *target) {
	if t.shown != nil {
		w.options.Webhooks.Stop(t.shown)
	}
}

// trouble says why none of the target's edits reaches Git, if that is so.
func (w *worker) trouble(t *target, s model.TargetStatus, branch BranchStatus) string {
	switch {
	case t.Policy.Suspended:
		return "is suspended or cannot run"
	case s.Stalled:
		return "is stalled"
	case w.branch.Settings.Paused:
		return "has a branch that is suspended or not ready"
	case branch.FetchErr != nil || branch.PushErr != nil || w.missingKey() != nil:
		return "cannot push to its branch"
	case s.Apply != nil && s.Apply.Obstacle.Mismatches():
		return "has an applier that follows another branch or folder"
	}
	return ""
}
