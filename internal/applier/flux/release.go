package flux

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	"github.com/go-logr/logr"
	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// +kubebuilder:rbac:groups=helm.toolkit.fluxcd.io,resources=helmreleases,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=gitrepositories;helmcharts;helmrepositories;ocirepositories,verbs=get;list

func releaseReference(id object.Applier) reference {
	return reference{helmv2.GroupVersion.WithResource("helmreleases"), helmv2.HelmReleaseKind, id.Namespace, id.Name}
}

// Parent returns the Kustomization that applies a HelmRelease, or the zero one.
func Parent(ctx context.Context, client dynamic.Interface, id object.Applier) (object.Applier, error) {
	found, _, err := find[metav1.PartialObjectMetadata](ctx, applier.Live(client), releaseReference(id), "")
	if found == nil {
		return object.Applier{}, err
	}
	return fluxtool.Tool.Stamp(&object.Object{Labels: found.Labels}), nil
}

// AwaitRelease implements [applier.Applier], for a HelmRelease. It stamps that at most once.
func (k *Kustomization) AwaitRelease(ctx context.Context, namespaces []string, r model.ReleaseRequest) (why model.Hindrance, err error) {
	ref := releaseReference(r.Release)
	wait := releaseWait{request: r, mayAsk: len(namespaces) > 0}
	err = applier.Await(ctx, func(ctx context.Context, changed func()) { k.watch(ctx, ref, changed) }, func(ctx context.Context) (bool, error) {
		v, err := k.lookAtRelease(ctx, ref)
		if err != nil || v.HelmRelease == nil {
			why = model.Hindrance{}
			return true, err
		}
		var next step
		if next, why = wait.next(v); next == stepStamp {
			return false, k.wake(ctx, namespaces, &wait, v)
		}
		return next == stepDone, nil
	})
	return why, err
}

// ReadRelease implements [applier.Applier]. A HelmRelease's own rollback is nobody's choice, and Helm's force deletes nothing.
func (k *Kustomization) ReadRelease(context.Context, object.Applier) (model.ReleaseRun, error) {
	return model.ReleaseRun{}, nil
}

// wake has a HelmRelease reconcile, if the Kustomization still consents.
func (k *Kustomization) wake(ctx context.Context, namespaces []string, wait *releaseWait, v releaseView) error {
	parent, err := k.look(ctx)
	if err != nil {
		return err
	}
	if parent.obstacle != nil || !applier.Consents(applier.Allowed(parent.kustomization), namespaces) {
		if wait.mayAsk = false; len(wait.request.Rewrite) > 0 {
			return fmt.Errorf("%s may no longer be asked", k.self)
		}
		return nil
	}
	var further []string
	if slices.ContainsFunc(wait.request.Rewrite, v.leavesDrift) {
		further = append(further, meta.ForceRequestAnnotation)
	}
	ref, token := releaseReference(wait.request.Release), time.Now().UTC().Format(time.RFC3339Nano)
	switch err := k.stamp(ctx, ref, v.ResourceVersion, token, further...); {
	case err == nil:
		if wait.stamped(v.subject(), token); len(further) > 0 {
			wait.forcedFrom = v.Status.History.Latest().Version
		}
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s: %w", ref.forbidden("patch"), err)
	case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err): // the watch reports those
		return fmt.Errorf("asking it to reconcile: %w", err)
	}
	return nil
}

// releaseView is one look at a HelmRelease and its values.
type releaseView struct {
	*helmv2.HelmRelease
	values map[string]any
}

// lookAtRelease finds nothing if the HelmRelease is gone, or is not this Kustomization's.
func (k *Kustomization) lookAtRelease(ctx context.Context, ref reference) (releaseView, error) {
	found, obstacle, err := find[helmv2.HelmRelease](ctx, applier.Live(k.client), ref, "")
	if obstacle != nil && obstacle.Kind == model.ApplierForbidden {
		return releaseView{}, errors.New(ref.forbidden("list"))
	}
	self := object.Applier{Tool: fluxtool.Tool, Namespace: k.self.namespace, Name: k.self.name}
	if found == nil || !self.Stamps(&object.Object{Labels: found.Labels}) {
		return releaseView{}, err
	}
	v := releaseView{HelmRelease: found}
	v.values, err = chartutil.ChartValuesFromReferences(ctx, logr.Discard(), valuesReader{read: k.readValues}, found.Namespace, found.GetValues(), found.Spec.ValuesFrom...)
	switch {
	case err == nil, ctx.Err() != nil:
		return v, ctx.Err()
	case v.takesSecrets() && !apierrors.IsForbidden(err):
		return v, errors.New("its values cannot be read, for a cause that is not repeated here because it may quote a Secret")
	}
	return v, errors.New("its values cannot be read: " + quote(err.Error()))
}

func (k *Kustomization) readValues(ctx context.Context, kind string, key client.ObjectKey) (object.Fields, error) {
	resource := corev1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")
	found, err := k.client.Resource(resource).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return found.Object, nil
}

func (v releaseView) subject() subject {
	return subject{v.HelmRelease, v.Status.LastHandledReconcileAt}
}

func (v releaseView) takesSecrets() bool {
	return slices.ContainsFunc(v.Spec.ValuesFrom, func(from helmv2.ValuesReference) bool { return from.Kind == "Secret" })
}

func (v releaseView) isOfValues(sum string) bool {
	return chartutil.VerifyValues(digest.Digest(sum), v.values)
}

// deployed reports whether the last release is of the present values. A suspended HelmRelease observes a generation too.
func (v releaseView) deployed() bool {
	last, observed := v.Status.History.Latest(), digest.Digest(v.Status.ObservedPostRenderersDigest)
	if v.Status.ObservedGeneration != v.Generation || last == nil || last.Status != "deployed" || !v.isOfValues(last.ConfigDigest) {
		return false
	}
	if observed.Validate() != nil {
		return len(v.Spec.PostRenderers) == 0
	}
	verifier := observed.Verifier()
	return json.NewEncoder(verifier).Encode(v.Spec.PostRenderers) == nil && verifier.Verified()
}

// leavesDrift is false if drift detection is sure to write an object that differs.
func (v releaseView) leavesDrift(o *object.Object) bool {
	key, disabled := helmv2.DriftDetectionMetadataKey, helmv2.DriftDetectionDisabledValue
	detection := v.GetDriftDetection()
	return detection.GetMode() != helmv2.DriftDetectionEnabled || o.Labels[key] == disabled || o.Annotation(key) == disabled ||
		slices.ContainsFunc(detection.Ignore, func(rule helmv2.IgnoreRule) bool {
			return rule.Target == nil || rule.Target.Kind == "" || rule.Target.Kind == o.ID.Kind
		})
}

// failure is why its last pass failed, or empty.
func (v releaseView) failure() string {
	switch c := ready(v.Status.Conditions); {
	case c.Status != metav1.ConditionFalse || postponed(c) || c.Reason == "SourceNotReady" || c.ObservedGeneration != v.Generation:
		return ""
	case v.takesSecrets():
		return c.Reason + ": see its Ready condition, which is not repeated here because it may quote a Secret"
	default:
		return c.Reason + ": " + quote(c.Message)
	}
}

// releaseWait decides from successive views when a request to a HelmRelease has its answer. It does no I/O.
type releaseWait struct {
	confirmation
	request model.ReleaseRequest
	mayAsk  bool
	// forcedFrom is the release's version when an upgrade was forced, and otherwise zero.
	forcedFrom int
}

func (w *releaseWait) next(v releaseView) (step, model.Hindrance) {
	hindered := func(phase model.ApplyPhase, cause string) (step, model.Hindrance) {
		if why := (model.Hindrance{Phase: phase, Cause: cause}); why != w.request.Known {
			return stepDone, why
		}
		return stepWait, w.request.Known
	}
	rewrite, progress := len(w.request.Rewrite) > 0, w.stamp.progress(v.subject())
	// A new generation wakes it, and a changed ConfigMap does not. A failure is then that of earlier values.
	asleep := v.Status.LastAttemptedGeneration == v.Generation && !v.isOfValues(v.Status.LastAttemptedConfigDigest)
	switch {
	case v.deployed() && !rewrite:
		return stepDone, model.Hindrance{}
	case v.Spec.Suspend:
		return hindered(model.ApplyObstructed, releaseReference(w.request.Release).String()+" is suspended, so it does not take the edits of its objects; resume it")
	case asleep && w.mayAsk && w.stamps == 0 && (!rewrite || v.Status.History.Latest() != nil):
		return stepStamp, w.request.Known
	case progress == stepWait:
	case v.failure() != "":
		return hindered(model.ApplyFailing, v.failure())
	case !v.deployed() || ready(v.Status.Conditions).Status != metav1.ConditionTrue:
	case w.stamps == 0:
		return stepStamp, model.Hindrance{}
	case progress != stepDone:
		return hindered(model.ApplyFailing, "it changed while it was being asked")
	case w.forcedFrom == v.Status.History.Latest().Version:
		// Under spec.driftDetection.mode warn, Flux uses up the request on reporting the drift.
		return hindered(model.ApplyFailing, "it did not upgrade when that was forced; set spec.driftDetection.mode to enabled or disabled")
	default:
		return stepDone, model.Hindrance{}
	}
	return stepWait, model.Hindrance{}
}
