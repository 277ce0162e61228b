//go:build e2e

package e2e_test

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster/gitea"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

// TestAppliers runs the real operator against each real applier. The subtests
// of an applier share one cluster, one operator and one set of controllers.
// Together they keep two cores busy, so no other test runs beside them.
func TestAppliers(t *testing.T) {
	host := startGitea(t)

	suites := map[string]func(*testing.T){}
	for name, p := range map[string]product{"Flux": fluxCD{}, "ArgoCD2": argoCD{gitops.ArgoV2}, "ArgoCD3": argoCD{gitops.ArgoV3}} {
		suites[name] = func(t *testing.T) { runSuite(t, p, host) }
	}
	together(t, suites)
}

func runSuite(t *testing.T, p product, host *gitea.Server) {
	r := startRig(t, p)
	stories := map[string]func(*shop){
		"EditsAtRandomMomentsAllStay":         editsAtRandomMomentsAllStay,
		"AnOverwrittenEditIsPutBack":          anOverwrittenEditIsPutBack,
		"AnUndoIsMirrored":                    anUndoIsMirrored,
		"AForeignCommitIsAppliedAndNotEchoed": aForeignCommitIsAppliedAndNotEchoed,
		"ANewObjectIsAdopted":                 aNewObjectIsAdopted,
		"ARolloutRestartIsCommitted":          aRolloutRestartIsCommitted,
		"TheCascadeRemovesNoDocument":         theCascadeRemovesNoDocument,
		"AMissingFolderIsMadeFirst":           aMissingFolderIsMadeBeforeAnyRequest,
		"AnUnnamedApplierIsFound":             anUnnamedApplierIsFound,
		"AFolderBesideTheAppliersIsCovered":   aFolderBesideTheAppliersIsCovered,
		"EditsOfNestedReleasesAreRepaired":    editsOfNestedReleasesAreRepaired,
		"ARevertedScaleIsDrift":               aRevertedScaleIsDrift,
		"AMissingApplierIsNamed":              aMissingApplierIsNamed,
		"AFailingApplierIsNamed":              aFailingApplierIsNamed,
		"ASuspendedTargetAsksForNothing":      aSuspendedTargetAsksForNothing,
		"AnotherNamespaceMustConsent":         anotherNamespaceMustConsent,
	}
	maps.Copy(stories, p.stories())
	if p == (argoCD{gitops.ArgoV2}) {
		// These turn on the Application's spec or on Backflow alone, so one version of Argo CD shows them.
		for _, name := range []string{
			"AMissingApplierIsNamed", "ASuspendedApplierIsNamed", "AnotherRepositoryIsNamed", "AnotherBranchIsNamed", "AHeadOfAnotherBranchIsNamed",
			"APinnedRevisionIsNamed", "AnotherNamespaceMustConsent", "TokensAreText", "ANewObjectIsAdoptedWithNoRecursion",
			"ASuspendedTargetAsksForNothing", "NeverMeansNoSync", "EditsOfNestedReleasesAreRepaired",
			"AMissingFolderIsMadeFirst", "AWriteBackIsNoEdit", "EveryTypeStartsNoSync", "ARevertedAdditionIsDrift", "AnIgnoredDifferenceStays",
			"ARevertedAdditionIsFoundUnasked", "AFolderBesideTheAppliersIsCovered", "ARevertedScaleIsDrift",
		} {
			delete(stories, name)
		}
	}
	tests := map[string]func(*testing.T){}
	for name, story := range stories {
		tests[name] = func(t *testing.T) { story(r.shop(t)) }
	}
	together(t, tests)

	// These kill what the others share.
	t.Run("EditsStayAcrossRestarts", func(t *testing.T) { editsStayAcrossRestarts(r.shop(t)) })
	t.Run("AForeignCommitSurvivesDowntime", func(t *testing.T) { aForeignCommitSurvivesDowntime(r.shop(t)) })
	t.Run("APruneByAnErasedCommitIsNotMirrored", func(t *testing.T) { aPruneByAnErasedCommitIsNotMirrored(r.shop(t)) })
	if p != (argoCD{gitops.ArgoV2}) {
		t.Run("LeftAloneItChangesNothing", func(t *testing.T) { leftAloneItChangesNothing(r.shop(t)) })
	}
	if p == (argoCD{gitops.ArgoV3}) {
		t.Run("APruneByARollbackIsNotMirrored", func(t *testing.T) { aPruneByARollbackIsNotMirrored(r.shop(t)) })
	}
	if p == (fluxCD{}) {
		t.Run("ARestoredBackupTakesNothingBack", func(t *testing.T) { aRestoredBackupTakesNothingBack(r.shop(t)) })
	}
	if p != (argoCD{gitops.ArgoV2}) {
		t.Run("AnUndoneEditOutlivesTheServersHistory", func(t *testing.T) { anUndoneEditOutlivesTheServersHistory(r.shop(t)) })
	}
	t.Run("WithTheWebhooks", func(t *testing.T) { withTheWebhooks(t, r) })
	t.Run("WithPullRequests", func(t *testing.T) { withPullRequests(t, r, host) })
}

// together runs subtests side by side, and waits for them. They mostly wait
// themselves, so more of them fit than t.Parallel would admit.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	slots := make(chan struct{}, 3)
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(name, tests[name])
		})
	}
	running.Wait()
}

// controllers are the running processes of a product.
type controllers interface {
	Restart(context.Context) error
	Stop() error
	Log() string
}

// rig is a stage with an operator and a product.
type rig struct {
	stage       *scenario.Stage
	product     product
	controllers controllers

	mu sync.Mutex
	// writes are the paths that the operator has written to.
	writes []string
}

// startRig installs the product last, and so shows that the operator picks up its CRDs.
func startRig(t *testing.T, p product) *rig {
	r := &rig{stage: scenario.NewStage(t), product: p}
	r.stage.Proxy.Intercept(r.record)
	s := r.shop(t)
	s.runOperator()
	s.seed(map[string]string{"a": "one"})
	s.CreateBranch("main", "")
	s.createTarget(s.applier, "")
	s.waitApplied(metav1.ConditionFalse, v1alpha1.ReasonApplierNotFound, "install")

	var err error
	r.controllers, err = p.start(t.Context(), s.Cluster, gitops.Options{Log: t.Output()})
	s.Must(err)
	t.Cleanup(func() { s.Must(r.controllers.Stop()) })
	// Argo CD's prune waits for the garbage collector, which lists the kinds when it starts.
	collector, err := s.Cluster.StartControllerManager(t.Context(), "garbage-collector-controller")
	s.Must(err)
	t.Cleanup(collector.Kill)

	s.install(s.applier)
	s.converge(values{"a": "one"})
	s.set("a", "two")
	s.converge(values{"a": "two"})
	s.close()
	return r
}

func (r *rig) record(w http.ResponseWriter, req *http.Request, next http.Handler) {
	if req.Method != http.MethodGet {
		r.mu.Lock()
		r.writes = append(r.writes, req.URL.Path)
		r.mu.Unlock()
	}
	next.ServeHTTP(w, req)
}

// countWrites counts the operator's writes whose path has each of the words.
func (r *rig) countWrites(words ...string) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range r.writes {
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(path, word) }) {
			n++
		}
	}
	return n
}
