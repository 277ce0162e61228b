// Package argocd asks an Argo CD Application, of version 2.14 or 3, to refresh
// and to sync, and tells from its status what came of that.
package argocd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// +kubebuilder:rbac:groups=argoproj.io,resources=applications,verbs=list;watch;patch

// Application is an [applier.Applier]. Keep one for as long as it is followed,
// since it remembers what the Application forgets.
type Application struct {
	client   *applier.Client
	resource dynamic.ResourceInterface
	name     object.Applier
	branch   applier.Branch

	// turn is held from a request to the API server until memory has its answer.
	turn   chan struct{}
	memory memory
	// lastRules takes what Read found to Watch.
	lastRules chan rules
}

var _ applier.Applier = (*Application)(nil)

// New makes no request. Neither the Application nor its kind has to exist.
func New(client *applier.Client, name object.Applier, branch applier.Branch) *Application {
	return &Application{
		client: client, resource: client.Resource(resource("applications")).Namespace(name.Namespace),
		name: name, branch: branch, turn: make(chan struct{}, 1), lastRules: make(chan rules, 1),
	}
}

func resource(name string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: name}
}

// Watch implements [applier.Applier], for the Application and for the projects and
// sync windows that Read last found. There may be one at a time. Calls of changed may overlap.
func (a *Application) Watch(ctx context.Context, changed func()) {
	var watches sync.WaitGroup
	defer watches.Wait()
	watches.Go(func() { a.watchRules(ctx, changed) })
	a.watchSelf(ctx, changed)
}

func (a *Application) watchSelf(ctx context.Context, changed func()) {
	applier.WatchObject(ctx, a.resource, a.name.Name, changed)
}

// Read implements [applier.Applier].
func (a *Application) Read(ctx context.Context) (applier.State, error) {
	v, err := a.look(ctx)
	var r rules
	if err == nil && v.state.UID != "" {
		r, err = a.readRules(ctx, v.manifest)
	}
	if err != nil {
		return applier.State{}, fmt.Errorf("reading %s: %w", a.name, err)
	}
	a.noteRules(r)
	v.state.Freeze, v.state.Verifier = r.freeze, r.verifier
	return v.state, nil
}

// view is a reading, and what memory made of it. If the state has no UID, there is nothing else.
type view struct {
	reading
	state   applier.State
	applied deployment
	// mayBeRolledBack is also set while only the comparison after a person's sync can tell.
	mayBeRolledBack bool
}

// look lists, as Watch does, so that a permission that Watch lacks shows as an obstacle.
func (a *Application) look(ctx context.Context) (view, error) {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return view{}, ctx.Err()
	}
	list, err := a.resource.List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", a.name.Name).String()})
	switch {
	case apierrors.IsForbidden(err):
		return a.unread(model.ApplierForbidden, "cannot be read: "+a.denied("list")), nil
	case apierrors.IsNotFound(err):
		return a.unread(model.ApplierNotFound, "does not exist, since the cluster has no applications.argoproj.io; install Argo CD, or correct spec.applier.kind"), nil
	case err != nil:
		return view{}, err
	case len(list.Items) == 0:
		return a.unread(model.ApplierNotFound, "does not exist; create it, or correct spec.applier"), nil
	case list.Items[0].GetDeletionTimestamp() != nil:
		return a.unread(model.ApplierNotFound, "is being deleted; create it again, or remove spec.applier"), nil
	}
	app, err := decode(&list.Items[0])
	if err != nil {
		return view{}, err
	}
	r := newReading(app, a.branch)
	state := a.memory.observe(r)
	return view{reading: r, state: state, applied: a.memory.applied, mayBeRolledBack: a.memory.rollbacks.last.to != ""}, nil
}

func (a *Application) unread(kind model.ObstacleKind, why string) (v view) {
	v.state.Obstacle = &model.Obstacle{Kind: kind, Message: a.name.String() + " " + why}
	return v
}

func (a *Application) denied(verb string) string {
	return fmt.Sprintf("the operator may not %s applications.argoproj.io in the namespace %s; grant it list, watch and patch there", verb, a.name.Namespace)
}

// lookToAsk is look for a caller that may go on to write.
func (a *Application) lookToAsk(ctx context.Context, request applier.Request) (view, error) {
	v, err := a.look(ctx)
	switch {
	case err != nil:
	case v.state.Obstacle != nil:
		err = fmt.Errorf("%w: %s", applier.ErrBusy, v.state.Obstacle.Message)
	case !applier.Consents(v.state.Allowed, request.Namespaces):
		err = fmt.Errorf("%w: it no longer consents", applier.ErrBusy)
	}
	return v, err
}

// write reports false if the Application has changed since it was read. A watch then tells of that.
func (a *Application) write(ctx context.Context, p patch) (bool, error) {
	body, err := json.Marshal(p)
	if err != nil {
		return false, err
	}
	_, err = a.resource.Patch(ctx, a.name.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: username})
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return false, nil
	case apierrors.IsForbidden(err):
		// An admission policy is refused in the same way, so the server's words are kept.
		return false, fmt.Errorf("%s: %w", a.denied("patch"), err)
	}
	return err == nil, err
}

// Refresh implements [applier.Applier].
func (a *Application) Refresh(ctx context.Context, request applier.Request) error {
	v, err := a.refresh(ctx, request)
	if err == nil && !v.Status.Sync.conclusive() {
		err = fmt.Errorf("%w: %s", applier.ErrFailed, v.comparisonFailure())
	}
	if err != nil {
		return fmt.Errorf("refreshing %s: %w", a.name, err)
	}
	return nil
}

// refresh first waits out a request that is already there, which Argo CD may have taken up before the push.
func (a *Application) refresh(ctx context.Context, request applier.Request) (v view, err error) {
	asked := false
	err = applier.Await(ctx, a.watchSelf, func(ctx context.Context) (bool, error) {
		if v, err = a.lookToAsk(ctx, request); err != nil {
			return false, err
		}
		if _, pending := v.Annotations[refreshAnnotation]; pending || asked {
			return !pending, nil
		}
		asked, err = a.write(ctx, refreshPatch(v.reading))
		return false, err
	})
	return v, err
}

// Apply implements [applier.Applier]. It starts at most one sync.
func (a *Application) Apply(ctx context.Context, request applier.Request) error {
	var sync *syncRequest
	refreshed := false
	err := applier.Await(ctx, a.watchSelf, func(ctx context.Context) (bool, error) {
		if sync != nil {
			return a.confirm(ctx, *sync)
		}
		v, err := a.lookToSync(ctx, request)
		// What a commit would prune is known only once Argo CD has compared it.
		if err == nil && !refreshed && v.guardsEmptying() && v.compared().commit(v.roots) != request.Commit {
			refreshed = true
			if _, err = a.refresh(ctx, request); err == nil {
				v, err = a.lookToSync(ctx, request)
			}
		}
		if err == nil {
			sync, err = a.startSync(ctx, v, request)
		}
		return false, err
	})
	if err != nil {
		return fmt.Errorf("syncing %s: %w", a.name, err)
	}
	return nil
}

// lookToSync refuses after a rollback, and if another sync may do, or have done, what ours is for: each runs the hooks.
func (a *Application) lookToSync(ctx context.Context, request applier.Request) (view, error) {
	v, err := a.lookToAsk(ctx, request)
	switch {
	case err != nil:
	case v.Operation != nil:
		err = fmt.Errorf("%w: a sync is under way", applier.ErrBusy)
	case v.state.Completed != request.Completed:
		err = fmt.Errorf("%w: another sync has succeeded", applier.ErrBusy)
	case v.mayBeRolledBack:
		err = fmt.Errorf("%w: a person has synced another commit", applier.ErrBusy)
	}
	return v, err
}

// startSync returns nil if the view is out of date.
func (a *Application) startSync(ctx context.Context, v view, request applier.Request) (*syncRequest, error) {
	if err := v.checkEmptying(request.Deleted); err != nil {
		return nil, err
	}
	// Argo CD would take the sync for a person's, and let it through a window with manualSync.
	if r, err := a.readRules(ctx, v.manifest); err != nil {
		return nil, err
	} else if r.freeze != "" {
		return nil, fmt.Errorf("%w: %s", applier.ErrBusy, r.freeze)
	}
	sync := newSyncRequest(v.reading, request.Commit, rand.Text())
	for _, id := range request.Rewrite {
		sync.only = append(sync.only, resourceKey(id))
	}
	if written, err := a.write(ctx, syncPatch(v.reading, sync.operation(v.reading, v.applied))); !written {
		return nil, err
	}
	return &sync, nil
}

func (a *Application) confirm(ctx context.Context, sync syncRequest) (bool, error) {
	v, err := a.look(ctx)
	switch {
	case err != nil:
		return false, err
	case v.state.Obstacle != nil:
		return false, fmt.Errorf("%w: %s", errUnproven, v.state.Obstacle.Message)
	}
	return sync.outcome(v.reading)
}
