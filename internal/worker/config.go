// Package worker runs one loop for each branch. The loop feeds the branch's
// state machine, and carries out its effects: slow ones off the loop, so that a
// hung Git host never stops the loop.
package worker

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/admission"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/journal"
	"backflow.dev/backflow/internal/message"
	"backflow.dev/backflow/internal/metrics"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/reach"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/watch"
)

// Options are what all workers share.
type Options struct {
	// Mandate ends when this process is no longer the leader. It may then write nothing, not even to finish a shutdown.
	Mandate context.Context
	// Applier returns the client of an applier that should follow a branch.
	Applier func(object.Applier, applier.Branch) applier.Applier
	// Locate returns the appliers that a stamp may stand for.
	Locate func(context.Context, object.Applier) ([]object.Applier, error)
	// Installer knows the releases of an applier's tool, and Releases has what they read. Without them, none is rendered.
	Installer func(object.Tool) helm.Installer
	Releases  helm.Cluster
	// Declared reads the documents of appliers.
	Declared reach.Reader
	// Verifier says what in the cluster would stop following a branch at an unsigned commit, if anything.
	Verifier func(context.Context, applier.Branch) (string, error)
	Journals JournalStore
	Observer Observer
	// Webhooks is nil while they are off.
	Webhooks *admission.Targets
	// KeepEdits is set if the webhook that keeps edits live is on.
	KeepEdits bool
	Metrics   *metrics.Metrics
	Log       logr.Logger
	// Started is closed once the targets that were running before this process are set.
	Started <-chan struct{}
	// MaxObjects is how many one target may mirror.
	MaxObjects int
	Budget     *watch.Budget
	// Renders runs the builds of all workers.
	Renders *child.Pool
	// Remotes holds the charts, bases and files that builds have fetched. Without it, none is.
	Remotes *remote.Cache
}

// JournalStore keeps journals across restarts, as [journal.Store] does.
type JournalStore interface {
	Load(context.Context, journal.Key) (model.Journal, error)
	Save(context.Context, journal.Key, model.Journal) error
}

// Observer hears from workers. Its methods must not block.
type Observer interface {
	// BranchChanged and TargetChanged say that a status is worth reading again.
	BranchChanged(branch types.NamespacedName)
	TargetChanged(target types.NamespacedName)
	// WorkerChanged says that a branch's worker has started or stopped.
	WorkerChanged(branch types.NamespacedName)
	// Warn reports something that a target's owner should know.
	Warn(target types.NamespacedName, uid types.UID, reason, note string)
	// Outcome reports what became of an edit of an object in the operator's own cluster.
	Outcome(o *object.Object, eventType, reason, note string)
}

// Branch is a worker's configuration.
type Branch struct {
	Name types.NamespacedName
	// Remote is zero while the spec names no valid one. The worker then keeps
	// the one it had, pauses, and retains edits.
	Remote    gitrepo.Remote
	Settings  model.Settings
	Committer object.Author
	Template  *message.Template
	// Signer is nil if commits are not signed.
	Signer gitrepo.Signer
	// PullRequests is nil if commits are pushed to the branch, and while its spec cannot be used.
	PullRequests *PullRequests
	// Request asks for a fetch whenever it changes.
	Request string
}

// RemoteKey is the same for all spellings of one remote branch.
func RemoteKey(url gitrepo.URL, branch string) string {
	return url.Repository() + " " + branch
}

func (b Branch) key() string {
	if b.Remote == (gitrepo.Remote{}) {
		return ""
	}
	return RemoteKey(b.Remote.URL, b.Remote.Branch)
}

// Target is the configuration of one target. A worker never changes it.
type Target struct {
	Name    types.NamespacedName
	UID     types.UID
	Cluster Cluster
	// Folder leaves its Context and its functions to the worker.
	Folder folder.Config
	// FindsApplier is set if the spec names none. Folder.Applier is then the one found so far, if any.
	FindsApplier bool
	// Ignore is what Folder.Rules were made from.
	Ignore      object.Ignore
	Editors     []string
	Policy      model.Policy
	Collections []Collection
	// Rendered is nil if the spec has the collections.
	Rendered *Rendered
	// OlderTargets are those whose folders overlap its own, and that were created first. It must share no file with
	// them.
	OlderTargets []types.NamespacedName
	// TrustedWith is the [RemoteKey] for which the target needs no grant or consent, if any. It is never taken along to another.
	TrustedWith string
	// Parents are the other branches that its applier descends from, if it is trusted.
	Parents []types.NamespacedName
	// Selection changes when the spec chooses other objects.
	Selection string
	// Request asks for new snapshots whenever it changes.
	Request string
}

// Rendered narrows collections that are taken from the folder.
type Rendered struct {
	// Releases keep objects of the target, besides its applier.
	Releases []object.Applier
	// Since has the server's time from which new objects of a collection get documents, once that is known.
	Since map[model.CollectionID]time.Time
}

func (r *Rendered) releases() []object.Applier {
	if r == nil {
		return nil
	}
	return r.Releases
}

// Cluster is where a target's objects are.
type Cluster struct {
	*watch.Cluster
	// ID stays the same when the cluster is reached in another way.
	ID string
	// Name is what people call it. It may be empty.
	Name string
	// Remote is set if it need not be the cluster of the appliers.
	Remote bool
}

// Collection is one scope, with every selector that the target has for it.
type Collection struct {
	Scope     watch.Scope
	Selectors []object.Selector
}

func targetID(name types.NamespacedName) model.TargetID { return model.TargetID(name.String()) }

// AddCollection merges scopes that differ only in version or selector, so that
// no object is in two collections. The first version named is the one read.
func (t *Target) AddCollection(scope watch.Scope, selector object.Selector) {
	for i, c := range t.Collections {
		if c.Scope.ID() == scope.ID() {
			t.Collections[i].Selectors = append(t.Collections[i].Selectors, selector)
			return
		}
	}
	t.Collections = append(t.Collections, Collection{Scope: scope, Selectors: []object.Selector{selector}})
}

func (t *Target) collection(id model.CollectionID) (Collection, bool) {
	i := slices.IndexFunc(t.Collections, func(c Collection) bool { return c.Scope.ID() == id })
	if i < 0 {
		return Collection{}, false
	}
	return t.Collections[i], true
}

// selecting returns the collection that has an object, whoever keeps that.
func (t *Target) selecting(o *object.Object) (Collection, bool) {
	for _, c := range t.Collections {
		r, namespace := c.Scope.Resource, c.Scope.Namespace
		if r.Group == o.ID.Group && r.Kind == o.ID.Kind && (namespace == "" || namespace == o.ID.Namespace) && object.Selects(c.Selectors, o.ID.Namespace, o.Labels) {
			return c, true
		}
	}
	return Collection{}, false
}

func (t *Target) unnamed(o *object.Object) bool {
	c, _ := t.selecting(o)
	return !object.Names(c.Selectors, o)
}

// applies reports whether an object is stamped by the applier, or by a release that is known to be in the folder.
func (t *Target) applies(o *object.Object) bool {
	return t.Folder.Applier.Stamps(o) || slices.ContainsFunc(t.Rendered.releases(), func(release object.Applier) bool { return release.Stamps(o) })
}

// asksAs returns the namespace that the applier must allow.
func (t *Target) asksAs() string {
	if t.TrustedWith != "" {
		return t.Folder.Applier.Namespace
	}
	return t.Name.Namespace
}

// filter keeps the many targets of a namespace from following each other's objects.
func (w *worker) filter(t *target, c Collection) watch.Filter {
	config, filter := t.Target, watch.Filter{Selectors: c.Selectors, Rules: t.Folder.Rules, Quota: t.quota}
	if t.Rendered != nil {
		filter.Keeps = func(o *object.Object) bool { return config.applies(o) || o.Stamp().IsZero() && o.ManagedBy() == "" }
		filter.Tells = func(o *object.Object) bool { return !w.peers.mirrors(config.Cluster.ID, o) }
	}
	return filter
}

// FolderScope returns the documents that a snapshot of the collection speaks for.
func (c Collection) FolderScope() folder.Scope {
	return folder.Scope{Type: c.Scope.Resource.Type(), Namespace: c.Scope.Namespace, Selectors: c.Selectors}
}

// BranchStatus is a worker's view of its branch.
type BranchStatus = model.BranchStatus

// TargetStatus is a worker's view of one target.
type TargetStatus struct {
	model.TargetStatus
	Objects int
	// Applier is the one that the target should be set with. If it has found another than
	// it has, its inputs wait for that.
	Applier object.Applier
	// FirstHead is the branch's head when the target's snapshots had first settled.
	FirstHead model.Revision
	// Repointed is set once the branch has become another.
	Repointed bool
	// ChartFaults say of each release that cannot be rendered why.
	ChartFaults []model.Problem
	// Contents is nil unless the target is rendered, and its folder has been built as its applier does.
	Contents *folder.Contents
	// Introduced is set once its applier has been read.
	Introduced bool
	// Drops has the totals since the worker took the target, by reason.
	Drops []Drops
	// JournalErr says that the journal cannot be saved, is full, or could not be used since the last reconcile request.
	JournalErr error
	// These three are copied from the branch's status.
	Paused            bool
	FetchErr, PushErr error
}
