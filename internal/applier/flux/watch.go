package flux

import (
	"context"
	"sync"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier"
)

// lookupRetry is the pause after the source's name could not be read.
const lookupRetry = 2 * time.Second

// Watch implements [applier.Applier], for the Kustomization and the source that
// it names at present. Calls of changed may overlap. The sources of variables
// are not watched: each run changes the status, and the read that follows sees them.
func (k *Kustomization) Watch(ctx context.Context, changed func()) {
	ctx = logr.NewContext(ctx, logr.Discard()) // client-go logs an error for a list that is cancelled
	var watches sync.WaitGroup
	defer watches.Wait()

	moved := make(chan struct{}, 1)
	watches.Go(func() {
		k.watch(ctx, k.self, func() {
			changed()
			select {
			case moved <- struct{}{}:
			default:
			}
		})
	})

	var (
		watched reference
		stop    = func() {}
		retry   <-chan time.Time
	)
	for {
		select {
		case <-ctx.Done():
			stop()
			return
		case <-moved:
		case <-retry:
		}
		source, err := k.source(ctx)
		if err != nil {
			retry = time.After(lookupRetry)
			continue
		}
		if source == watched {
			continue
		}
		stop()
		if watched = source; source != (reference{}) {
			sourceCtx, cancel := context.WithCancel(ctx)
			stop = cancel
			watches.Go(func() {
				k.client.Share(sourceCtx, source.resource, types.NamespacedName{Namespace: source.namespace, Name: source.name}, changed)
			})
		}
	}
}

func (k *Kustomization) watch(ctx context.Context, r reference, changed func()) {
	applier.WatchObject(ctx, r.in(k.client), r.name, changed)
}

// source returns the zero reference if there is none to watch.
func (k *Kustomization) source(ctx context.Context) (reference, error) {
	found, _, err := find[kustomizev1.Kustomization](ctx, applier.Live(k.client), k.self, "")
	if found == nil {
		return reference{}, err
	}
	return sourceOf(found), nil
}
