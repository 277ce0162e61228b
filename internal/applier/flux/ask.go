package flux

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier"
)

const fieldManager = "backflow"

// Refresh implements [applier.Applier]. It writes nothing if the source holds the commit.
func (k *Kustomization) Refresh(ctx context.Context, r applier.Request) error {
	first, err := k.look(ctx)
	if err != nil {
		return err
	}
	source := first.repository
	if source == (reference{}) {
		return fmt.Errorf("%w: %s has no GitRepository", applier.ErrBusy, k.self)
	}
	return k.ask(ctx, r, source, view.fetcher, func(c *confirmation, v view) (step, error) {
		if v.repository != source {
			return stepDone, fmt.Errorf("%w: %s names another source", applier.ErrBusy, k.self)
		}
		return c.fetched(v)
	})
}

// Apply implements [applier.Applier]. What it applies is the source's present artifact.
func (k *Kustomization) Apply(ctx context.Context, r applier.Request) error {
	return k.ask(ctx, r, k.self, view.runner, (*confirmation).applied)
}

// ask stamps an object as often as judge wants, and waits for its verdict.
func (k *Kustomization) ask(ctx context.Context, r applier.Request, asked reference, pick func(view) subject, judge func(*confirmation, view) (step, error)) error {
	c := confirmation{request: r}
	var last view
	watch := func(ctx context.Context, changed func()) { k.watch(ctx, asked, changed) }
	err := applier.Await(ctx, watch, func(ctx context.Context) (bool, error) {
		v, err := k.look(ctx)
		if err != nil {
			return false, err
		}
		last = v
		if next, err := c.next(v, judge); next != stepStamp {
			return next == stepDone, err
		}
		token := time.Now().UTC().Format(time.RFC3339Nano)
		switch err := k.stamp(ctx, asked, pick(v).GetResourceVersion(), token); {
		case err == nil:
			c.stamped(pick(v), token)
		case apierrors.IsConflict(err), apierrors.IsNotFound(err):
			// The watch reports the change, and the new state is judged afresh.
		case apierrors.IsForbidden(err):
			return false, fmt.Errorf("%s cannot be asked: %s: %w", asked, asked.forbidden("patch"), err)
		default:
			return false, fmt.Errorf("asking %s to reconcile: %w", asked, err)
		}
		return false, nil
	})
	if err == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded) || errors.Is(err, applier.ErrFailed) || last.kustomization == nil {
		return err
	}
	if c := ready(last.kustomization.Status.Conditions); asked == k.self && postponed(c) {
		return fmt.Errorf("%s: %w", last.describe(c), context.DeadlineExceeded)
	}
	return fmt.Errorf("%s did not answer; check that Flux is running: %w", asked, context.DeadlineExceeded)
}

// stamp fails with a conflict unless the object is still the version that was judged. Further annotations get the token too.
func (k *Kustomization) stamp(ctx context.Context, r reference, version, token string, further ...string) error {
	annotations := map[string]string{meta.ReconcileRequestAnnotation: token}
	for _, key := range further {
		annotations[key] = token
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version, Annotations: annotations}})
	if err != nil {
		return err
	}
	_, err = r.in(k.client).Patch(ctx, r.name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	return err
}
