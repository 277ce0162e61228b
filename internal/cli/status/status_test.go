package status

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/api/v1alpha1"
)

func target(t *testing.T, metadata, status string) Item {
	t.Helper()
	var o v1alpha1.GitTarget
	text := "{metadata: {name: shop, namespace: sales, " + metadata + "}, spec: {gitBranchRef: {name: main}}, status: {" + status + "}}"
	if err := yaml.UnmarshalStrict([]byte(text), &o); err != nil {
		t.Fatal(err)
	}
	return assess(&o)
}

const isReady = `conditions: [{type: Ready, status: "True"}]`

func TestTheStateSumsUpTheStatus(t *testing.T) {
	for status, want := range map[string]State{
		``:                                      Pending,
		isReady:                                 Ready,
		isReady + `, observedGeneration: -1`:    Pending,
		isReady + `, dropped: [{edits: 1}]`:     Ready,
		isReady + `, refused: [{object: a}]`:    Degraded,
		isReady + `, pendingChanges: 1`:         Ready,
		isReady + `, waitingChanges: 1`:         Degraded,
		isReady + `, pendingPrune: {digest: d}`: Degraded,

		`conditions: [{type: Ready, status: Unknown}]`:                                    Progressing,
		`conditions: [{type: Ready, status: "False"}]`:                                    Failing,
		`conditions: [{type: Ready, status: "False", reason: Suspended}]`:                 Suspended,
		`conditions: [{type: Ready, status: "False"}, {type: Stalled, status: "True"}]`:   Stalled,
		`conditions: [{type: Ready, status: "True"}, {type: Applied, status: "False"}]`:   Degraded,
		`conditions: [{type: Ready, status: "True"}, {type: Applied, status: "Unknown"}]`: Ready,
	} {
		if got := target(t, "", status).State; got != want {
			t.Errorf("{%s} is %s, want %s", status, got, want)
		}
	}
}

func TestAReadyTargetKeepsNothingBack(t *testing.T) {
	const ready = `{type: Ready, status: "True", reason: Succeeded, message: "Mirroring into a. b; c"}`
	for status, want := range map[string]string{
		`conditions: [` + ready + `]`:                       "",
		`conditions: [` + ready + `], retainedDocuments: 2`: "Retained",

		`conditions: [{type: Ready, status: "True", reason: SucceededWithNote, message: a restart may miss deletions}]`:  "Note",
		`conditions: [` + ready + `, {type: Applied, status: "True", reason: SucceededWithNote, message: delete again}]`: "Note",
		`conditions: [` + ready + `, {type: Applied, status: Unknown, reason: ApplierHeld}]`:                             "ApplierHeld",
	} {
		item, reasons := target(t, "", status), ""
		for _, f := range item.Findings {
			reasons += f.Reason
		}
		if item.State != Ready || reasons != want {
			t.Errorf("{%s} is %s with %q, want Ready with %q", status, item.State, reasons, want)
		}
	}
}

func TestChangesThatWaitAreSaidOnceAndHideNoOtherRemark(t *testing.T) {
	for reason, want := range map[string]string{"Succeeded": "Waiting", "SucceededWithNote": "WaitingNote"} {
		item, reasons := target(t, "", `waitingChanges: 2, conditions: [{type: Ready, status: "True", reason: `+reason+`, message: "Mirroring into a; changes that wait: 2"}]`), ""
		for _, f := range item.Findings {
			reasons += f.Reason
		}
		if reasons != want {
			t.Errorf("with %q, the findings are %q, want %q", reason, reasons, want)
		}
	}
}

func TestADivergenceLeadsToTheApplierFirst(t *testing.T) {
	for _, test := range []struct{ applier, applied, want string }{
		{"null", "", "name the Kustomization in spec.applier"},
		{"{kind: Kustomization}", "ApplierNotAllowed", "Mend ApplierNotAllowed before you change Git"},
		{"{kind: Kustomization}", "ApplierFailing", "lands by itself"},
		{"{kind: Application}", "ApplierNotAllowed", "lands by itself"},
	} {
		var o v1alpha1.GitTarget
		if err := yaml.UnmarshalStrict([]byte(`{spec: {applier: `+test.applier+`}, status: {conditions: [
  {type: Ready, status: "False", reason: Diverged}, {type: Applied, status: "False", reason: "`+test.applied+`"}]}}`), &o); err != nil {
			t.Fatal(err)
		}
		if got := assess(&o).Findings[0].Remedy; !strings.Contains(got, test.want) {
			t.Errorf("%+v: the remedy is %q", test, got)
		}
	}
}

func TestTheTableSaysEachThingOnceAndAsPlainText(t *testing.T) {
	const failure = `status: "False", reason: PushFailed, message: "remote:\e[2J\nno"`
	item := target(t, "", `objects: 3, lastCommit: "0123456789", refused: [{object: configmap sales/a, file: a.yaml, line: 4, reason: mend it}],
  conditions: [{type: Ready, `+failure+`}, {type: StreamsRunning, `+failure+`}]`)
	var got strings.Builder
	if err := (Report{Items: []Item{item}}).WriteTable(&got, true); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(`NAMESPACE   NAME             STATE     REASON       OBJECTS   HELD   COMMIT
sales       gittarget/shop   Failing   PushFailed   3         0      0123456

gittarget/shop in sales
  PushFailed: remote: [2J no
    Mend the branch: backflow status -n sales gitbranch/main
  Refused: configmap sales/a: a.yaml:4: mend it
`, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyAnAnswerToThisRequestOrALaterOneCounts(t *testing.T) {
	for _, test := range []struct {
		annotation, alias, handled, conditions string
		want                                   bool
	}{
		{"ours", "old", "ours", isReady, true},
		{"later", "old", "later", isReady, true},
		{"ours", "later", "later", isReady, true},
		{"ours", "old", "old", isReady, false},
		{"ours", "old", "earlier", isReady, false},
		{"ours", "old", "ours", "conditions: [{type: Ready, status: Unknown}]", false},
	} {
		r := request{token: "ours", alias: "old"}
		r.see(target(t, "annotations: {"+v1alpha1.ReconcileAnnotation+": "+test.annotation+", "+v1alpha1.ReconcileAliasAnnotation+": "+test.alias+"}",
			"lastHandledReconcileAt: "+test.handled+", "+test.conditions))
		if r.answered != test.want {
			t.Errorf("%+v: got %t", test, r.answered)
		}
	}
}

func TestAFoundApplierNeedNotConsent(t *testing.T) {
	item := target(t, "", `applier: {kind: Kustomization, namespace: flux-system, name: apps}, conditions: [
  {type: Ready, status: "True", message: "Mirroring into a; no consent"}, {type: Applied, status: "False", reason: ApplierNotAllowed, message: no consent}]`)
	want := []Finding{{
		Reason: v1alpha1.ReasonApplierNotAllowed, Message: "no consent",
		Remedy: "To consent, add the annotation backflow.dev/allowed-namespaces: sales to the manifest of Kustomization flux-system/apps, or to its ApplicationSet's template. One that kubectl sets may not last.",
	}}
	if diff := cmp.Diff(want, item.Findings); diff != "" || item.State != Ready {
		t.Errorf("it is %s, with the findings (-want +got):\n%s", item.State, diff)
	}
}
