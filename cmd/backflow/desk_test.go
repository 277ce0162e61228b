package main_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/pending"
	"backflow.dev/backflow/test/scenario"
)

// desk is a user of a cluster that has Backflow's CRDs, in which the test plays the operator.
type desk struct {
	*user

	mu sync.Mutex
	// asked has each request that was answered, as "TARGET ACTION NAME...".
	asked []string
}

func newDesk(t *testing.T, stage *scenario.Stage) *desk {
	t.Parallel()
	return &desk{user: &user{Scenario: stage.Scenario(t), dir: t.TempDir(), kubeconfig: stage.Cluster.Kubeconfig}}
}

// change is given as "ID REASON KIND NAMESPACE/NAME [GROUP]".
func change(text string) v1alpha1.PendingChange {
	words := append(strings.Fields(text), "")
	return v1alpha1.PendingChange{
		ID: words[0], Reason: words[1], Object: words[2] + " " + words[3], Group: words[4],
		Since: metav1.NewTime(time.Now().Add(-72 * time.Hour)), Message: "Why " + words[0],
	}
}

// show creates a ready target with these changes. Its digest is "all-" and its name.
func (d *desk) show(name string, changes ...string) {
	d.CreateTarget(name, "")
	d.editStatus(name, func(s *v1alpha1.GitTargetStatus) {
		s.ObservedGeneration, s.PendingChanges = 1, int32(len(changes))
		s.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Succeeded", LastTransitionTime: metav1.Now()}}
		for _, text := range changes {
			c := change(text)
			if s.Pending = append(s.Pending, c); model.Reason(c.Reason).Waits() {
				s.WaitingChanges, s.WaitingDigest = s.WaitingChanges+1, "all-"+name
			}
		}
	})
}

func (d *desk) target(name string) *v1alpha1.GitTarget {
	target := &v1alpha1.GitTarget{}
	d.Must(d.Client.Get(d.T.Context(), client.ObjectKey{Namespace: d.Namespace, Name: name}, target))
	return target
}

func (d *desk) editStatus(name string, edit func(*v1alpha1.GitTargetStatus)) {
	target := d.target(name)
	edit(&target.Status)
	d.Must(d.Client.Status().Update(d.T.Context(), target))
}

// play repeats a step of the operator until the test ends.
func (d *desk) play(step func(context.Context)) {
	var playing sync.WaitGroup
	playing.Go(func() { wait.UntilWithContext(d.T.Context(), step, 20*time.Millisecond) })
	d.T.Cleanup(playing.Wait)
}

// answer has a target decide one change for each name that it knows, and refuse a request with any other.
func (d *desk) answer(name string, known ...string) {
	d.play(func(ctx context.Context) {
		target := &v1alpha1.GitTarget{}
		if d.Client.Get(ctx, client.ObjectKey{Namespace: d.Namespace, Name: name}, target) != nil {
			return
		}
		request := pending.Unanswered(target)
		if request == nil {
			return
		}
		answer := &v1alpha1.DecisionAnswer{Token: request.Token, Changes: int32(len(request.Names))}
		for _, n := range request.Names {
			if !slices.Contains(known, n) {
				answer.Changes, answer.Refusals = 0, append(answer.Refusals, n+": no such\x1b[2J change")
			}
		}
		target.Status.LastDecision = answer
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.Client.Status().Update(ctx, target) == nil {
			d.asked = append(d.asked, name+" "+string(request.Action)+" "+strings.Join(request.Names, " "))
		}
	})
}

// wasAsked checks the requests since the last check, in any order.
func (d *desk) wasAsked(want ...string) {
	d.T.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if slices.Sort(d.asked); !slices.Equal(d.asked, want) {
		d.T.Errorf("the requests are %q, want %q", d.asked, want)
	}
	d.asked = nil
}

func (o outcome) decode(into any) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), into); err != nil {
		o.t.Fatalf("%v:\n%s", err, o.stdout)
	}
}
