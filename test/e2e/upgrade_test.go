//go:build e2e

package e2e_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/sops/sopstest"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

// TestUpgradeFromTheLastRelease has two targets. The Git host of one is up, so the old leader
// pushes at its stop. That of the other is down, and its edits are only behind the old cursor.
func TestUpgradeFromTheLastRelease(t *testing.T) {
	t.Parallel()
	last := installedTool(t, "last-release")
	r := newHelmRelease(t, "backflow")
	r.kubectl("create", "namespace", "shop") // as the manual's commands name it
	up, down := r.Stage.Scenario(t).In("shop"), r.Scenario

	service := r.NewService()
	r.helm("extraArgs: [--webhook-url="+service.URL+"]", "install", "backflow", filepath.Join(last, "charts", "backflow"), "--create-namespace", "--values=-")
	runFlux(r.Scenario)
	r.binary = filepath.Join(last, "backflow")
	old := r.runPod("backflow")
	service.Route(r.replicas()...)

	deployWithFlux(up, "gap", "deleted")
	deployWithFlux(down, "pushed", "early", "late", "gap", "deleted-early", "deleted-late")
	down.CreateTarget("shop", "{prune: {}, applier: {kind: Kustomization, name: shop}}")
	mirrorWithSecrets(r, up)
	down.WaitReady(scenario.Target)
	down.WaitReviewed("ConfigMap/pushed", old)
	waitApplied(down)
	up.Patch(scenario.Branch, "spec: {commit: {window: 1h, maxWait: 1h}}")
	up.WaitReady(scenario.Branch)
	upSince, downSince := up.Head(), down.Head()

	t.Log("One host takes a push, and goes down before it answers. Only the commit's trailer says that the edit is in Git.")
	failAfterNextPush(down)
	down.AsUser("alice").SetValue("pushed", "two")
	down.WaitValue("pushed", "two")
	down.Commit(map[string]string{down.Path("configmaps", "pushed"): upgradeDocument("pushed", "theirs")})
	// Only the old pod learns who makes these.
	down.AsUser("bob").As("kubectl-edit").SetValue("early", "two")
	down.AsUser("bob").Delete("ConfigMap/deleted-early")

	t.Log("The CRDs and roles change while the old pod leads, and a new one stands by")
	r.helm("", "upgrade", "backflow", chartDir, "--reset-then-reuse-values")
	r.binary = ""
	standby := r.runPod("backflow")
	pods := r.replicas()
	up.AsUser("alice").Patch("Deployment/web", "spec: {replicas: 3}")
	up.WaitFile("apps/shop/web.yaml", "replicas: 3") // the window closes since Flux has undone the edit
	waitApplied(up)
	// The old pod reviews these, and tells the new one who made them.
	down.AsUser("carol").SetValue("late", "two")
	down.AsUser("dave").Delete("ConfigMap/deleted-late")
	down.AsUser("erin").ConfigMap("created", "two")
	up.AsUser("bob").ConfigMap("in-window", "two")
	waitControlled(down, "ConfigMap/late", "{.data.value}", "one") // Flux has undone it
	down.WaitExists("ConfigMap/deleted-late")
	r.Eventually(func() error {
		if r.Total("backflow_retained_bytes", map[string]string{"namespace": up.Namespace}, old) == 0 {
			return errors.New("no edit is in the commit window")
		}
		return nil
	})

	t.Log("The old pod stops, and nobody leads")
	// The standby is paused until the test has the Lease, or it would take that at once.
	const election = "coordination.k8s.io/v1 Lease/backflow-leader"
	r.Must(standby.Signal(syscall.SIGSTOP))
	r.Must(old.Stop())
	r.In(r.home).Patch(election, "spec: {holderIdentity: nobody, leaseDurationSeconds: 3600}")
	r.Must(standby.Signal(syscall.SIGCONT))
	up.WaitValue("in-window", "two")
	if n := r.cursors(); n != 2 {
		t.Fatalf("the old pod has left %d cursors", n)
	}
	service.Route(pods...)
	up.WaitReviewed("ConfigMap/gap", standby)
	up.Patch(scenario.Branch, "spec: {commit: {window: 0s}}")
	up.AsUser("carol").SetValue("gap", "two")
	up.AsUser("dave").Delete("ConfigMap/deleted")
	up.AsUser("erin").Patch("Secret/edited", "stringData: {password: second-marker}")
	down.AsUser("frank").SetValue("gap", "two")
	waitControlled(up, "Secret/edited", "{.data.password}", base64.StdEncoding.EncodeToString([]byte("first-marker")))

	t.Log("The new pod leads, and then the host comes back")
	r.In(r.home).Patch(election, `spec: {holderIdentity: ""}`)
	up.WaitValue("gap", "two")
	down.Repo.Intercept(nil)
	down.Reconcile(scenario.Branch)
	lastExamplesAreAccepted(r.Stage.Scenario(t), last) // while the deletions settle

	waitAgreed(up, values{"gap": "two", "in-window": "two"})
	waitAgreed(down, values{"pushed": "theirs", "early": "two", "late": "two", "created": "two", "gap": "two"})
	waitControlled(up, "Deployment/web", "{.spec.replicas}", "3")
	waitControlled(up, "Secret/edited", "{.data.password}", base64.StdEncoding.EncodeToString([]byte("second-marker")))
	r.Eventually(func() error {
		if n := r.cursors(); n > 0 {
			return fmt.Errorf("%d cursors are left", n)
		}
		return nil
	})

	lastCommandsWork(up, last)

	expectHistory(up, upSince,
		"Scale deployment web from 1 to 3", // the old leader soon doubts its authors beside a new pod
		"Create configmap in-window, by bob",
		"Set value of configmap gap to two, by carol",
		"Delete configmap deleted, by dave",
		"Update password of secret edited, by erin")
	expectHistory(down, downSince,
		"Set value of configmap pushed to two, by alice",
		"Edit by hand",
		"Set value of configmap early to two, by Backflow",
		"Delete configmap deleted-early, by Backflow",
		"Set value of configmap late to two, by carol",
		"Delete configmap deleted-late, by dave",
		"Create configmap created, by erin",
		"Set value of configmap gap to two, by frank")
	// No commit above is of the unchanged Secret, so its document is still the old pod's.
	if was, is := hashKeyOf(up, "unchanged"), hashKeyOf(up, "edited"); was == "" || was != is {
		t.Errorf("the hashes were made with the key %q, and are now made with %q", was, is)
	}
	if dropped := r.Total("git_writes_dropped_total", nil, standby); dropped > 0 {
		t.Errorf("%v edits were dropped", dropped)
	}
}

func upgradeDocument(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  value: %s\n", name, value)
}

// deployWithFlux commits ConfigMaps with the value "one", and has a Flux that soon corrects drift apply them.
func deployWithFlux(s *scenario.Scenario, names ...string) {
	const interval = 2 * time.Second
	files := map[string]string{}
	for _, name := range names {
		files[s.Path("configmaps", name)] = upgradeDocument(name, "one")
	}
	files["apps/shop/web.yaml"], _, _ = strings.Cut(workload("web", s.Namespace), "---\n")
	s.Commit(files)
	s.Must(s.Client.Create(s.T.Context(), gitops.GitRepository{
		Namespace: s.Namespace, Name: "shop", Remote: gitops.Remote{URL: s.Repo.URL, Branch: "main"}, Interval: interval,
	}.Object()))
	s.Must(s.Client.Create(s.T.Context(), gitops.Kustomization{
		Namespace: s.Namespace, Name: "shop", Path: "apps/shop", TargetNamespace: s.Namespace, Interval: interval, Prune: true,
	}.Object()))
	waitFluxReady(s)
	s.CreateBranch("main", "")
}

func waitFluxReady(s *scenario.Scenario) {
	s.T.Helper()
	waitControlled(s, shopKustomization, `{.status.conditions[?(@.type=="Ready")].status} {.status.lastAppliedRevision}`, "True main@sha1:"+s.Head())
}

const shopKustomization = "kustomize.toolkit.fluxcd.io/v1 Kustomization/shop"

// mirrorWithSecrets has the running operator encrypt two Secrets, and Flux adopt them.
func mirrorWithSecrets(r *helmRelease, s *scenario.Scenario) {
	key := sopstest.NewKey(s.T)
	s.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: secrets}, rules: [{apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}]}`)
	s.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: secrets},
  roleRef: {kind: Role, name: secrets}, subjects: [{kind: ServiceAccount, name: backflow, namespace: %s}]}`, r.home)
	r.waitAccess(true, "watch secrets "+s.Namespace)
	s.ProvideSecrets()
	s.Create("{apiVersion: v1, kind: Secret, metadata: {name: age, annotations: {backflow.dev/ignore: 'true'}}, stringData: {shop.agekey: %s}}", key)
	s.Patch(shopKustomization, "spec: {decryption: {provider: sops, secretRef: {name: age}}}")
	for _, name := range []string{"edited", "unchanged"} {
		s.As("kubectl-create").Create("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {username: robot, password: first-marker}}", name)
	}
	s.CreateTarget("shop", `{prune: {}, applier: {kind: Kustomization, name: shop}, kubeProviderRef: {name: %s},
  collections: [{resources: [configmaps, deployments, secrets]}], encryption: {age: {recipients: [%s]}}}`, s.Namespace, key.Public())
	s.WaitFile(s.Path("secrets", "unchanged"), "backflow_hashes")
	waitApplied(s)
}

// hashKeyOf returns the fingerprint of the key with which a Secret's document was hashed.
func hashKeyOf(s *scenario.Scenario, name string) string {
	var document struct {
		Sops struct {
			Hashes struct {
				Key string `json:"key"`
			} `json:"backflow_hashes"`
		} `json:"sops"`
	}
	s.Must(yaml.Unmarshal([]byte(s.WaitFile(s.Path("secrets", name))), &document))
	return document.Sops.Hashes.Key
}

// failAfterNextPush has the Git host carry out a push, and answer 503 to that and to all that follows.
func failAfterNextPush(s *scenario.Scenario) {
	var failing atomic.Bool
	s.Repo.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if strings.HasSuffix(req.URL.Path, "/git-receive-pack") && !failing.Swap(true) {
			next.ServeHTTP(httptest.NewRecorder(), req)
		}
		if failing.Load() {
			http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, req)
	})
}

// replicas returns the addresses of the running pods' webhooks.
func (r *helmRelease) replicas() []string {
	var secret corev1.Secret
	r.Must(r.Client.Get(r.T.Context(), client.ObjectKey{Namespace: r.home, Name: "backflow-webhook"}, &secret))
	return strings.Fields(string(secret.Data["replicas"]))
}

func (r *helmRelease) cursors() int {
	var leases coordinationv1.LeaseList
	r.Must(r.Client.List(r.T.Context(), &leases, client.InNamespace(r.home), client.HasLabels{"backflow.dev/cursor"}))
	return len(leases.Items)
}

// waitApplied waits until the target is ready, has nothing pending or dropped, and knows that the last commit is applied.
func waitApplied(s *scenario.Scenario) {
	s.T.Helper()
	s.WaitStatus(scenario.Target, func(status v1alpha1.GitTargetStatus) bool {
		return status.LastAppliedCommit == s.Head() && status.PendingChanges+status.HeldEdits == 0 && len(status.Dropped) == 0 &&
			meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionApplied)
	})
}

// waitAgreed waits until Flux has applied the last commit, and these are all the ConfigMaps.
func waitAgreed(s *scenario.Scenario, want values) {
	s.T.Helper()
	s.Eventually(func() error {
		var list corev1.ConfigMapList
		s.Must(s.Client.List(s.T.Context(), &list, client.InNamespace(s.Namespace)))
		live := values{}
		for _, c := range list.Items {
			live[c.Name] = c.Data["value"]
		}
		if !maps.Equal(live, want) {
			return fmt.Errorf("live are %v, want %v. The target has the status %v", live, want, s.Get(scenario.Target).Object["status"])
		}
		return nil
	})
	s.Reconcile(scenario.Target)
	waitApplied(s)
	waitFluxReady(s)
}

// expectHistory wants exactly some commits, in any order, each given by the start of "subject, by author".
func expectHistory(s *scenario.Scenario, since string, want ...string) {
	s.T.Helper()
	got := strings.Split(strings.ReplaceAll(s.RunGit("log", "--format=%s, by %an", since+"..main"), " "+s.Namespace+"/", " "), "\n")
	if slices.Sort(got); !slices.EqualFunc(got, slices.Sorted(slices.Values(want)), strings.HasPrefix) {
		s.T.Errorf("the commits are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
