package main_test

import (
	"context"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/cli/status"
	"backflow.dev/backflow/test/scenario"
)

func TestPendingChanges(t *testing.T) {
	t.Parallel()
	if err := startStage(); err != nil { // which builds the binary
		t.Fatal(err)
	}
	stage := scenario.NewStage(t)
	for name, test := range map[string]func(*desk){
		"are listed":                         areListed,
		"are no success":                     areNoSuccess,
		"are approved as they are shown":     areApprovedAsShown,
		"are refused by name":                areRefusedByName,
		"are decided all at once":            areDecidedAllAtOnce,
		"are discarded before they are seen": areDiscardedUnseen,
		"need an operator":                   needAnOperator,
		"are decided by several people":      areDecidedBySeveralPeople,
		"keep a request that came between":   keepARequestThatCameBetween,
		"need only to be read and patched":   needOnlyPatch,
	} {
		t.Run(name, func(t *testing.T) { test(newDesk(t, stage)) })
	}
}

func TestDecisionsNameTheirMistakes(t *testing.T) {
	u := newUser(t)
	for line, complaint := range map[string]string{
		"approve":                  "give an ID",
		"approve --all a1 b2":      "--all takes no ID",
		"discard --all deploy/web": "--all takes no ID",
		"discard -A --all":         "one namespace",
		"discard a1 --timeout 0":   "give a time",
		"approve a1":               "install Backflow",
		"pending":                  "install Backflow",
		"pending gitbranch/main":   "not one GitTarget",
		"pending -o yaml":          "table or json",
	} {
		u.run(2, line).complains(complaint).prints("")
	}
}

func areListed(d *desk) {
	d.run(2, "pending").complains("there is no gittarget", d.Namespace)
	d.show("quiet")
	d.run(0, "pending").complains("No change is pending").prints("")
	d.run(0, "pending -o json").prints("{\n  \"items\": [],\n  \"unlisted\": 0\n}\n")

	d.show("shop", "a1 Conflict deployment shop/web apps", "b2 Unpushed configmap shop/x")
	d.editStatus("shop", func(s *v1alpha1.GitTargetStatus) {
		s.PendingChanges = 5
		s.Pending[0].Author, s.Pending[0].Fields, s.Pending[0].Message = "Al\tice", []string{"spec.a", "spec.b"}, "No\x1b[2J\nway"
	})
	d.run(0, "pending").prints(`TARGET   ID   OBJECT                REASON     AUTHOR   AGE   FIELDS
shop     a1   deployment shop/web   Conflict   Al ice   3d    spec.a, spec.b
shop     b2   configmap shop/x      Unpushed   -        3d    -

a1 deployment shop/web
  No [2J way

b2 configmap shop/x
  Why b2

Further changes that are not listed: 3. --all decides those that wait, too.
`)
	d.run(0, "pending quiet").prints("")
	d.run(2, "pending absent").complains("there is no gittarget/absent")
	var changes status.Changes
	if d.run(0, "pending -o json gittarget/shop").decode(&changes); len(changes.Items) != 2 || changes.Unlisted != 3 ||
		changes.Items[0].Namespace != d.Namespace || changes.Items[0].Target != "shop" || changes.Items[0].ID != "a1" {
		d.T.Errorf("the JSON has %+v", changes)
	}
	if got := d.run(0, "pending -A").stdout; !strings.HasPrefix(got, "NAMESPACE") || !strings.Contains(got, d.Namespace) {
		d.T.Errorf("for all namespaces:\n%s", got)
	}

	for words, want := range map[string]string{
		"pending s":       "shop\n:4\n",
		"approve --all q": "quiet\n:4\n",
		"discard a":       "a1\tdeployment shop/web: Conflict\n:4\n",
		"discard a1 a":    ":4\n",
	} {
		cmd := d.command(words)
		complete := exec.CommandContext(d.T.Context(), cmd.Path, append([]string{"__complete"}, cmd.Args[1:]...)...)
		complete.Env = cmd.Env
		if got, err := complete.Output(); err != nil || string(got) != want {
			d.T.Errorf("%q is completed with %q, %v; want %q", words, got, err, want)
		}
	}
}

func areNoSuccess(d *desk) {
	d.show("busy", "b2 Unpushed configmap shop/x")
	d.run(0, "status")
	d.show("shop", "a1 Conflict deployment shop/web apps")
	remedy := "backflow pending -n " + d.Namespace + " shop"
	for _, state := range []string{"Degraded", "Suspended"} {
		if got := d.run(1, "status").stdout; !strings.Contains(got, state) || !strings.Contains(got, remedy) {
			d.T.Errorf("the status of a target that is %s:\n%s", state, got)
		}
		d.editStatus("shop", func(s *v1alpha1.GitTargetStatus) {
			s.Conditions[0].Status, s.Conditions[0].Reason = metav1.ConditionFalse, v1alpha1.ReasonSuspended
		})
	}

	d.play(func(ctx context.Context) {
		var requests v1alpha1.CommitRequestList
		_ = d.Client.List(ctx, &requests, client.InNamespace(d.Namespace)) // the next step tries again
		for _, request := range requests.Items {
			request.Status = v1alpha1.CommitRequestStatus{Commit: "3f2a9c1", Conditions: []metav1.Condition{{
				Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonChangesWaiting, LastTransitionTime: metav1.Now(),
			}}}
			_ = d.Client.Status().Update(ctx, &request)
		}
	})
	d.run(1, "save -m why shop").complains("pushed commit 3f2a9c1", remedy).prints("")
}

func areApprovedAsShown(d *desk) {
	d.show("shop", "a1 Conflict deployment shop/web apps", "a2 Drift deployment shop/web apps", "a3 Refused deployment shop/web apps",
		"a4 Unpushed deployment shop/web apps", "c1 Drift configmap shop/x", "w1 Drift widget w example.com")
	d.show("other", "o1 Drift configmap shop/x")
	d.answer("shop", "a1", "a2", "c1", "w1")
	d.answer("other", "o1")

	d.run(0, "approve a1 c1 a1").prints("Approved 2 changes of gittarget/shop\n")
	d.wasAsked("shop approve a1 c1")
	if left := d.target("shop").Annotations; len(left) > 0 {
		d.T.Errorf("the command left %v", left)
	}
	for _, spelling := range []string{"deployment/web", "deploy/web", "deployments.apps/web", "Deployment.v1.apps/shop/web"} {
		d.run(0, "approve "+spelling).complains("Passed over 1 change of " + spelling).prints("Approved 2 changes of gittarget/shop\n")
		d.wasAsked("shop approve a1 a2")
	}
	d.run(0, "approve cm/x")
	d.wasAsked("other approve o1", "shop approve c1")
	d.run(0, "approve cm/x other").prints("Approved 1 change of gittarget/other\n")
	d.wasAsked("other approve o1")
	d.run(0, "approve widget.example.com/w") // a kind of another cluster
	d.wasAsked("shop approve w1")
}

func areRefusedByName(d *desk) {
	d.show("shop", "a1 Conflict deployment shop/web apps", "r1 Refused configmap shop/r", "u1 Unpushed configmap shop/u",
		"x1 Drift configmap shop/x", "x2 Drift configmap till/x", "s1 Drift service shop/web serving.knative.dev")
	d.answer("shop", "x2", "far")
	for line, complaint := range map[string]string{
		"approve a1 zz":           "zz: no pending change has this ID",
		"discard zz":              "zz: no pending change has this ID",
		"approve a1 r1":           "r1: what is Refused cannot be approved. Why r1",
		"approve cm/r":            "cm/r: what is Refused cannot be approved",
		"approve cm/u":            "cm/u: no change of it is shown as waiting",
		"approve deploy/till/web": "no change of it is shown",
		"approve services.v1/web": "no change of it is shown",
		"approve cm/x":            "cm/x: that kind and name are in another namespace",
		"discard cm/x":            "cm/x: that kind and name are in another namespace",
		"discard services.v1/web": "or API group",
	} {
		d.run(1, line).complains(complaint).prints("")
	}
	d.run(2, "discard cm/").complains("KIND/NAME")
	d.wasAsked()

	d.run(1, "approve a1").complains("gittarget/shop: a1: no such [2J change").prints("")
	d.run(0, "approve cm/till/x")
	d.editStatus("shop", func(s *v1alpha1.GitTargetStatus) { s.PendingChanges = 60 })
	d.run(0, "approve far")
	d.run(1, "approve zz").complains("zz: no such")
	d.wasAsked("shop approve a1", "shop approve far", "shop approve x2", "shop approve zz")
}

func areDecidedAllAtOnce(d *desk) {
	d.show("busy", "b1 Unpushed configmap shop/b")
	d.run(0, "approve --all").complains("No change waits").prints("")
	d.run(0, "discard --all").complains("Passed over 1 change of gittarget/busy", "by its ID or object").prints("")

	d.show("shop", "a1 Conflict deployment shop/web apps", "r1 Refused configmap shop/r")
	d.show("stuck", "r2 Refused configmap shop/r")
	d.answer("shop", "all-shop")
	d.answer("stuck", "all-stuck")
	d.run(0, "approve --all").complains("Passed over 1 change of gittarget/shop", "Passed over 1 change of gittarget/stuck").
		prints("Approved 1 change of gittarget/shop\n")
	d.wasAsked("shop approve all-shop")
	d.run(0, "discard --all stuck").prints("Discarded 1 change of gittarget/stuck\n")
	d.wasAsked("stuck discard all-stuck")

	d.editStatus("shop", func(s *v1alpha1.GitTargetStatus) { s.WaitingDigest = "outdated" })
	d.run(1, "approve --all shop").complains("outdated: no such").prints("")
}

func areDiscardedUnseen(d *desk) {
	d.show("one")
	d.show("two")
	d.answer("one", "configmap/x")
	d.answer("two", "deployment/shop/web")
	d.run(0, "discard cm/x deploy/shop/web").prints("Discarded 1 change of gittarget/one\nDiscarded 1 change of gittarget/two\n")
	d.wasAsked("one discard configmap/x", "one discard deployment/shop/web", "two discard configmap/x", "two discard deployment/shop/web")
	d.run(1, "discard cm/y").complains("gittarget/one: configmap/y", "gittarget/two: configmap/y").prints("")

	d.run(1, "discard cm/x cm/y one").complains("gittarget/one: configmap/y").prints("")

	d.show("absent")
	d.run(2, "discard cm/x --timeout 5s").complains("no answer from gittarget/absent").prints("Discarded 1 change of gittarget/one\n")
}

const othersRequest = `{"token":"bob","action":"discard","names":["b2"]}`

func (d *desk) wantRequest(want string) {
	d.T.Helper()
	if got := d.target("shop").Annotations[v1alpha1.DecisionAnnotation]; got != want {
		d.T.Errorf("the request is %q, want %q", got, want)
	}
}

func needAnOperator(d *desk) {
	d.show("shop", "a1 Conflict deployment shop/web apps")
	d.run(2, "approve a1 --timeout 3s").complains("no answer from gittarget/shop", "timed out after 3s", "withdrawn", "operator is running")
	d.wantRequest("")

	d.Patch(scenario.Target, "metadata: {annotations: {%s: %q}}", v1alpha1.DecisionAnnotation, othersRequest)
	d.run(2, "approve a1 --timeout 3s").complains("another request that has no answer", "annotate gittarget shop backflow.dev/decision-")
	d.wantRequest(othersRequest)

	d.answer("shop", "a1", "b2")
	d.run(0, "approve a1")
	d.wasAsked("shop approve a1", "shop discard b2")
}

func areDecidedBySeveralPeople(d *desk) {
	d.show("shop", "a1 Drift configmap shop/a", "b2 Drift configmap shop/b", "c3 Drift configmap shop/c")
	d.answer("shop", "a1", "b2", "c3")
	var people sync.WaitGroup
	for _, id := range []string{"a1", "b2", "c3"} {
		people.Go(func() {
			if out, err := d.command("approve " + id).CombinedOutput(); err != nil {
				d.T.Errorf("approving %s: %v\n%s", id, err, out)
			}
		})
	}
	people.Wait()
	d.wasAsked("shop approve a1", "shop approve b2", "shop approve c3")
}

func keepARequestThatCameBetween(d *desk) {
	d.show("shop", "a1 Conflict deployment shop/web apps")
	between := sync.OnceFunc(func() {
		d.Patch(scenario.Target, "metadata: {annotations: {%s: %q}}", v1alpha1.DecisionAnnotation, othersRequest)
	})
	d.throughProxy().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch {
			between()
		}
		next.ServeHTTP(w, r)
	})
	d.run(2, "approve a1 --timeout 3s").complains("another request")
	d.wantRequest(othersRequest)
}

func needOnlyPatch(d *desk) {
	d.show("shop", "a1 Conflict deployment shop/web apps")
	d.answer("shop", "a1")
	for user, verbs := range map[string]string{"reader": "get, list", "decider": "get, list, patch"} {
		d.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s},
  rules: [{apiGroups: [backflow.dev], resources: [gittargets], verbs: [%s]}]}`, user, verbs)
		d.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, user)
		d.Eventually(func() error { return d.command("pending --as " + user).Run() })
	}
	d.run(2, "approve deploy/web --as reader").complains("cannot patch")
	d.run(0, "approve deploy/web --as decider")
}
