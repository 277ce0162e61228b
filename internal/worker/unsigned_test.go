package worker

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/object"
)

// slowApplier answers a read when it is given a state.
type slowApplier struct {
	applier.Applier
	states chan applier.State
}

func (slowApplier) Watch(context.Context, func()) {}

func (a slowApplier) Read(ctx context.Context) (applier.State, error) {
	select {
	case state := <-a.states:
		return state, nil
	case <-ctx.Done():
		return applier.State{}, ctx.Err()
	}
}

func TestAnUnsignedPushWaitsForEveryApplier(t *testing.T) {
	for verifier, want := range map[string]error{"": nil, "a source verifies": ErrUnsigned} {
		p, slow := newTestPool(t), slowApplier{states: make(chan applier.State)}
		p.options.Applier = func(object.Applier, applier.Branch) applier.Applier { return slow }
		p.setBranch("main", "main")
		w := p.workers[inShop("main")]
		setAndWantWait := func(config folder.Config) {
			if _, err := p.SetTarget(t.Context(), inShop("main"), &Target{Name: inShop(config.Path), Folder: config}, []types.NamespacedName{inShop("late")}); err != nil {
				t.Fatal(err)
			}
			impatient, cancel := context.WithCancel(t.Context())
			cancel()
			if err := w.clearUnsigned(impatient); !errors.Is(err, context.Canceled) {
				t.Errorf("after the target %s: got %v", config.Path, err)
			}
		}
		setAndWantWait(folder.Config{Path: "early"})
		setAndWantWait(folder.Config{Path: "late", Applier: object.Applier{Tool: fluxtool.Tool, Namespace: "shop", Name: "late"}})

		go func() { slow.states <- applier.State{Verifier: verifier} }()
		if err := w.clearUnsigned(t.Context()); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAnOutageOfTheAPIServerHoldsUpOnlyTheFirstUnsignedPush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := errors.New("down")
		var search verifierSearch
		for i, step := range []struct {
			after     time.Duration
			verifier  string
			err, want error
		}{
			{err: down, want: down},
			{},
			{after: time.Second, verifier: "a source verifies"},
			{after: trustUnverified, err: down},
			{after: trustUnverified, verifier: "a source verifies", want: ErrUnsigned},
			{err: down, want: down},
			{},
		} {
			time.Sleep(step.after)
			search.find = func(context.Context, applier.Branch) (string, error) { return step.verifier, step.err }
			if err := search.clear(t.Context(), applier.Branch{}); !errors.Is(err, step.want) {
				t.Errorf("step %d: got %v, want %v", i, err, step.want)
			}
		}
	})
}
