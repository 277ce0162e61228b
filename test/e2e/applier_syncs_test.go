//go:build e2e

package e2e_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"time"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

// catchUp sets the target's policy, and waits until the operator has it.
func (s *shop) catchUp(policy string) {
	s.T.Helper()
	s.Patch(scenario.Target, "spec: {applier: {catchUp: %s}}", policy)
	s.Reconcile(scenario.Target)
}

// expectStill wants some values to stay live for longer than Backflow takes to have a commit applied.
func (s *shop) expectStill(live values) {
	s.T.Helper()
	time.Sleep(quietSpan / 2)
	s.Must(differ("the cluster", s.live(), live))
}

func (s *shop) expectStillWhileSuspended(live values) {
	s.T.Helper()
	s.Patch(scenario.Target, "spec: {suspend: true}")
	s.WaitNotReady(scenario.Target, v1alpha1.ReasonSuspended)
	s.expectStill(live)
	s.Patch(scenario.Target, "spec: {suspend: false}")
	s.WaitReady(scenario.Target)
}

func (s *shop) expectRequests(want int) {
	s.T.Helper()
	if got := s.requests(); got != want {
		s.T.Errorf("the applier was asked %d times, want %d", got, want)
	}
}

func aRollbackHolds(s *shop) {
	s.openManual(values{"a": "one", "b": "one"})
	good := s.Head()
	s.catchUp("Always")
	s.set("a", "bad")
	s.converge(values{"a": "bad", "b": "one"})

	s.rig.product.rollBack(s, good)
	s.waitApplied(metav1.ConditionFalse, v1alpha1.ReasonRolledBack)
	s.set("b", "two")
	s.waitCommitted(values{"a": "bad", "b": "two"})
	s.expectStillWhileSuspended(values{"a": "one", "b": "two"})
	s.expectStill(values{"a": "one", "b": "two"})
	s.waitApplied(metav1.ConditionFalse, v1alpha1.ReasonRolledBack)
	s.expectSyncs("admin", "admin")
	s.expectCommits(good, "bad", "two")

	// The next sync ends it, and is none itself, although Argo CD has yet to compare its commit.
	s.catchUp("IfAutomated")
	s.rig.product.release(s, s.seed(values{"a": "mended"}))
	s.converge(values{"a": "mended", "b": "two"})
	s.overwrite("b", "three")
	s.converge(values{"a": "mended", "b": "three"})
	s.expectSyncs("admin", "admin", "admin", "admin", "backflow")
}

// Argo CD has compared no later commit, so the rollback is to the very one that it has applied.
func aRollbackBeforeThePushHolds(s *shop) {
	s.openManual(values{"a": "one"})
	s.pushes.shut()
	s.set("a", "bad")
	s.rig.product.rollBack(s, s.Head())
	s.waitLive(values{"a": "one"})
	s.pushes.open()
	s.waitCommitted(values{"a": "bad"})
	s.waitApplied(metav1.ConditionFalse, v1alpha1.ReasonRolledBack)
	s.expectStill(values{"a": "one"})
	s.expectSyncs("admin", "admin")
}

func aDenyWindowStopsEverySync(s *shop) {
	home, project := s.In(s.applier.namespace), "argoproj.io/v1alpha1 AppProject/"+s.Namespace
	home.Create(`{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: %s},
		spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}}`, s.Namespace)
	s.seed(values{"a": "one"})
	s.install(s.applier, s.with("Application", "spec.project", s.Namespace))
	s.mirror(values{"a": "one"}, "")
	s.catchUp("Always")
	home.Patch(project, `spec: {syncWindows: [{kind: deny, schedule: "* * * * *", duration: 1h, timeZone: Asia/Tokyo, namespaces: [%s], manualSync: true}]}`, s.Namespace)

	released := s.seed(values{"a": "released"})
	s.Reconcile(scenario.Branch)
	s.waitApplied(metav1.ConditionUnknown, v1alpha1.ReasonSyncWindow, "deny window")
	waitControlled(home, s.applierRef(s.applier), "{.status.sync.revision}", released)
	s.expectStill(values{"a": "one"})
	s.expectStillWhileSuspended(values{"a": "one"})
	s.rig.product.rerun(s, s.applier)
	s.converge(values{"a": "released"})

	// From here on, only Backflow would put an edit back.
	s.patchApplier("spec: {syncPolicy: null}")
	s.catchUp("IfAutomated")
	s.overwrite("a", "edited")
	s.waitCommitted(values{"a": "edited"})
	s.waitApplied(metav1.ConditionUnknown, v1alpha1.ReasonSyncWindow)
	s.expectStill(values{"a": "released"})
	home.Patch(project, "spec: {syncWindows: null}")
	s.converge(values{"a": "edited"})
	s.expectSyncs("admin", "admin", "backflow")
	s.expectCommits(released, "edited")

	home.Patch(project, "spec: {signatureKeys: [{keyID: 4AEE18F83AFDEB23}]}")
	s.WaitNotReady(scenario.Branch, v1alpha1.ReasonSigningKeyRequired, "AppProject")
}

func neverMeansNoSync(s *shop) {
	s.openManual(values{"a": "one"})
	s.catchUp("Never")
	s.overwrite("a", "two")
	s.waitCommitted(values{"a": "two"})
	s.waitApplied(metav1.ConditionFalse, v1alpha1.ReasonAwaitingSync, "Never")
	s.expectStill(values{"a": "one"})
	s.rig.product.rerun(s, s.applier)
	s.converge(values{"a": "two"})
	s.expectSyncs("admin", "admin", "admin")
}

// The policy is the one under which an active target would have the release deployed.
func aSuspendedTargetAsksForNothing(s *shop) {
	s.open(values{"a": "one"})
	s.catchUp("Always")
	s.Patch(scenario.Target, "spec: {suspend: true}")
	s.WaitNotReady(scenario.Target, v1alpha1.ReasonSuspended)
	released := s.seed(values{"a": "released"})
	s.Reconcile(scenario.Branch)
	s.expectStill(values{"a": "one"})
	s.expectRequests(0)

	s.Patch(scenario.Target, "spec: {suspend: false}")
	s.converge(values{"a": "released"})
	s.expectCommits(released)
}

func aVerifiedSourceNeedsAKey(s *shop) {
	_, key, err := ed25519.GenerateKey(nil)
	s.Must(err)
	private, err := ssh.MarshalPrivateKey(key, "")
	s.Must(err)
	public, err := ssh.NewPublicKey(key.Public())
	s.Must(err)
	s.Create("{apiVersion: v1, kind: Secret, metadata: {name: signing}, stringData: {identity: %q}}", pem.EncodeToMemory(private))
	s.Create("{apiVersion: v1, kind: Secret, metadata: {name: trusted}, stringData: {backflow.sshpub: %q}}", ssh.MarshalAuthorizedKey(public))

	s.open(values{"a": "one"})
	seeded := s.Head()
	s.Patch(s.sourceRef(), "spec: {verify: {secretRef: {name: trusted}}}")
	words := []string{v1alpha1.ReasonSigningKeyRequired, "GitRepository", "spec.commit.signing"}
	s.WaitNotReady(scenario.Branch, words...)
	s.set("a", "two")
	// A target with no applier has a first snapshot to push.
	s.Create("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}")
	s.CreateTarget("services", "{path: services, collections: [{resources: [services]}]}")
	s.objects = append(s.objects, s.Ref("GitTarget/services"))
	s.WaitNotReady(scenario.Target, words...)
	s.WaitNotReady("GitTarget/services", words...)
	s.WaitPending("Unpushed configmap/a")
	s.expectCommits(seeded)

	s.Patch(scenario.Branch, "spec: {commit: {signing: {secretRef: {name: signing}}}}")
	s.converge(values{"a": "two"})
	s.WaitReady("GitTarget/services")
	s.WaitReady(scenario.Branch)
	waitControlled(s.Scenario, s.sourceRef(), `{.status.conditions[?(@.type=="SourceVerified")].status}`, "True")
}

func anotherFoldersSourceNeedsAKey(s *shop) {
	seeded := s.seed(values{"a": "one"})
	s.install(s.applier)
	s.Patch(s.sourceRef(), "spec: {verify: {secretRef: {name: trusted}}}")
	s.Create("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}")
	s.CreateBranch("main", "")
	s.CreateTarget("services", "{path: services, collections: [{resources: [services]}]}")
	s.objects = append(s.objects, s.Ref("GitTarget/services"))
	s.WaitNotReady("GitTarget/services", v1alpha1.ReasonSigningKeyRequired, "GitRepository "+s.Namespace)
	s.expectCommits(seeded)

	s.Patch(s.sourceRef(), "spec: {verify: null}")
	s.WaitReady("GitTarget/services")
}

func leftAloneItChangesNothing(s *shop) {
	p, first, second := s.rig.product, values{"a": "one", "old": "one"}, values{"a": "second", "old": "one", "new": "second"}
	_, manual := p.(argoCD)
	if manual {
		s.openManual(first)
	} else {
		s.open(first)
	}
	s.Patch(scenario.Branch, "spec: {interval: 1s}")
	good := s.seed(second)
	p.release(s, good)
	s.converge(second)

	// Backflow sees this release before the applier does.
	bad := s.seed(values{"a": "bad"})
	s.WaitStatus(scenario.Target, func(status v1alpha1.GitTargetStatus) bool {
		return !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionApplied)
	})
	s.expectStill(second)
	p.release(s, bad)
	s.converge(values{"a": "bad", "old": "one", "new": "second"})

	p.rollBack(s, good)
	s.waitLive(second)
	reason := v1alpha1.ReasonApplierMismatch
	if manual {
		reason = v1alpha1.ReasonRolledBack
	}
	s.waitApplied(metav1.ConditionFalse, reason)
	s.Operator.Kill()
	s.runOperator()
	s.Reconcile(scenario.Target)
	s.WaitReady(scenario.Target)
	s.expectStill(second)
	s.waitApplied(metav1.ConditionFalse, reason)
	s.expectCommits(bad)

	mended := s.seed(values{"a": "mended"})
	p.release(s, mended)
	s.converge(values{"a": "mended", "old": "one", "new": "second"})
	s.WaitPending()
	s.expectCommits(mended)
	s.expectRequests(0)
}
