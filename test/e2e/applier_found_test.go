//go:build e2e

package e2e_test

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

// mirrorUnnamed creates a target that names no applier.
func (s *shop) mirrorUnnamed() {
	s.T.Helper()
	s.Mirror("", "")
	s.targets = append(s.targets, scenario.Target)
	s.objects = slices.Insert(s.objects, 0, s.Ref(scenario.Target))
}

func (s *shop) waitFound(a pairing) {
	s.T.Helper()
	s.WaitStatus(scenario.Target, func(status v1alpha1.GitTargetStatus) bool {
		found := status.Applier
		return found != nil && string(found.Kind) == s.rig.product.kind().name && found.Namespace == a.namespace && found.Name == a.name
	})
}

// fetch has the applier look at the branch, as its interval would.
func (s *shop) fetch() {
	s.T.Helper()
	if s.rig.product != (fluxCD{}) {
		s.patchApplier("metadata: {annotations: {argocd.argoproj.io/refresh: normal}}")
		return
	}
	s.In(s.applier.namespace).Patch("source.toolkit.fluxcd.io/v1 GitRepository/"+s.Namespace,
		"metadata: {annotations: {reconcile.fluxcd.io/requestedAt: %q}}", rand.String(8))
}

func anUnnamedApplierIsFound(s *shop) {
	if s.applier.namespace != gitops.ArgoNamespace {
		s.applier.namespace = metav1.NamespaceDefault
	}
	// This one stamps an object of the namespace too, and builds another folder of the branch.
	other := pairing{namespace: s.applier.namespace, name: "infra-" + s.Namespace, target: "infra"}
	s.Commit(map[string]string{"apps/infra/theirs.yaml": document("theirs", "one")})
	s.seed(values{"a": "one", "b": "one"})
	s.install(s.applier, s.with("Application", "metadata.finalizers", "[resources-finalizer.argocd.argoproj.io]"))
	s.install(other, s.with("Application", "spec.syncPolicy.automated.selfHeal", "false"))
	s.patchApplier("metadata: {annotations: {%s: null}}", v1alpha1.AllowedNamespacesAnnotation)
	s.waitLive(values{"a": "one", "b": "one", "theirs": "one"})

	// A release that is not applied yet outlasts the first snapshot, and a later one.
	s.pulls.shut()
	s.seed(values{"a": "two"})
	s.mirrorUnnamed()
	if status, _ := s.Status(scenario.Target); status.Applier == nil {
		s.T.Fatal("the target is ready before it knows its applier")
	}
	s.waitFound(s.applier)
	s.WaitCondition(scenario.Target, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.AllowedNamespacesAnnotation)
	released := s.seed(values{"b": "two"})
	s.Reconcile(scenario.Target)
	s.pulls.open()
	s.Eventually(func() error {
		s.fetch()
		return differ("the cluster", s.live(), values{"a": "two", "b": "two", "theirs": "one"})
	})
	s.WaitStatus(scenario.Target, func(status v1alpha1.GitTargetStatus) bool { return status.Objects == 2 && status.PendingChanges == 0 })

	s.set("theirs", "two")
	s.WaitEvent("NotMirrored", "theirs", s.rig.product.kind().name, other.name)
	if n := s.requests(); n > 0 {
		s.T.Errorf("the applier was asked %d times without its consent", n)
	}
	if all := s.Subjects(released + "~2"); len(all) != 2 {
		s.T.Errorf("the commits are %q, want the two releases", all)
	}

	// Without consent too, an edit is not meant for this branch while the applier follows another.
	if s.rig.product == (fluxCD{}) {
		home, source := s.In(s.applier.namespace), "source.toolkit.fluxcd.io/v1 GitRepository/"+s.Namespace
		home.Patch(source, "spec: {ref: {branch: %s}}", s.branchOff())
		s.waitApplied(metav1.ConditionFalse, "edits wait")
		s.set("b", "trial")
		s.WaitPending("ApplierMismatch configmap/b")
		s.set("b", "two")
		home.Patch(source, "spec: {ref: {branch: main}}")
	}

	// To this target, the next edit is of another applier's object. It is mirrored, and so is not reported.
	s.CreateTarget("infra", "{path: apps/infra}")
	s.objects = slices.Insert(s.objects, 0, s.Ref("GitTarget/infra"))
	s.WaitReady("GitTarget/infra")
	s.patchApplier("metadata: {annotations: {%s: %s}}", v1alpha1.AllowedNamespacesAnnotation, s.Namespace)
	s.set("a", "three")
	s.WaitFile("apps/shop/a.yaml", "three")
	s.Eventually(s.checkApplied)
	edited := s.Head()
	if n := s.Metric("backflow_unmirrored_edits_total"); n != 1 {
		s.T.Errorf("%v edits were reported as not mirrored, want 1", n)
	}

	s.In(s.applier.namespace).Delete(s.applierRef(s.applier))
	s.Eventually(func() error {
		live := s.live()
		delete(live, "theirs")
		return differ("the cluster", live, values{})
	})
	s.waitApplied(metav1.ConditionFalse, v1alpha1.ReasonApplierNotFound, "create it anew")
	s.Reconcile(scenario.Target)
	s.waitFound(s.applier)
	s.expectCommits(edited)
}

// aFolderBesideTheAppliersIsCovered has the layout in which a cluster's folder lists those of its apps.
func aFolderBesideTheAppliersIsCovered(s *shop) {
	const top = "apps/cluster/kustomization.yaml"
	s.applier.target = "cluster"
	s.seed(values{"a": "one", "b": "one"})
	seeded := s.Commit(map[string]string{top: "namePrefix: eu-\nresources: [../shop]\n", "apps/shop/kustomization.yaml": "resources: [a.yaml, b.yaml]\n"})
	s.install(s.applier, s.with("Application", "spec.source.directory", "null"))
	s.waitLive(values{"eu-a": "one", "eu-b": "one"})
	s.mirrorUnnamed()
	if status, _ := s.Status(scenario.Target); status.Applier == nil {
		s.T.Fatal("the target is ready before it knows its applier")
	}

	// The applier undoes the edit before it is in Git, and has to put it back.
	s.pushes.shut()
	s.set("eu-a", "two")
	s.waitHeld(&s.pushes)
	s.rig.product.rerun(s, s.applier)
	s.waitLive(values{"eu-a": "one", "eu-b": "one"})
	s.pushes.open()
	s.waitCommitted(values{"a": "two", "b": "one"})
	s.settle(values{"eu-a": "two", "eu-b": "one"})
	s.expectCommits(seeded, "two")

	// Its prune is no edit once the folder is taken off the list.
	unlisted := s.Commit(map[string]string{top: "resources: [c.yaml]\n", "apps/cluster/c.yaml": document("c", "one")})
	s.announce()
	s.waitLive(values{"c": "one"})
	s.waitApplied(metav1.ConditionFalse, v1alpha1.ReasonApplierMismatch)
	s.expectCommits(unlisted)

	listed := s.Commit(map[string]string{top: "resources: [c.yaml, ../shop]\n"})
	s.announce()
	s.settle(values{"a": "two", "b": "one", "c": "one"})
	s.WaitStatus(scenario.Target, func(status v1alpha1.GitTargetStatus) bool { return status.PendingChanges == 0 })
	s.expectCommits(listed)
}

// aRestoredBackupTakesNothingBack ends with a restart of the operator.
func aRestoredBackupTakesNothingBack(s *shop) {
	s.seed(values{"a": "old", "b": "same"})
	seeded := s.seed(values{"a": "new"})
	for name, value := range (values{"a": "old", "b": "same"}) {
		s.As("kubectl-client-side-apply").Create(`{apiVersion: v1, kind: ConfigMap, data: {value: %s}, metadata: {name: %s,
  labels: {kustomize.toolkit.fluxcd.io/name: %s, kustomize.toolkit.fluxcd.io/namespace: %s}}}`, value, name, s.applier.name, s.applier.namespace)
	}
	s.mirrorUnnamed()
	s.WaitPending("Drift configmap/a")

	// What the Kustomization adds would be a commit, if its first write passed for an edit.
	s.install(s.applier, s.with("Kustomization", "spec.commonMetadata.labels", "{team: shop}"))
	s.waitFound(s.applier)
	s.converge(values{"a": "new", "b": "same"})

	s.Must(s.rig.stage.Operator.Stop())
	s.Delete(s.applierRef(s.applier))
	s.waitLive(values{})
	s.runOperator()
	s.waitApplied(metav1.ConditionFalse, v1alpha1.ReasonApplierNotFound)
	s.Reconcile(scenario.Target)
	s.waitFound(s.applier)
	s.expectCommits(seeded)
}
