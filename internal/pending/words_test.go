package pending_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/pending"
)

var (
	shop = types.NamespacedName{Namespace: "sales", Name: "shop"}
	web  = object.ID{Group: "apps", Kind: "Deployment", Namespace: "sales", Name: "web"}
)

func TestEachReasonHasItsOwnCauseAndTheCommandsThatApply(t *testing.T) {
	seen := map[string]bool{pending.Message(shop, model.Change{ID: "1a2b"}): true}
	for _, reason := range model.Reasons() {
		message := pending.Message(shop, model.Change{ID: "1a2b", Reason: reason, URL: "https://git.example.org/pulls/7"})
		if seen[message] {
			t.Errorf("%s has no words of its own: %s", reason, message)
		}
		seen[message] = true
		for command, want := range map[string]bool{
			"`backflow approve -n sales 1a2b shop`": reason.Waits() && !reason.IsRefusal(),
			"`backflow discard -n sales 1a2b shop`": reason.Waits(),
			"`backflow status -n sales shop`":       !reason.Waits() && reason != model.ReasonInReview,
			"https://git.example.org/pulls/7":       reason == model.ReasonInReview,
		} {
			if strings.Contains(message, command) != want {
				t.Errorf("%s: has %s = %t: %s", reason, command, !want, message)
			}
		}
	}
}

func TestARefusalNamesItsObjectOnceAndItsFile(t *testing.T) {
	got := pending.Describe(shop, model.Change{
		ID: "1a2b", Object: web, Op: model.Update, Reason: model.ReasonRefused,
		Problem: model.Problem{Object: web, File: "web.yaml", Line: 4, Reason: "it is defined twice"},
	})
	if want := "deployment sales/web (Refused): The folder cannot take the edit: web.yaml:4: it is defined twice. "; !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want it to begin with %q", got, want)
	}
}

func TestOtherPeoplesWordsStayTextAndLeaveRoomForTheRemedy(t *testing.T) {
	for _, reason := range []model.Reason{model.ReasonRejected, model.ReasonRefused} {
		got := pending.Describe(shop, model.Change{
			ID: "1a2b", Object: web, Reason: reason, Problem: model.Problem{Reason: "remote:\x1b[2J\r\nno\u202e\xff" + strings.Repeat("é", 5000)},
		})
		if len(got) > 1024 || !utf8.ValidString(got) || !strings.Contains(got, "remote: [2J no ") || !strings.HasSuffix(got, "1a2b shop`") {
			t.Errorf("%s: %q", reason, got)
		}
	}
}

func TestWhatIsStillLiveIsToldAsItIs(t *testing.T) {
	argo := object.Applier{Tool: argotool.Tool, Name: "shop"}
	for _, c := range []struct {
		change         model.Change
		drift, remains string
	}{
		{model.Change{Op: model.Update}, "differs from Git", "until Application shop sets it back"},
		{model.Change{Op: model.Update, Added: []string{"data.debug"}}, "kubectl edit: data.debug", "kubectl edit: data.debug"},
		{model.Change{Op: model.Update, Undone: true}, "has been undone", "no longer live"},
		{model.Change{Op: model.Create}, "differs from Git", "delete it"},
	} {
		c.change.Reason = model.ReasonDrift
		if drift, remains := pending.Message(shop, c.change), pending.Remains(c.change, argo); !strings.Contains(drift, c.drift) || !strings.Contains(remains, c.remains) {
			t.Errorf("%+v is told as %q, and once discarded as %q", c.change, drift, remains)
		}
	}
}

func TestAWaitingEditThatWasUndoneSaysSo(t *testing.T) {
	for _, reason := range []model.Reason{model.ReasonPossibleSecret, model.ReasonRejected} {
		for _, undone := range []bool{false, true} {
			if got := pending.Message(shop, model.Change{Op: model.Update, Reason: reason, Undone: undone}); strings.Contains(got, "no longer live") != undone {
				t.Errorf("with undone = %t: %q", undone, got)
			}
		}
	}
}
