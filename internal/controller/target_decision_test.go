package controller

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/model"
)

// recordingDecider has no target if it has no answer.
type recordingDecider struct {
	answer *model.Decided
	asked  []model.Decide
}

func (d *recordingDecider) Decide(_ types.NamespacedName, request model.Decide) (model.Decided, bool) {
	if d.answer == nil {
		return model.Decided{}, false
	}
	d.asked = append(d.asked, request)
	return *d.answer, true
}

func targetWithDecision(annotation string) *v1alpha1.GitTarget {
	return &v1alpha1.GitTarget{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.DecisionAnnotation: annotation}}}
}

const discardWeb = `{"token":"one","action":"discard","names":["deployment/web"]}`

func TestADecisionIsCarriedOutOnce(t *testing.T) {
	workers, last := &recordingDecider{}, &v1alpha1.DecisionAnswer{}
	target := targetWithDecision(discardWeb)
	if decide(workers, target, last); target.Status.LastDecision != nil {
		t.Fatalf("a target that is in no worker yet answered %+v", target.Status.LastDecision)
	}

	workers.answer = &model.Decided{Changes: 2}
	decide(workers, target, last)
	afterConflict := targetWithDecision(discardWeb)
	decide(workers, afterConflict, last)
	afterRestart := target.DeepCopy()
	decide(workers, afterRestart, &v1alpha1.DecisionAnswer{})
	for _, got := range []*v1alpha1.GitTarget{target, afterConflict, afterRestart} {
		if diff := cmp.Diff(&v1alpha1.DecisionAnswer{Token: "one", Changes: 2}, got.Status.LastDecision); diff != "" {
			t.Error(diff)
		}
	}

	target.Annotations[v1alpha1.DecisionAnnotation] = `{"token":"two","action":"approve","names":["1a2b"]}`
	decide(workers, target, last)
	target.Annotations = nil
	if decide(workers, target, last); target.Status.LastDecision.Token != "two" {
		t.Errorf("once the annotation has gone, the answer is %+v", target.Status.LastDecision)
	}
	if diff := cmp.Diff([]model.Decide{{Discard: true, Names: []string{"deployment/web"}}, {Names: []string{"1a2b"}}}, workers.asked); diff != "" {
		t.Error(diff)
	}
}

func TestAMalformedDecisionIsAnsweredWithItsRemedy(t *testing.T) {
	workers, last := &recordingDecider{answer: &model.Decided{}}, &v1alpha1.DecisionAnswer{}
	for annotation, want := range map[string]string{
		`approve`: "not a JSON object",
		`{"token":"a","action":"approve","names":"1a2b"}`:   "not a JSON object",
		`{"action":"approve","names":["1a2b"]}`:             "needs a token",
		`{"token":"` + strings.Repeat("x", 200) + `"}`:      "needs a token",
		`{"token":"b","action":"Discard","names":["1a2b"]}`: "approve or discard",
		`{"token":"c","action":"discard"}`:                  "names",
	} {
		target := targetWithDecision(annotation)
		decide(workers, target, last)
		got := target.Status.LastDecision
		if got == nil || got.Token == "" || len(got.Token) > 128 || len(got.Refusals) != 1 ||
			!strings.Contains(got.Refusals[0], want) || !strings.Contains(got.Refusals[0], "backflow approve") {
			t.Errorf("%s is answered with %+v, want %q", annotation, got, want)
		}
		if decide(workers, target, &v1alpha1.DecisionAnswer{}); target.Status.LastDecision != got {
			t.Errorf("%s is answered twice", annotation)
		}
	}
	if len(workers.asked) > 0 {
		t.Errorf("carried out %+v", workers.asked)
	}
}

func TestTheRefusalsOfADecisionAreBounded(t *testing.T) {
	target := targetWithDecision(discardWeb)
	decide(&recordingDecider{answer: &model.Decided{Refusals: slices.Repeat([]string{strings.Repeat("a\n", 5000)}, 100)}}, target, &v1alpha1.DecisionAnswer{})
	if got := target.Status.LastDecision.Refusals; len(got) != maxListed || len(got[0]) > maxEventBytes || strings.Contains(got[0], "\n") {
		t.Errorf("%d refusals, beginning with %q", len(got), got[0])
	}
}

func TestATargetThatHasStoppedTurnsADecisionDown(t *testing.T) {
	target := targetWithDecision(discardWeb)
	if notMirroring(target, because(progressing, v1alpha1.ReasonProgressing, "Starting")); target.Status.LastDecision != nil {
		t.Errorf("a target that is on its way answered %+v", target.Status.LastDecision)
	}
	notMirroring(target, because(stalled, v1alpha1.ReasonGitBranchNotFound, "No branch"))
	if got := target.Status.LastDecision; got == nil || got.Token != "one" || !strings.Contains(strings.Join(got.Refusals, ""), "No branch") {
		t.Fatalf("the answer is %+v", got)
	}
	workers := &recordingDecider{answer: &model.Decided{}}
	if decide(workers, target, &v1alpha1.DecisionAnswer{}); len(workers.asked) > 0 {
		t.Error("it was carried out once the target was back")
	}
}
