package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

// BenchmarkSet has one GitTargetSet cover 500 Kustomizations of 20 ConfigMaps each, on one
// branch and in 25 namespaces. It compares an edit among them with one while there is only the first.
// Real Flux applies each commit to all of them, and has done so before the next edit.
func BenchmarkSet(b *testing.B) {
	e := estate{rig: rigOn(scenario.NewStage(b), b, 0)}
	flux, err := gitops.StartFlux(b.Context(), e.Cluster, gitops.Options{})
	e.Must(err)
	b.Cleanup(func() { e.Must(flux.Stop()) })
	for range 25 {
		e.namespaces = append(e.namespaces, e.Stage.Scenario(b).Namespace)
	}
	e.grow(1)
	e.adopt()
	alone := e.timeEdits()

	e.Delete("backflow.dev/v1alpha1 GitTargetSet/all")
	e.await(func() bool { return len(e.targets()) == 0 })
	e.grow(scaled(500))
	b.ReportMetric(e.adopt().Seconds(), "ready-s")
	b.ReportMetric(e.peakMiB(), "ready-peak-MiB")
	var crowded []time.Duration
	for b.Loop() {
		crowded = append(crowded, e.timeEdits()...)
	}
	reportRatio(b, "alone", crowded, alone)
	b.ReportMetric(e.peakMiB(), "peak-MiB")

	start := time.Now()
	e.add(e.appliers)
	e.WaitSet("all", func(s v1alpha1.GitTargetSetStatus) bool { return int(s.ReadyTargets) == e.appliers+1 })
	b.ReportMetric(time.Since(start).Seconds(), "new-applier-s")
}

const perApplier = 20

// estate is a repository of folders, which has one more than Flux applies.
type estate struct {
	*rig
	namespaces []string
	appliers   int
	source     string
}

func (e *estate) namespaceOf(i int) string { return e.namespaces[i%len(e.namespaces)] }

// grow has Flux apply so many folders.
func (e *estate) grow(appliers int) {
	files := map[string]string{}
	for i := range (appliers + 1) * perApplier {
		files[fmt.Sprintf("apps/app%d/%s.yaml", i/perApplier, nameOf(i))] = configMap(i, "")
	}
	e.Commit(files)
	e.source = fmt.Sprint("of-", appliers)
	e.Must(e.Client.Create(e.T.Context(), gitops.GitRepository{Namespace: e.Namespace, Name: e.source, Remote: gitops.Remote{URL: e.Repo.URL, Branch: "main"}, Interval: time.Hour}.Object()))
	e.Must(e.Client.DeleteAllOf(e.T.Context(), gitops.Kustomization{}.Object(), client.InNamespace(e.Namespace)))
	e.await(func() bool { return len(e.kustomizations()) == 0 })
	for e.appliers = 0; e.appliers < appliers; e.appliers++ {
		e.add(e.appliers)
	}
	e.awaitFlux()
}

func (e *estate) add(i int) {
	e.Must(e.Client.Create(e.T.Context(), gitops.Kustomization{
		Namespace: e.Namespace, Name: fmt.Sprint("app", i), Source: e.source, Path: fmt.Sprint("apps/app", i), TargetNamespace: e.namespaceOf(i), Interval: time.Hour,
	}.Object()))
}

// adopt starts a new operator, and returns how long a set takes to be ready.
func (e *estate) adopt() time.Duration {
	e.start()
	head, start := e.Head(), time.Now()
	e.Create("{apiVersion: backflow.dev/v1alpha1, kind: GitTargetSet, metadata: {name: all}, spec: {repositories: [{url: %q, gitBranch: %s}]}}", e.Repo.URL, branchSpec)
	e.await(func() bool {
		var set v1alpha1.GitTargetSet
		e.Must(e.Client.Get(e.T.Context(), client.ObjectKey{Name: "all"}, &set))
		return int(set.Status.ReadyTargets) == e.appliers
	})
	took := time.Since(start)
	if e.Head() != head {
		e.T.Fatal("adoption has made a commit")
	}
	e.observe()
	return took
}

func (e *estate) timeEdits() (times []time.Duration) {
	for range 7 {
		e.awaitFlux()
		head := e.Head()
		e.await(func() bool {
			for _, t := range e.targets() {
				if t.Status.LastAppliedCommit != head || !meta.IsStatusConditionTrue(t.Status.Conditions, v1alpha1.ConditionApplied) {
					return false
				}
			}
			return true
		})
		e.edits++
		i := e.edits * 7919 % (e.appliers * perApplier)
		start := time.Now()
		e.In(e.namespaceOf(i/perApplier)).SetValue(nameOf(i), fmt.Sprint("edit-", e.edits))
		times = append(times, e.nextPush().Sub(start))
	}
	e.awaitFlux()
	return times
}

func (e *estate) awaitFlux() {
	revision := "main@sha1:" + e.Head()
	e.await(func() bool {
		for _, k := range e.kustomizations() {
			if applied, _, _ := unstructured.NestedString(k.Object, "status", "lastAppliedRevision"); applied != revision {
				return false
			}
		}
		return true
	})
}

func (e *estate) kustomizations() []unstructured.Unstructured {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kustomizev1.GroupVersion.WithKind("KustomizationList"))
	e.Must(e.Client.List(e.T.Context(), &list))
	return list.Items
}

func (e *estate) targets() []v1alpha1.GitTarget {
	var list v1alpha1.GitTargetList
	e.Must(e.Client.List(e.T.Context(), &list))
	return list.Items
}

// await has the patience for Flux, and asks seldom, since each answer costs the server.
func (e *estate) await(done func() bool) {
	e.T.Helper()
	e.Must(wait.PollUntilContextTimeout(e.T.Context(), time.Second, 20*time.Minute, false, func(context.Context) (bool, error) { return done(), nil }))
}
