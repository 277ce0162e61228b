package argocd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/dynamic"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// +kubebuilder:rbac:groups=argoproj.io,resources=applications,verbs=get

// child is one look at an Application that another may apply.
type child struct {
	reading
	raw *unstructured.Unstructured
	// marks has the stamp of its parent.
	marks *object.Object
}

// lookAsChild returns nil if the Application is gone.
func (a *Application) lookAsChild(ctx context.Context) (*child, error) {
	list, err := a.resource.List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", a.name.Name).String()})
	if err != nil || len(list.Items) == 0 || list.Items[0].GetDeletionTimestamp() != nil {
		return nil, err
	}
	return newChild(&list.Items[0], a.branch)
}

func newChild(raw *unstructured.Unstructured, branch applier.Branch) (*child, error) {
	app, err := decode(raw)
	if err != nil {
		return nil, err
	}
	c := &child{raw: raw, reading: newReading(app, branch)}
	text, _ := c.raw.MarshalJSON() // it was read from JSON
	c.marks, err = object.Decode(&object.Type{Group: argotool.Tool.Traits().Group, Kind: argotool.Tool.Traits().Kind, Tools: object.Tools{argotool.Tool}}, text)
	return c, err
}

// WithParents returns the Applications that a stamp may stand for, and then those that apply them.
func WithParents(ctx context.Context, client dynamic.Interface, stamp object.Applier) ([]object.Applier, error) {
	complete := func(stamp object.Applier) ([]object.Applier, error) {
		if stamp.Namespace == "" {
			return Named(ctx, client, stamp.Name)
		}
		return []object.Applier{stamp}, nil
	}
	ids, err := complete(stamp)
	for _, id := range ids {
		// One that cannot be read shows as that when it is looked into.
		if c, unread := New(applier.NewClient(client), id, applier.Branch{}).lookAsChild(ctx); unread == nil && c != nil && !c.marks.Stamp().IsZero() && !id.Stamps(c.marks) {
			parents, failure := complete(c.marks.Stamp())
			ids, err = append(ids, parents...), errors.Join(err, failure)
		}
	}
	return ids, err
}

func (a *Application) childOf(ctx context.Context, stamp object.Applier) (parent view, _ *Application, err error) {
	if parent, err = a.look(ctx); err != nil {
		return parent, nil, err
	} else if parent.state.UID == "" {
		return parent, nil, errors.New(parent.state.Obstacle.Message)
	}
	// A stamp leaves out the namespace of Argo CD itself.
	stamp.Namespace = cmp.Or(stamp.Namespace, parent.project().Namespace)
	return parent, New(a.client, stamp, a.branch), nil
}

// ReadRelease implements [applier.Applier], for a child Application.
func (a *Application) ReadRelease(ctx context.Context, stamp object.Applier) (model.ReleaseRun, error) {
	_, release, err := a.childOf(ctx, stamp)
	if err != nil {
		return model.ReleaseRun{}, err
	}
	c, err := release.lookAsChild(ctx)
	if c == nil || err != nil {
		return model.ReleaseRun{}, err
	}
	return model.ReleaseRun{Forces: c.forces(), RolledBack: c.rollsBack()}, nil
}

// AwaitRelease implements [applier.Applier], for a child Application. It refreshes that at most once, and starts at most one sync.
func (a *Application) AwaitRelease(ctx context.Context, namespaces []string, r model.ReleaseRequest) (why model.Hindrance, err error) {
	parent, release, err := a.childOf(ctx, r.Release)
	if err != nil {
		return why, err
	}
	w := childWait{
		Application: release, request: r, commits: []model.Revision{r.Commit, parent.state.Fetched},
		mayAsk: parent.state.Obstacle == nil && applier.Consents(parent.state.Allowed, namespaces),
	}
	err = applier.Await(ctx, w.watchSelf, func(ctx context.Context) (done bool, err error) {
		c, err := w.lookAsChild(ctx)
		if why = (model.Hindrance{}); c == nil || err != nil || !a.name.Stamps(c.marks) {
			return true, err
		}
		done, why, err = w.next(ctx, c)
		return done && (why == model.Hindrance{} || why != r.Known), err
	})
	return why, err
}

// childWait is one request to a child.
type childWait struct {
	*Application
	request model.ReleaseRequest
	mayAsk  bool
	// commits are known to have the edits.
	commits   []model.Revision
	refreshed bool
	sync      *syncRequest
}

func (w *childWait) next(ctx context.Context, c *child) (done bool, why model.Hindrance, err error) {
	hindered := func(phase model.ApplyPhase, cause string) (bool, model.Hindrance, error) {
		return true, model.Hindrance{Phase: phase, Cause: cause}, nil
	}
	_, refreshing := c.Annotations[refreshAnnotation]
	rewrite, current := len(w.request.Rewrite) > 0, w.refreshed || w.isCurrent(c)
	switch {
	case w.sync != nil:
		return w.synced(c)
	case c.suspended() && (rewrite || !current):
		return hindered(model.ApplyObstructed, w.name.String()+" is not being reconciled, so it does not take the edits of its objects; remove its annotation "+skipAnnotation)
	case refreshing && !c.suspended(): // one that is not ours may have been taken up before the handover
		return false, why, nil
	case !current && w.mayAsk:
		w.refreshed, err = w.write(ctx, refreshPatch(c.reading))
		return false, why, err
	case c.failure() != "" && (!c.Status.Sync.conclusive() || c.Operation != nil || c.Spec.SyncPolicy.automated() && !rewrite):
		return hindered(model.ApplyFailing, c.failure())
	case !current || c.Operation != nil:
		return false, why, nil
	case !rewrite:
		return true, why, nil
	case !w.mayAsk:
		return true, why, errors.New("its parent may no longer be asked")
	case c.rolledBack():
		return hindered(model.ApplyRolledBack, "")
	case !c.Spec.SyncPolicy.automated() && !w.request.Always && c.mayDeploy(w.request.Rewrite):
		return hindered(model.ApplyForeign, "")
	}
	if rules, err := w.readRules(ctx, c.manifest); err != nil {
		return true, why, err
	} else if rules.freeze != "" {
		return hindered(model.ApplyFrozen, rules.freeze)
	}
	return false, why, w.startRewrite(ctx, c)
}

// isCurrent reports whether it has compared its present spec, with the branch at a commit that has the edits.
func (w *childWait) isCurrent(c *child) bool {
	lags := func(s source) bool {
		revision := model.Revision(c.compared().revisionOf(s))
		return s.fetches(w.branch) && (revision == "" || !slices.Contains(w.commits, revision))
	}
	return c.Status.Sync.conclusive() && sameSources(c.field("spec"), c.field("status", "sync", "comparedTo")) && !slices.ContainsFunc(c.Spec.all(), lags)
}

// startRewrite syncs the objects at the revisions that were compared.
func (w *childWait) startRewrite(ctx context.Context, c *child) error {
	sync := newSyncRequest(c.reading, "", rand.Text())
	for _, o := range w.request.Rewrite {
		sync.only = append(sync.only, resourceKey(o.ID))
	}
	op := sync.operation(c.reading, deployment{})
	op.Sync.revisionList = c.Status.Sync.revisionList
	written, err := w.write(ctx, syncPatch(c.reading, op))
	if written {
		w.sync = &sync
	}
	return err
}

func (w *childWait) synced(c *child) (done bool, why model.Hindrance, err error) {
	isOurs := func(op *operation) bool {
		return op != nil && slices.Contains(op.Info, info{Name: tokenName, Value: w.sync.token})
	}
	switch state := c.Status.OperationState; {
	case isOurs(c.Operation):
		return false, why, nil
	case state == nil || !isOurs(&state.Operation):
		return true, why, errUnproven
	case state.failed():
		return true, model.Hindrance{Phase: model.ApplyFailing, Cause: state.cause()}, nil
	default:
		return state.ended(), why, nil
	}
}

func (c *child) field(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(c.raw.Object, path...)
	return value
}

// hasCompared reports whether an entry of the history has the sources and the revisions of the last comparison.
func (c *child) hasCompared(entry int) bool {
	history, _ := c.field("status", "history").([]any)
	return entry >= 0 && reflect.DeepEqual(c.Status.History[entry].revisionList, c.Status.Sync.revisionList) &&
		sameSources(history[entry], c.field("status", "sync", "comparedTo"))
}

// mayDeploy reports whether a sync of some objects could bring a change that the Application has not been synced to.
func (c *child) mayDeploy(objects []*object.Object) bool {
	return !c.hasCompared(len(c.Status.History)-1) && slices.ContainsFunc(objects, func(o *object.Object) bool {
		return !slices.Contains(c.Status.Resources, resourceStatus{resourceKey: resourceKey(o.ID), Status: synced})
	})
}

// rolledBack reports whether its last full sync is a person's, back to what an earlier one had.
func (c *child) rolledBack() bool {
	history, _ := c.field("status", "history").([]any)
	last := len(history) - 1
	if last < 1 || c.hasCompared(last) || c.Status.History[last].InitiatedBy.Automated {
		return false
	}
	isLikeLast := func(i int) bool {
		return reflect.DeepEqual(c.Status.History[i].revisionList, c.Status.History[last].revisionList) && sameSources(history[i], history[last])
	}
	for i := range last - 1 {
		if isLikeLast(i) && !isLikeLast(last-1) {
			return true
		}
	}
	return c.likeRollback()
}

// rollsBack reports whether a person's full sync is under way, and takes it back to what it had before its last one.
func (c *child) rollsBack() bool {
	op, history := c.Operation, c.Status.History
	if op == nil || !op.Sync.full() || op.InitiatedBy.Automated || len(history) == 0 {
		return false
	}
	isAt := func(entry historyEntry) bool { return reflect.DeepEqual(entry.revisionList, op.Sync.revisionList) }
	// A rollback brings its own sources, whose inline values may be all that differs.
	sync := c.field("operation", "sync")
	ownSources := !sameSources(sync, nil) && !sameSources(sync, c.field("spec"))
	return ownSources || slices.ContainsFunc(history, isAt) && !isAt(history[len(history)-1]) && !reflect.DeepEqual(op.Sync.revisionList, c.Status.Sync.revisionList)
}

// sameSources compares those of two structures in every field, also the ones that are not declared here.
func sameSources(a, b any) bool {
	sources := func(holder any) any {
		fields, _ := withoutZeros(holder).(map[string]any)
		if several := fields["sources"]; several != nil {
			return several
		}
		return fields["source"]
	}
	return reflect.DeepEqual(sources(a), sources(b))
}

// withoutZeros drops what Argo CD's types leave out as it copies a source into the status. Inline values stay whole.
func withoutZeros(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, field := range value {
			if key != "valuesObject" {
				field = withoutZeros(field)
			}
			if field != nil {
				kept[key] = field
			}
		}
		if len(kept) > 0 {
			return kept
		}
	case []any:
		var kept []any
		for _, item := range value {
			kept = append(kept, withoutZeros(item))
		}
		if len(kept) > 0 {
			return kept
		}
	default:
		if value != "" && value != false {
			return value
		}
	}
	return nil
}

func (app *manifest) suspended() bool {
	skipped, _ := strconv.ParseBool(app.Annotations[skipAnnotation]) // Argo CD ignores any other value too
	return skipped
}
