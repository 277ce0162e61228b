package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

// BenchmarkSet has one GitTargetSet cover 500 Kustomizations of 20 ConfigMaps each, on one
// branch and in 25 namespaces. It compares an edit among them with one while only the first
// exists: in the same repository, which costs the Git server as much, and in one with no other folder.
// All of them apply each commit before the next edit. That takes real Flux some ten
// minutes on two cores, so the benchmark writes the objects and the status in its place.
func BenchmarkSet(b *testing.B) {
	for _, layout := range []string{"plain", "kustomize"} {
		b.Run(layout, func(b *testing.B) { measureSet(b, layout == "kustomize") })
	}
}

func measureSet(b *testing.B, kustomized bool) {
	e := estate{rig: rigOn(scenario.NewStage(b), b, 0), kustomized: kustomized}
	e.Define("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations")
	e.Define("source.toolkit.fluxcd.io/v1", "GitRepository", "gitrepositories")
	for range 25 {
		e.namespaces = append(e.namespaces, e.Stage.Scenario(b).Namespace)
	}
	e.Eventually(func() error {
		return e.Client.Create(b.Context(), gitops.GitRepository{Namespace: e.Namespace, Name: "all", Remote: gitops.Remote{URL: e.Repo.URL, Branch: "main"}}.Object())
	})
	e.addFolders(1)
	e.grow(1)
	e.adopt()
	small, _ := e.timeEdits()
	e.addFolders(scaled(500) + 1)
	alone, _ := e.timeEdits()

	e.Delete("backflow.dev/v1alpha1 GitTargetSet/all")
	e.await(func() bool { return len(e.targets()) == 0 })
	e.Must(e.operator.Stop())
	e.grow(scaled(500))
	ready := e.adopt()
	var crowded, lags []time.Duration
	for b.Loop() {
		edits, lag := e.timeEdits()
		crowded, lags = append(crowded, edits...), append(lags, lag...)
	}
	reportRatio(b, "alone", crowded, alone)
	b.ReportMetric(medianMilliseconds(crowded)/medianMilliseconds(small), "small-repository-ratio")
	b.ReportMetric(ready.Seconds(), "ready-s")
	b.ReportMetric(medianMilliseconds(lags)/1000, "all-applied-s")

	e.grow(e.appliers + 1)
	b.ReportMetric(e.awaitReady().Seconds(), "new-applier-s")
	b.ReportMetric(e.peakMiB(), "peak-MiB")
}

const perApplier = 20

// estate is a repository with folders, some of which have a Kustomization.
type estate struct {
	*rig
	namespaces        []string
	folders, appliers int
	kustomized        bool
}

func (e *estate) namespaceOf(applier int) string { return e.namespaces[applier%len(e.namespaces)] }

func (e *estate) kustomization(i int) *unstructured.Unstructured {
	return gitops.Kustomization{Namespace: e.Namespace, Name: fmt.Sprint("app", i), Source: "all", Path: fmt.Sprint("apps/app", i), TargetNamespace: e.namespaceOf(i)}.Object()
}

func (e *estate) addFolders(total int) {
	files := map[string]string{}
	for i := e.folders * perApplier; i < total*perApplier; i++ {
		files[fmt.Sprintf("apps/app%d/%s.yaml", i/perApplier, nameOf(i))] = configMap(i, "")
		if name := fmt.Sprintf("apps/app%d/kustomization.yaml", i/perApplier); e.kustomized {
			files[name] = cmp.Or(files[name], "resources:\n") + "- " + nameOf(i) + ".yaml\n"
		}
	}
	e.Commit(files)
	e.folders = total
	e.reconcile()
}

// grow has so many of the folders applied.
func (e *estate) grow(appliers int) {
	had, head := e.appliers, e.Head()
	e.Must(inParallel(8, (appliers-had)*perApplier, func(_, i int) error {
		i += had * perApplier
		var object corev1.ConfigMap
		if err := yaml.Unmarshal([]byte(configMap(i, fmt.Sprintf("kustomize.toolkit.fluxcd.io/name: app%d, kustomize.toolkit.fluxcd.io/namespace: %s", i/perApplier, e.Namespace))), &object); err != nil {
			return err
		}
		object.Namespace = e.namespaceOf(i / perApplier)
		return e.Client.Create(e.T.Context(), &object, client.FieldOwner("kustomize-controller"))
	}))
	for ; e.appliers < appliers; e.appliers++ {
		e.Eventually(func() error { return e.Client.Create(e.T.Context(), e.kustomization(e.appliers)) })
		e.Must(e.run(e.appliers, head))
	}
}

func (e *estate) setStatus(obj client.Object, format string, args ...any) error {
	patch, err := yaml.YAMLToJSON(fmt.Appendf(nil, "status: {observedGeneration: 1, "+format+"}", args...))
	if err != nil {
		return err
	}
	return e.Client.Status().Patch(e.T.Context(), obj, client.RawPatch(types.MergePatchType, patch))
}

// reconcile writes the status of a fetch, and of a run of every Kustomization.
func (e *estate) reconcile() {
	head, source := e.Head(), e.Get("source.toolkit.fluxcd.io/v1 GitRepository/all")
	e.Must(e.setStatus(source, "artifact: {revision: 'main@sha1:%s'}, lastHandledReconcileAt: %q, conditions: [{type: Ready, status: 'True', observedGeneration: 1}]",
		head, source.GetAnnotations()["reconcile.fluxcd.io/requestedAt"]))
	e.Must(inParallel(4, e.appliers, func(_, i int) error { return e.run(i, head) }))
}

func (e *estate) run(i int, head string) error {
	var entries []string
	for n := range perApplier {
		entries = append(entries, fmt.Sprintf("{id: %s_%s__ConfigMap, v: v1}", e.namespaceOf(i), nameOf(i*perApplier+n)))
	}
	if err := e.setStatus(e.kustomization(i), "lastAttemptedRevision: 'main@sha1:%s', conditions: [{type: Ready, status: Unknown, observedGeneration: 1}]", head); err != nil {
		return err
	}
	return e.setStatus(e.kustomization(i), "lastAppliedRevision: 'main@sha1:%s', inventory: {entries: [%s]}, conditions: [{type: Ready, status: 'True', observedGeneration: 1}]", head, strings.Join(entries, ", "))
}

// adopt starts an operator, and returns how long a new set takes to be ready.
func (e *estate) adopt() time.Duration {
	e.start()
	head := e.Head()
	e.Create("{apiVersion: backflow.dev/v1alpha1, kind: GitTargetSet, metadata: {name: all}, spec: {repositories: [{url: %q, gitBranch: %s}]}}", e.Repo.URL, branchSpec)
	took := e.awaitReady()
	if e.Head() != head {
		e.T.Fatal("adoption has made a commit")
	}
	e.observe()
	return took
}

func (e *estate) awaitReady() time.Duration {
	return e.await(func() bool {
		var set v1alpha1.GitTargetSet
		e.Must(e.Client.Get(e.T.Context(), client.ObjectKey{Name: "all"}, &set))
		return int(set.Status.ReadyTargets) == e.appliers
	})
}

// timeEdits also returns how long it takes after each run until every target says that it is applied.
func (e *estate) timeEdits() (times, lags []time.Duration) {
	for range 9 {
		e.reconcile()
		head := e.Head()
		lags = append(lags, e.await(func() bool {
			return !slices.ContainsFunc(e.targets(), func(t v1alpha1.GitTarget) bool {
				return t.Status.LastAppliedCommit != head || !meta.IsStatusConditionTrue(t.Status.Conditions, v1alpha1.ConditionApplied)
			})
		}))
		time.Sleep(spreadGap) // the server gets over the list of targets
		e.edits++
		i := e.edits * 7919 % (e.appliers * perApplier)
		start := time.Now()
		e.In(e.namespaceOf(i/perApplier)).SetValue(nameOf(i), fmt.Sprint("edit-", e.edits))
		times = append(times, e.nextPush().Sub(start))
	}
	return times, lags
}

func (e *estate) targets() []v1alpha1.GitTarget {
	var list v1alpha1.GitTargetList
	e.Must(e.Client.List(e.T.Context(), &list))
	return list.Items
}

// await returns how long that took. It asks seldom, since each answer costs the server.
func (e *estate) await(done func() bool) time.Duration {
	e.T.Helper()
	start := time.Now()
	e.Must(wait.PollUntilContextTimeout(e.T.Context(), time.Second, 5*time.Minute, false, func(context.Context) (bool, error) { return done(), nil }))
	return time.Since(start)
}
