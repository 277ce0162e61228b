package flux

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier"
)

// sourceWatch follows the source that a Kustomization named when it was last read.
type sourceWatch struct {
	mu sync.Mutex
	// changed is nil unless the Kustomization is being watched.
	changed func()
	source  reference
	stop    func()
}

// Watch implements [applier.Applier], for the Kustomization and the source that Read last
// found. There may be one at a time. Calls of changed may overlap. The sources of variables
// are not watched: each run changes the status, and the read that follows sees them.
func (k *Kustomization) Watch(ctx context.Context, changed func()) {
	k.sources.tell(changed)
	k.watch(ctx, k.self, changed)
	k.sources.tell(nil)
	k.sources.follow(k.client, reference{})
}

func (k *Kustomization) watch(ctx context.Context, r reference, changed func()) {
	applier.WatchObject(ctx, r.in(k.client), r.name, changed)
}

func (w *sourceWatch) tell(changed func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed = changed
}

// follow takes the zero reference for none.
func (w *sourceWatch) follow(client *applier.Client, source reference) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stop != nil && source != w.source {
		w.stop()
		w.stop = nil
	}
	if w.source = source; w.stop == nil && w.changed != nil && source != (reference{}) {
		w.stop = client.Share(source.resource, types.NamespacedName{Namespace: source.namespace, Name: source.name}, w.changed)
	}
}
