//go:build e2e

package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

type argoCD struct{ version gitops.ArgoVersion }

func (p argoCD) start(ctx context.Context, c *cluster.Cluster, opts gitops.Options) (controllers, error) {
	return gitops.StartArgoCD(ctx, c, p.version, opts)
}

func (argoCD) kind() kind { return kind{"argoproj.io/v1alpha1", "Application"} }

func (argoCD) home(string) string { return gitops.ArgoNamespace }

func (argoCD) objects(s *shop, a pairing) []*unstructured.Unstructured {
	return []*unstructured.Unstructured{gitops.Application{
		Name: a.name, Remote: gitops.Remote{URL: s.Repo.URL, Branch: "main"}, Path: a.folder(), Recurse: true,
		DestinationNamespace: s.Namespace, Prune: true, SelfHeal: true,
	}.Object()}
}

// rerun starts a sync in the way of Argo CD's own server.
func (p argoCD) rerun(s *shop, a pairing) {
	s.T.Helper()
	p.sync(s, a, func(compared string) string {
		// After a restart, the comparison may be older than the last sync.
		history, _, _ := unstructured.NestedSlice(s.In(a.namespace).Get(s.applierRef(a)).Object, "status", "history")
		if len(history) > 0 {
			synced, _ := history[len(history)-1].(map[string]any)["revision"].(string)
			compared = s.RunGit("rev-list", "--topo-order", "-1", compared, synced)
		}
		return fmt.Sprintf(`{"revision": %q, "prune": true}`, strings.TrimSpace(compared))
	})
}

// release resolves the branch anew, as "argocd app sync" does.
func (p argoCD) release(s *shop, commit string) {
	s.T.Helper()
	p.sync(s, s.applier, func(string) string { return fmt.Sprintf(`{"revision": %q}`, commit) })
}

// rollBack writes what "argocd app rollback" does.
func (p argoCD) rollBack(s *shop, commit string) {
	s.T.Helper()
	source, err := json.Marshal(s.In(s.applier.namespace).Get(s.applierRef(s.applier)).Object["spec"].(map[string]any)["source"])
	s.Must(err)
	p.sync(s, s.applier, func(string) string {
		return fmt.Sprintf(`{"revision": %q, "source": %s, "syncStrategy": {"apply": {}}}`, commit, source)
	})
}

// sync runs a person's operation, which it makes from the compared commit.
func (argoCD) sync(s *shop, a pairing, operation func(compared string) string) {
	s.T.Helper()
	home, name := s.In(a.namespace), s.applierRef(a)
	idle := func() (*unstructured.Unstructured, string, error) {
		app := home.Get(name)
		revision, _, _ := unstructured.NestedString(app.Object, "status", "sync", "revision")
		if app.Object["operation"] != nil || revision == "" {
			return nil, "", errors.New("the Application is busy")
		}
		return app, revision, nil
	}
	s.Eventually(func() error {
		app, revision, err := idle()
		if err != nil {
			return err
		}
		return s.Client.Patch(s.T.Context(), app, client.RawPatch(types.MergePatchType, fmt.Appendf(nil,
			`{"metadata": {"resourceVersion": %q}, "status": {"operationState": null},
			  "operation": {"initiatedBy": {"username": "admin"}, "sync": %s}}`,
			app.GetResourceVersion(), operation(revision))))
	})
	s.Eventually(func() error {
		_, _, err := idle()
		return err
	})
}

func (argoCD) stories() map[string]func(*shop) {
	source := func(s *shop, field, value string) { s.patchApplier("spec: {source: {%s: %q}}", field, value) }
	const skip = "argocd.argoproj.io/skip-reconcile"
	return map[string]func(*shop){
		"ARollbackHolds":                     aRollbackHolds,
		"ARollbackBeforeThePushHolds":        aRollbackBeforeThePushHolds,
		"ADenyWindowStopsEverySync":          aDenyWindowStopsEverySync,
		"NeverMeansNoSync":                   neverMeansNoSync,
		"TokensAreText":                      tokensAreText,
		"AManualApplicationSyncsOnlyAtNeed":  aManualApplicationSyncsOnlyAtNeed,
		"AManualApplicationWaitsForAnOrder":  aManualApplicationWaitsForAnOrder,
		"ANewObjectIsAdoptedWithNoRecursion": aNewObjectIsAdoptedWithNoRecursion,
		"AForcedRecreationIsNotMirrored":     aForcedRecreationIsNotMirrored,
		"ARevertedAdditionIsDrift":           aRevertedAdditionIsDrift,
		"ARevertedAdditionIsFoundUnasked":    aRevertedAdditionIsFoundUnasked,
		"AnIgnoredDifferenceStays":           aFieldThatIsKeptFromBeingAppliedStays,
		"AWriteBackIsNoEdit":                 aWriteBackIsNoEdit,
		"EveryTypeStartsNoSync":              everyTypeStartsNoSync,
		"AReplacementIsNotMirrored":          aReplacementIsNotMirrored,
		"AServerSideSelfHealIsNotMirrored":   aServerSideSelfHealIsNotMirrored,
		"ASuspendedApplierIsNamed": fault{
			cause: func(s *shop) { s.patchApplier(`metadata: {annotations: {%s: "true"}}`, skip) },
			mend:  func(s *shop) { s.patchApplier("metadata: {annotations: {%s: null}}", skip) },
			words: []string{v1alpha1.ReasonApplierSuspended, "remove its annotation " + skip},
		}.story,
		"AnotherRepositoryIsNamed": fault{
			cause: func(s *shop) { source(s, "repoURL", s.fork()) },
			mend:  func(s *shop) { source(s, "repoURL", s.Repo.URL) },
			words: []string{v1alpha1.ReasonApplierMismatch, "set its repoURL"},
		}.story,
		"AnotherBranchIsNamed": fault{
			cause: func(s *shop) { source(s, "targetRevision", s.branchOff()) },
			mend:  func(s *shop) { source(s, "targetRevision", "main") },
			words: []string{v1alpha1.ReasonApplierMismatch, `set its targetRevision to "main"`},
		}.story,
		"AHeadOfAnotherBranchIsNamed": fault{
			cause: func(s *shop) {
				s.RunGit("symbolic-ref", "HEAD", "refs/heads/"+s.branchOff())
				source(s, "targetRevision", "HEAD")
				s.Reconcile(scenario.Target)
			},
			mend: func(s *shop) {
				s.RunGit("symbolic-ref", "HEAD", "refs/heads/main")
				s.Reconcile(scenario.Branch)
			},
			words: []string{v1alpha1.ReasonApplierMismatch, `follows the revision "HEAD"`},
		}.story,
		"APinnedRevisionIsNamed": fault{
			cause: func(s *shop) { source(s, "targetRevision", s.Head()) },
			mend:  func(s *shop) { source(s, "targetRevision", "main") },
			words: []string{v1alpha1.ReasonApplierMismatch, `set its targetRevision to "main"`},
		}.story,
		"AnotherPathIsNamed": anotherPathIsNamed("spec: {source: {path: %s}}"),
	}
}

func tokensAreText(s *shop) {
	s.open(values{"web": "${DOMAIN}"})
	s.set("web", "${DOMAIN} ${HOME}")
	s.converge(values{"web": "${DOMAIN} ${HOME}"})
}

// Under Replace=true, Argo CD writes under another name, and removes a person's field without a trace.
func aReplacementIsNotMirrored(s *shop) {
	seeded := s.Commit(map[string]string{
		"apps/shop/a.yaml": strings.Replace(document("a", "one"), "data:\n  value", "  annotations: {argocd.argoproj.io/sync-options: Replace=true}\ndata:\n  value", 1),
	})
	s.install(s.applier)
	s.mirror(values{"a": "one"}, "")
	s.overwrite("a", "two")
	s.converge(values{"a": "two"})

	s.pushes.shut()
	s.As("kubectl-edit").Patch("ConfigMap/a", "data: {extra: three}")
	s.rig.product.rerun(s, s.applier)
	s.waitLive(values{"a": "two"})
	s.pushes.open()
	s.converge(values{"a": "two", "a.extra": "three"})
	s.expectCommits(seeded, "two", "extra")
	s.WaitEvent("ChangeWithheld", "configmap "+s.Namespace+"/a")
}

// Argo CD reconciles an RBAC object under its program's name before it applies that.
func aServerSideSelfHealIsNotMirrored(s *shop) {
	seeded := s.Commit(map[string]string{"apps/shop/a.yaml": document("a", "one"), "apps/shop/role.yaml": `apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules:
- {apiGroups: [""], resources: [pods], verbs: [get]}
`})
	s.install(s.applier, s.with("Application", "spec.syncPolicy.syncOptions", "[ServerSideApply=true]"))
	s.mirror(values{"a": "one"}, "collections: [{resources: [configmaps, roles]}],")
	role := &unstructured.Unstructured{}
	role.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind("Role"))
	role.SetNamespace(s.Namespace)
	role.SetName("reader")
	waitVerb := func(want string) {
		s.Eventually(func() error {
			s.Must(s.Client.Get(s.T.Context(), client.ObjectKeyFromObject(role), role))
			if rules := fmt.Sprint(role.Object["rules"]); !strings.Contains(rules, "verbs:["+want+"]") {
				return fmt.Errorf("the Role has %s", rules)
			}
			return nil
		})
	}

	s.pushes.shut()
	s.Must(s.As("kubectl-edit").Client.Patch(s.T.Context(), role, client.RawPatch(types.JSONPatchType, []byte(`[{"op": "replace", "path": "/rules/0/verbs/0", "value": "list"}]`))))
	s.set("a", "two")
	s.rig.product.rerun(s, s.applier)
	waitVerb("get")
	s.pushes.open()
	s.converge(values{"a": "two"})
	waitVerb("list")
	if lines := s.ChangedLines(seeded); len(lines) != 4 || len(s.Subjects(seeded)) > 2 {
		s.T.Errorf("the commits %q change %q", s.Subjects(seeded), lines)
	}
}

func aNewObjectIsAdoptedWithNoRecursion(s *shop) {
	s.seed(values{"a": "one"})
	s.install(s.applier, s.with("Application", "spec.source.directory", "null"))
	s.mirror(values{"a": "one"}, "")
	s.create("new")
	s.converge(values{"a": "one", "new": "one"})
	s.waitAdopted()
}

// openManual syncs a manual Application once. It has a hook with no data, which each sync creates anew.
func (s *shop) openManual(v values) (hook types.UID) {
	s.T.Helper()
	s.Commit(map[string]string{"apps/shop/hook.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: hook, annotations: {argocd.argoproj.io/hook: PreSync}}
`})
	s.seed(v)
	s.install(s.applier, s.with("Application", "spec.syncPolicy", "{}"))
	s.rig.product.rerun(s, s.applier)
	s.mirror(v, "")
	return s.Get("ConfigMap/hook").GetUID()
}

// expectSyncs wants the full syncs so far to have had these initiators.
func (s *shop) expectSyncs(want ...string) {
	s.T.Helper()
	waitControlled(s.In(s.applier.namespace), s.applierRef(s.applier), "{.status.history[*].initiatedBy.username}", strings.Join(want, " "))
}

func aManualApplicationSyncsOnlyAtNeed(s *shop) {
	hook := s.openManual(values{"a": "one"})
	seeded := s.Head()
	s.set("a", "two")
	s.converge(values{"a": "two"})
	s.expectQuiet()
	s.expectSyncs("admin")
	if s.Get("ConfigMap/hook").GetUID() != hook {
		s.T.Error("an edit that was live already has run the hook")
	}

	// Nothing but a repair can put this edit back.
	s.overwrite("a", "three")
	s.converge(values{"a": "three"})
	s.expectMetric("backflow_repairs_total", 1)
	s.expectQuiet()
	s.expectSyncs("admin", "admin", "backflow")
	s.expectCommits(seeded, "two", "three")
}

func aManualApplicationWaitsForAnOrder(s *shop) {
	hook := s.openManual(values{"a": "one", "b": "one"})
	foreign := s.seed(values{"a": "foreign"})
	s.set("b", "two")
	s.waitCommitted(values{"a": "foreign", "b": "two"})
	s.Reconcile(scenario.Target)
	s.waitApplied(metav1.ConditionFalse, v1alpha1.ReasonAwaitingSync, "spec.applier.catchUp")
	waitControlled(s.In(s.applier.namespace), s.applierRef(s.applier), "{.status.sync.revision}", s.Head())
	s.WaitReady(scenario.Target)
	s.expectQuiet()
	s.Must(differ("the cluster", s.live(), values{"a": "one", "b": "two"}))
	if s.Get("ConfigMap/hook").GetUID() != hook {
		s.T.Error("the hook has run")
	}

	s.Patch(scenario.Target, "spec: {applier: {catchUp: Always}}")
	s.converge(values{"a": "foreign", "b": "two"})
	s.expectSyncs("admin", "backflow")
	s.expectCommits(foreign, "two")
}
