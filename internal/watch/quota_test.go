package watch

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-logr/logr"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

func TestCollectionsShareAQuotaAndComeBackWhenTheyFit(t *testing.T) {
	quota := NewBudget(1 << 30).Quota(2)
	twoObjectsFit(t, func() *Quota { return quota }, "more than 2 objects")
}

func TestTargetsShareTheMemory(t *testing.T) {
	budget := NewBudget(7 << 10)
	twoObjectsFit(t, func() *Quota { return budget.Quota(100) }, "half of the operator's memory")
}

func TestACollectionOutlastsANewcomerThatJustFits(t *testing.T) {
	budget, small := NewBudget(2000), load{1, 100}
	elder := budget.Quota(9)
	if err := errors.Join(elder.exchange(load{}, small), budget.Quota(9).exchange(load{}, load{1, 900}), elder.exchange(small, load{2, 200})); err != nil {
		t.Error(err)
	}
}

func twoObjectsFit(t *testing.T, quota func() *Quota, words string) {
	rules, err := object.NewRules(object.Ignore{})
	if err != nil {
		t.Fatal(err)
	}
	queue, filter := NewQueue(1<<20), Filter{Selectors: []object.Selector{{}}, Rules: rules}
	subscribe := func() *Subscription {
		s := &stream{audience: newAudience(logr.Discard())}
		s.synced, s.verifier = true, &verifier{}
		filter.Quota = quota()
		sub := &Subscription{stream: s, queue: queue, filter: filter, wantsSnapshot: true}
		s.add(sub)
		return sub
	}
	nobody := func() object.Origin { return object.Origin{} }
	create := func(sub *Subscription, name string) {
		o, err := object.Decode(&object.Type{Version: "v1", Kind: "Thing"}, fmt.Appendf(nil, `{"metadata":{"name":%q}}`, name))
		if err != nil {
			t.Fatal(err)
		}
		sub.stream.changed(change{after: o}, nobody, false)
	}
	expect := func(want string) {
		t.Helper()
		var got []string
		for _, in := range queue.Drain() {
			got = append(got, strings.TrimPrefix(fmt.Sprintf("%T", in), "model."))
			if health, is := in.(model.StreamHealth); is && !strings.Contains(fmt.Sprint(health.Err), words) {
				t.Errorf("the error is %v", health.Err)
			}
		}
		if strings.Join(got, " ") != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}

	first, second := subscribe(), subscribe()
	create(first, "a")
	create(second, "b")
	expect("Listed Listed Edited Edited")
	create(second, "c")
	expect("Relisting StreamHealth")
	second.stream.changed(change{}, nobody, true)
	expect("StreamHealth")

	first.stream.remove(first)
	second.stream.changed(change{}, nobody, true)
	expect("Listed")
	if got := second.Objects(); got != 2 {
		t.Errorf("%d objects are mirrored, want 2", got)
	}
}
