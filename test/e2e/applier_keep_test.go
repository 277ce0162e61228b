//go:build e2e

package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

// withTheWebhooks replaces the operator by two replicas. Reviews go to the one that does not lead.
func withTheWebhooks(t *testing.T, r *rig) {
	s := r.shop(t)
	s.Operator.Kill()
	service := s.NewService()
	args := []string{"--log-level=debug", "--leader-elect", "--webhook-url", service.URL}
	leader, leaderAddress := s.RunWebhook(args...)
	s.Eventually(func() error {
		if s.Total("leader_election_master_status", nil, leader) == 0 {
			return errors.New("it does not lead")
		}
		return nil
	})
	standby, address := s.RunWebhook(args...)
	s.Operator = leader
	service.Route(address)

	stories := map[string]func(*testing.T){
		"EditsAreNeverUndone": func(t *testing.T) { editsAreNeverUndone(newFleet(r.shop(t), standby, 100)) },
		"GitHasTheLastWord":   func(t *testing.T) { gitHasTheLastWord(newFleet(r.shop(t), standby, 4)) },
	}
	if r.product != (argoCD{gitops.ArgoV2}) {
		stories["EditsOfChartsBecomeValues"] = func(t *testing.T) { editsOfChartsBecomeValues(emptyFleet(r.shop(t)), standby) }
		stories["NamedEditsAtRandomMomentsAllStay"] = func(t *testing.T) { editsAtRandomMomentsAllStay(r.shop(t)) }
	}
	if r.product == (fluxCD{}) {
		stories["AnImpersonatedAccountIsTheAppliers"] = func(t *testing.T) { anImpersonatedAccountIsTheAppliers(newFleet(r.shop(t), standby, 1)) }
		stories["AnAuthorHearsOfAMismatch"] = func(t *testing.T) { anAuthorHearsOfAMismatch(newFleet(r.shop(t), standby, 1)) }
	}
	together(t, stories)
	t.Run("RepairsTakeOverFromADeadWebhook", func(t *testing.T) {
		repairsTakeOverFromADeadWebhook(newFleet(r.shop(t), standby, len(fleetEdits())), standby, func() { service.Route(leaderAddress) })
	})
}

// fleet is some Deployments that an applier keeps, with a record of every state that each has had.
type fleet struct {
	*shop
	alice *scenario.Scenario
	names []string
	// These are what the applier writes as.
	account, manager string

	mu sync.Mutex
	// history has each Deployment's specs and labels, oldest first, without repeats.
	history map[string][]string
}

func deployment(name string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[1]s
spec:
  replicas: 2
  selector:
    matchLabels: {app: %[1]s}
  template:
    metadata:
      labels: {app: %[1]s}
    spec:
      terminationGracePeriodSeconds: 10
      containers:
      - name: web
        image: web:1
        args: [--verbose, --port=80]
        env:
        - {name: FIRST, value: one}
        - {name: SECOND, value: two}
        - {name: THIRD, value: three}
`, name)
}

// fleetEdits are strategic patches that change, add and remove fields.
func fleetEdits() []string {
	container := func(fields string) string {
		return "spec: {template: {spec: {containers: [{name: web, " + fields + "}]}}}"
	}
	return []string{
		container("image: web:2"),
		container("env: [{name: ADDED, value: new}]"),
		container("env: [{name: SECOND, $patch: delete}]"),
		container("args: [--port=80], resources: {limits: {memory: 1Gi}}"),
		container("args: null"),
		"spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: '2026-01-01T00:00:00Z'}}}}",
		"spec: {template: {spec: {containers: [{name: proxy, image: 'proxy:1', ports: [{containerPort: 81}]}]}}}",
		"{metadata: {labels: {tier: gold}}, spec: {replicas: 5}}",
		// Once this one is overwritten, a server-side apply needs the webhook to make it again.
		"spec: {strategy: {type: Recreate, rollingUpdate: null}}",
	}
}

func emptyFleet(s *shop) *fleet {
	f := &fleet{shop: s, alice: s.AsUser("alice").As("kubectl-edit"), history: map[string][]string{}}
	if f.account, f.manager = gitops.ArgoControllerUser, "argocd-controller"; s.rig.product == (fluxCD{}) {
		f.account, f.manager = gitops.KustomizeControllerUser, "kustomize-controller"
	}
	return f
}

// addDeployments returns their files.
func (f *fleet) addDeployments(size int) map[string]string {
	files := map[string]string{}
	for i := range size {
		f.names = append(f.names, fmt.Sprint("web-", i))
		files[f.file(i)] = deployment(f.names[i])
	}
	return files
}

func newFleet(s *shop, reviewer *cluster.Operator, size int) *fleet {
	f := emptyFleet(s)
	s.Commit(f.addDeployments(size))
	f.watch()
	s.install(s.applier, s.with("Kustomization", "spec.interval", "5s"))
	f.waitStates(func(states []string) bool { return len(states) == 1 }, f.names...)
	s.mirror(values{}, "collections: [{resources: [deployments]}],")
	s.WaitReviewed("Deployment/web-0", reviewer)
	s.lag.Store(int64(300 * time.Millisecond))
	return f
}

func (f *fleet) file(i int) string { return "apps/shop/" + f.names[i] + ".yaml" }

func (f *fleet) watch() {
	ctx, cancel := context.WithCancel(f.T.Context())
	f.T.Cleanup(cancel)
	w, err := kubernetes.NewForConfigOrDie(f.Cluster.Config).AppsV1().Deployments(f.Namespace).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	f.Must(err)
	go func() {
		for event := range w.ResultChan() {
			if d, isObject := event.Object.(*appsv1.Deployment); isObject {
				spec, _ := yaml.Marshal(d.Spec)
				f.mu.Lock()
				f.history[d.Name] = slices.Compact(append(f.history[d.Name], fmt.Sprintf("uid: %s\ntier: %s\n%s", d.UID, d.Labels["tier"], spec)))
				f.mu.Unlock()
			}
		}
	}()
}

func (f *fleet) states(name string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.history[name])
}

func (f *fleet) waitStates(test func([]string) bool, names ...string) {
	f.T.Helper()
	f.Eventually(func() error {
		for _, name := range names {
			if states := f.states(name); len(states) == 0 || !test(states) {
				return fmt.Errorf("%s has been\n%s", name, steps(states))
			}
		}
		return nil
	})
}

func steps(states []string) (text string) {
	for i := 1; i < len(states); i++ {
		text += cmp.Diff(states[i-1], states[i])
	}
	return text
}

// waitHas waits until a Deployment has some words, in so many states altogether.
func (f *fleet) waitHas(i, count int, words ...string) {
	f.T.Helper()
	f.waitStates(func(states []string) bool {
		return len(states) == count && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(states[count-1], word) })
	}, f.names[i])
}

func (f *fleet) edit(i int, patch string) {
	f.T.Helper()
	f.alice.StrategicPatch("Deployment/"+f.names[i], "%s", patch)
}

// rewrite commits a change to a Deployment's file, as somebody else would, and has the applier fetch it.
func (f *fleet) rewrite(i int, old, text string) {
	f.T.Helper()
	f.Commit(map[string]string{f.file(i): strings.Replace(f.Files()[f.file(i)], old, text, 1)})
	f.fetch()
}

// waitPushed waits until some files have changed since a commit, and the branch is applied.
func (f *fleet) waitPushed(since string, files int) {
	f.T.Helper()
	f.Eventually(func() error {
		if n := len(strings.Fields(f.RunGit("diff", "--name-only", since, "main"))); n != files {
			return fmt.Errorf("%d of %d files have changed", n, files)
		}
		return f.checkApplied()
	})
}

func (f *fleet) expectNoSync() {
	f.T.Helper()
	for _, purpose := range []string{"repair", "catch_up"} {
		if n := f.Metric("backflow_applies_total", "purpose", purpose); n > 0 {
			f.T.Errorf("Backflow has asked for %v applies, to %s", n, purpose)
		}
	}
}

func editsAreNeverUndone(f *fleet) {
	seeded, edits := f.Head(), fleetEdits()
	tool := f.AsUser(f.account).As(f.manager)
	f.pushes.shut()
	for i := range f.names {
		if i == len(f.names)/2 {
			// The first half has to outlast a whole run. The second meets the pushes, and the runs of their commits.
			f.rig.product.rerun(f.shop, f.applier)
			f.expectMetric("backflow_kept_edits_total", float64(i/2))
			f.pushes.open()
		}
		if f.edit(i, edits[i%len(edits)]); i%len(edits) == 0 {
			tool.StrategicPatch("Deployment/"+f.names[i], "%s", strings.Replace(edits[0], "web:2", "web:1", 1)) // sooner than any real run
		}
		time.Sleep(time.Duration(i/(len(f.names)/2)) * 100 * time.Millisecond)
	}
	f.waitPushed(seeded, len(f.names))
	f.rig.product.rerun(f.shop, f.applier)
	for _, name := range f.names {
		if states := f.states(name); len(states) != 2 {
			f.T.Errorf("%s has had %d states, want 2:\n%s", name, len(states), steps(states))
		}
	}
	f.expectNoSync()
	f.expectMetric("backflow_edit_to_applied_seconds_count", float64(len(f.names)))
	f.WaitEvent("Committed", f.Head())
}

func anImpersonatedAccountIsTheAppliers(f *fleet) {
	f.Create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}")
	f.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: deployer},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: deployer, namespace: %s}]}`, f.Namespace)
	f.In(f.applier.namespace).Patch(f.applierRef(f.applier), "spec: {serviceAccountName: deployer}")
	f.rig.product.rerun(f.shop, f.applier)
	f.Eventually(f.checkApplied)

	seeded := f.Head()
	f.pushes.shut()
	f.edit(0, fleetEdits()[0])
	f.rig.product.rerun(f.shop, f.applier)
	f.expectMetric("backflow_kept_edits_total", 1)
	f.pushes.open()
	f.waitPushed(seeded, 1)
	f.waitHas(0, 2, "web:2")
	f.expectNoSync()
}

func anAuthorHearsOfAMismatch(f *fleet) {
	f.In(f.applier.namespace).Patch(f.applierRef(f.applier), "spec: {path: apps/other}")
	var warnings strings.Builder
	config := f.ConfigOf("alice")
	config.WarningHandler = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{})
	alice, replicas := f.With(config), 2
	f.Eventually(func() error {
		replicas++
		if alice.Patch("Deployment/web-0", "spec: {replicas: %d}", replicas); !strings.Contains(warnings.String(), "follows another branch or folder") {
			return fmt.Errorf("the warnings are %q", &warnings)
		}
		return nil
	})
}

func gitHasTheLastWord(f *fleet) {
	image, addition := fleetEdits()[0], fleetEdits()[1]
	f.pushes.shut()
	f.edit(0, image)
	f.edit(0, addition)
	f.edit(1, image)
	f.waitHeld(&f.pushes)

	f.T.Log("Nobody else's write is amended, whatever its field manager")
	written := f.Ref("Deployment/" + f.names[0])
	f.Must(f.AsUser("bob").As(f.manager).Client.Patch(f.T.Context(), written, client.RawPatch(types.JSONPatchType,
		[]byte(`[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "web:1"}]`)), client.DryRunAll))
	if spec := fmt.Sprint(written.Object["spec"]); !strings.Contains(spec, "web:1") {
		f.T.Errorf("bob's write has become %s", spec)
	}

	f.T.Log("A commit to another field, and one of a third value, are applied while the edits are still on their way")
	// Both must be applied before the held push times out, or its next try finds the edit still live, and lets it win.
	f.rewrite(1, "web:1", "web:3")
	f.rewrite(0, "replicas: 2", "replicas: 3")
	f.waitHas(0, 4, "replicas: 3", "web:2", "ADDED")
	f.waitHas(1, 3, "web:3")
	f.pushes.open()
	f.WaitFile(f.file(0), "replicas: 3", "web:2", "ADDED")
	f.WaitPending("Conflict deployment/web-1")
	f.Eventually(f.checkApplied)
	f.rig.product.rerun(f.shop, f.applier)

	f.T.Log("What was kept is the applier's to remove")
	f.rewrite(0, "ADDED", "OTHER")
	f.waitStates(func(states []string) bool { return len(states) == 5 && !strings.Contains(states[4], "ADDED") }, f.names[0])
	f.Eventually(f.checkApplied)

	f.T.Log("A revert is applied, although the applier never had the edit's commit")
	f.pulls.shut()
	f.edit(2, image)
	f.WaitFile(f.file(2), "web:2")
	f.rewrite(2, "web:2", "web:1")
	f.pulls.open()
	f.waitHas(2, 3, "web:1")
	good := f.Head()
	f.Eventually(f.checkApplied)
	f.expectNoSync()

	f.T.Log("So is a rollback, even over an edit that is not pushed")
	if f.rig.product != (fluxCD{}) {
		f.patchApplier("spec: {syncPolicy: null}")
	}
	f.rewrite(2, "replicas: 2", "replicas: 4")
	f.rig.product.release(f.shop, f.Head())
	f.waitHas(2, 4, "replicas: 4")
	f.pushes.shut()
	f.edit(3, image)
	f.waitHeld(&f.pushes)
	f.rig.product.rollBack(f.shop, good)
	f.waitHas(3, 3, "web:1")
	f.waitHas(2, 5, "web:1", "replicas: 2")
	f.WaitCondition(scenario.Target, v1alpha1.ConditionApplied, metav1.ConditionFalse)
}

func repairsTakeOverFromADeadWebhook(f *fleet, reviewer *cluster.Operator, reroute func()) {
	seeded := f.Head()
	f.pushes.shut()
	for i := range f.names {
		f.edit(i, fleetEdits()[i])
	}
	f.rig.product.rerun(f.shop, f.applier)
	f.waitStates(func(states []string) bool { return len(states) == 2 }, f.names...)
	reviewer.Kill()
	f.rig.product.rerun(f.shop, f.applier)
	f.waitHas(0, 3, "web:1")
	f.pushes.open()
	if f.rig.product == (fluxCD{}) {
		f.T.Log("The API server refuses Flux's apply of the new strategy until a webhook is back")
		f.waitApplied(metav1.ConditionFalse, "rollingUpdate")
		reroute()
	}
	f.waitPushed(seeded, len(f.names))
	f.waitStates(func(states []string) bool { return states[len(states)-1] == states[1] }, f.names...)
}
