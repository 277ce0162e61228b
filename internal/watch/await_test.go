package watch_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

func TestAwaitReturnsOnceAVersionIsDelivered(t *testing.T) {
	f := newFixture(t)
	f.create("a")
	l := newListener(t, 1<<20)
	sub := f.subscribe("shop", "", model.Position{}, l.queue)
	l.expect("snapshot 1: a")
	id := object.ID{Kind: "ConfigMap", Namespace: f.scope.Namespace, Name: "a"}
	first := sub.Object(id)
	sub.Await(t.Context(), first.ResourceVersion)

	// Whatever the next write's version is, it is past the stream's.
	stream := must(strconv.Atoi(sub.ReadVersion(t.Context(), model.ReadVersion{}).Version))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	seen := make(chan *object.Object)
	go func() {
		sub.Await(ctx, strconv.Itoa(stream+1))
		seen <- sub.Object(id)
	}()
	f.patch("a", `{"data": {"value": "later"}}`)
	if got := <-seen; got.SameContent(first) || ctx.Err() != nil {
		t.Errorf("after the wait, the stream has %s (%v)", got.JSON(), ctx.Err())
	}
}
