package controller

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/worker"
)

func TestPendingChangesAreShownAndThenCauseNoWrite(t *testing.T) {
	from := worker.TargetStatus{TargetStatus: model.TargetStatus{Gate: model.GateOpen, Pending: model.Pending{
		Digest: "d", Counts: map[model.Reason]int{model.ReasonConflict: 60, model.ReasonUnpushed: 2},
		Changes: []model.Change{{
			ID: "1a2b", Object: object.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}, Reason: model.ReasonConflict,
			Author: object.Author{Name: "Alice\nSmith"}, Since: time.Unix(1000, 5), Fields: slices.Repeat([]string{strings.Repeat("f", 999)}, 99),
		}},
	}}}
	target := &v1alpha1.GitTarget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "main"}}
	found := targetReport{target: target, status: from}.write()
	if found.phase != ready || !strings.Contains(found.message, "wait for a decision: 60") {
		t.Errorf("Ready is %+v", found)
	}
	status := target.Status
	if status.PendingChanges != 62 || status.WaitingChanges != 60 || status.WaitingDigest != "d" {
		t.Errorf("the status is %+v", status)
	}
	if c := status.Pending[0]; c.Object != "deployment shop/web" || c.Group != "apps" || c.Author != "Alice Smith" || c.Reason != "Conflict" ||
		len(c.Fields) != maxPendingFields || len(c.Fields[0]) != maxNameBytes || !strings.Contains(c.Message, "backflow approve -n shop 1a2b main") {
		t.Errorf("the change is %+v", c)
	}

	stored := &v1alpha1.GitTarget{}
	text, _ := json.Marshal(target)
	if err := json.Unmarshal(text, stored); err != nil {
		t.Fatal(err)
	}
	again := stored.DeepCopy()
	if (targetReport{target: again, status: from}).write(); !equality.Semantic.DeepEqual(stored, again) {
		t.Errorf("a second reconcile changes\n%+v\nto\n%+v", stored.Status, again.Status)
	}

	if notMirroring(again, because(stalled, v1alpha1.ReasonGitBranchNotFound, "No branch")); len(again.Status.Pending) != 1 || again.Status.WaitingChanges != 60 {
		t.Errorf("in no worker, the status is %+v", again.Status)
	}

	from.Pending = model.Pending{}
	found = targetReport{target: target, status: from}.write()
	if s := target.Status; s.Pending != nil || s.PendingChanges+s.WaitingChanges > 0 || s.WaitingDigest != "" || strings.Contains(found.message, "decision") {
		t.Errorf("with nothing pending, the status is %+v, and Ready says %q", s, found.message)
	}
}

func TestReadyHasANoteOnlyForWhatNothingElseShows(t *testing.T) {
	open := worker.TargetStatus{TargetStatus: model.TargetStatus{Gate: model.GateOpen}}
	waiting, journal, sweep := open, open, open
	waiting.Pending.Counts = map[model.Reason]int{model.ReasonConflict: 1}
	journal.JournalErr, sweep.SweepErr = errors.New("full"), errors.New("forbidden")
	for want, reports := range map[string][]targetReport{
		v1alpha1.ReasonSucceeded:         {{status: open}, {status: waiting}},
		v1alpha1.ReasonSucceededWithNote: {{status: journal}, {status: sweep}, {status: open, advice: "Nothing is swept"}},
	} {
		for _, r := range reports {
			r.target = &v1alpha1.GitTarget{}
			if got := r.write(); got.phase != ready || got.reason != want {
				t.Errorf("Ready is %+v, want the reason %s", got, want)
			}
		}
	}
}

func TestThePendingTimeoutNeedsNoDefaultFromTheServer(t *testing.T) {
	for want, given := range map[time.Duration]*metav1.Duration{168 * time.Hour: nil, time.Minute: {Duration: time.Minute}} {
		config, obstacle := targetConfig(&v1alpha1.GitTarget{Spec: v1alpha1.GitTargetSpec{
			Path: "a", GitTargetSettings: v1alpha1.GitTargetSettings{Prune: v1alpha1.Prune{MaxPercent: new(int32(50))},
				Fidelity: v1alpha1.Fidelity{HoldTimeout: &metav1.Duration{}, PendingTimeout: given}},
		}}, false)
		if obstacle != nil || config.Policy.PendingTimeout != want {
			t.Errorf("with %v: %+v, %+v", given, config, obstacle)
		}
	}
}
