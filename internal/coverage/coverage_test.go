package coverage

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/object"
)

const fleet, ready = "https://example.org/org/fleet", "status: {conditions: [{type: Ready, status: 'True'}]}"

// world is a cluster in which plans are carried out.
type world struct {
	Cluster
	t *testing.T
}

func newWorld(t *testing.T) *world {
	return &world{t: t, Cluster: Cluster{
		Namespace: "backflow", Labels: map[string]labels.Set{"flux": {"team": "platform"}},
		Branch: func(_ v1alpha1.GitBranchSpec, revision string) (string, error) {
			if revision == "" {
				return "main", nil
			}
			return "", ErrNoBranch
		},
	}}
}

func parse[T any](t *testing.T, format string, args ...any) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func (w *world) addSet(name, more string) {
	set := parse[v1alpha1.GitTargetSet](w.t, "spec: {repositories: [{url: %q}], %s}", fleet, more)
	set.Name, set.UID, set.CreationTimestamp = name, types.UID(name), metav1.NewTime(time.Unix(int64(1+len(w.Sets)), 0))
	w.Sets = append(w.Sets, set)
}

// addApplier takes namespace/name. The result is valid until the next call.
func (w *world) addApplier(name, dir string) *applier.Listing {
	namespace, name, _ := strings.Cut(name, "/")
	w.Appliers = append(w.Appliers, applier.Listing{
		ID: object.Applier{Tool: fluxtool.Tool, Namespace: namespace, Name: name}, Marks: &object.Object{},
		Folders: []applier.Folder{{URL: "ssh://git@example.org/org/fleet.git", Revision: "main", IsBranch: true, Path: dir}},
	})
	return &w.Appliers[len(w.Appliers)-1]
}

func (w *world) addBranch(more string) {
	w.Branches = append(w.Branches, parse[v1alpha1.GitBranch](w.t, "{metadata: {namespace: shop, name: own}, spec: {url: %q, branch: main}, %s}", fleet, more))
}

// expect carries out the plans, and compares them with one line for each target and each uncovered applier. A second round must change nothing.
func (w *world) expect(want ...string) []*Plan {
	w.t.Helper()
	var plans []*Plan
	for range 2 {
		var got []string
		plans = w.Plans()
		w.Targets = slices.DeleteFunc(slices.Clone(w.Targets), func(t v1alpha1.GitTarget) bool { return Owner(&t) != nil })
		w.Branches = slices.Clone(w.Branches)
		for _, p := range plans {
			for _, b := range p.Branches {
				if !slices.ContainsFunc(w.Branches, func(old v1alpha1.GitBranch) bool { return nameOf(&old) == nameOf(b) }) {
					w.Branches = append(w.Branches, *b.DeepCopy())
					w.Branches[len(w.Branches)-1].CreationTimestamp = metav1.Now()
				}
			}
			for _, t := range p.Targets {
				w.Targets = append(w.Targets, *t)
				got = append(got, fmt.Sprintf("%s: %s writes %s through %s", p.Set.Name, t.Name, t.Spec.Path, BranchOf(t)))
			}
			for _, u := range p.Uncovered {
				got = append(got, fmt.Sprintf("%s: %s is %s", p.Set.Name, u.Name, u.Reason))
			}
		}
		if !slices.EqualFunc(got, want, strings.HasPrefix) {
			w.t.Fatalf("the plans (-want +got):\n%s", cmp.Diff(want, got))
		}
	}
	return plans
}

func TestEachApplierOfARepositoryGetsATarget(t *testing.T) {
	w := newWorld(t)
	w.addSet("all", "gitTarget: {editors: [portal]}")
	w.addApplier("flux/cart", "apps/cart")
	w.addApplier("flux/head", "apps/head").Folders[0] = applier.Folder{URL: fleet, Path: "apps/head"}
	w.addApplier("flux/other", "apps/cart").Folders[0].URL = fleet + "-two"
	w.addApplier("flux/stage", "apps/cart").Folders[0].Revision = "stage"
	w.addApplier("flux/tag", "apps/tag").Folders[0] = applier.Folder{URL: fleet, Revision: "v1", Path: "apps/tag"}
	w.addApplier("flux/upward", "../x")
	w.addApplier("team/cart", "team/cart")
	plan := w.expect(
		"all: cart writes apps/cart through backflow/fleet-main-", "all: head writes apps/head through backflow/fleet-main-", "all: stage writes apps/cart through backflow/fleet-stage-",
		"all: cart-", "all: other is OtherRepository", "all: tag is Pinned", "all: upward is UnsupportedSource")[0]
	if len(plan.Branches) != 2 || plan.Branches[0].Spec.URL != fleet || plan.Covered != 4 || !cmp.Equal(plan.Targets[0].Spec.Editors, w.Sets[0].Spec.GitTarget.Editors) {
		t.Errorf("the plan is %+v", plan)
	}
}

func TestATargetKeepsItsNameAndOutlastsAMissingSource(t *testing.T) {
	w := newWorld(t)
	w.addSet("all", "")
	w.addApplier("team/cart", "team/cart")
	w.expect("all: cart writes team/cart")
	w.addApplier("flux/cart", "apps/cart")
	w.Appliers[0].Folders[0].Path = "moved"
	w.expect("all: cart-", "all: cart writes moved")

	w.Appliers = w.Appliers[:1]
	w.Appliers[0].Folders, w.Appliers[0].Reason = nil, v1alpha1.UncoveredSourceNotFound
	w.expect("all: cart writes moved", "all: cart is SourceNotFound")
	w.Appliers, w.Unlisted = nil, map[v1alpha1.ApplierKind]error{v1alpha1.ApplierKustomization: errors.New("timeout")}
	w.expect("all: cart writes moved")
	w.Unlisted = nil
	if plan := w.expect()[0]; len(plan.Branches) > 0 || !slices.Equal(plan.Unmatched, []int{0}) {
		t.Errorf("with no applier, the plan is %+v", plan)
	}
}

func TestTheOlderOfTwoSetsHasAnApplier(t *testing.T) {
	w := newWorld(t)
	w.addSet("older", "appliers: {namespaceSelector: {matchLabels: {team: platform}}, labelSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}}")
	w.addSet("newer", "")
	w.addSet("argo", "appliers: {kinds: [Application]}")
	w.addApplier("flux/cart", "cart")
	w.addApplier("flux/mail", "mail").Marks.Labels = map[string]string{"skip": ""}
	w.addApplier("team/web", "web")
	w.expect("older: cart writes", "older: mail is NotSelected", "older: web is NotSelected", "newer: mail writes", "newer: web writes", "newer: cart is OtherSet",
		"argo: cart is NotSelected", "argo: mail is NotSelected", "argo: web is NotSelected")
	if len(w.Branches) != 1 {
		t.Errorf("one remote branch has %d GitBranches", len(w.Branches))
	}

	w.Sets[0].Spec.Repositories[0].URL = "https://example.*"
	if plans := w.Plans(); plans[0].Invalid == nil || len(plans[1].Targets) != 2 {
		t.Errorf("an invalid set has lost its applier: %+v, %+v", plans[0], plans[1])
	}
}

func TestAHandWrittenTargetWins(t *testing.T) {
	w := newWorld(t)
	w.addSet("all", "")
	w.addBranch(ready)
	for name, fields := range map[string]string{
		"named":    "path: cart/sub, applier: {kind: Kustomization, namespace: flux, name: cart}}, status: {",
		"by-path":  "path: ./mail/}, status: {",
		"stranger": "path: web}, status: {conditions: [{type: Ready, reason: GitBranchNotAllowed}],",
	} {
		w.Targets = append(w.Targets, parse[v1alpha1.GitTarget](t, "{metadata: {namespace: shop, name: %s}, spec: {gitBranchRef: {name: own}, %s observedGeneration: 1}}", name, fields))
	}
	for _, name := range []string{"cart", "mail", "web"} {
		w.addApplier("flux/"+name, name)
	}
	w.expect("all: web writes web through shop/own", "all: cart is HandWritten", "all: mail is HandWritten")
}

func TestWhichGitBranchOfOthersIsUsed(t *testing.T) {
	w := newWorld(t)
	w.addSet("all", "")
	w.addApplier("flux/cart", "cart")
	w.addBranch(ready)
	w.Sets[0].Spec.Repositories[0].GitBranch.PullRequest = &v1alpha1.PullRequestSpec{}
	w.expect("all: cart is BranchNotReady")
	w.Branches[0].Spec.PullRequest = &v1alpha1.PullRequestSpec{AutoMerge: true}
	w.expect("all: cart is BranchNotReady")
	w.Branches[0].Spec.PullRequest.AutoMerge = false
	w.expect("all: cart writes cart through shop/own")
	w.Branches[0].Status.Conditions[0].Status = metav1.ConditionFalse
	w.expect("all: cart writes cart through shop/own")

	for _, reason := range []string{v1alpha1.ReasonAccessDenied, v1alpha1.ReasonSuspended, v1alpha1.ReasonFetchFailed} {
		w.Branches, w.Targets = nil, nil
		w.addBranch("status: {conditions: [{type: Ready, status: 'False', reason: " + reason + "}]}")
		w.expect("all: cart writes cart through backflow/fleet-main-")
	}
}

func TestATargetIsSuspendedWhileItsFolderIsShared(t *testing.T) {
	w := newWorld(t)
	w.addSet("all", "")
	w.addApplier("flux/cart", "cart")
	w.expect("all: cart writes")
	w.addApplier("flux/preview", "cart")
	if !w.expect("all: cart writes", "all: cart is SharedFolder", "all: preview is SharedFolder")[0].Targets[0].Spec.Suspend {
		t.Error("it goes on writing")
	}
	w.Appliers = w.Appliers[:1]
	if w.expect("all: cart writes")[0].Targets[0].Spec.Suspend {
		t.Error("it is not resumed")
	}
}

func TestAReleaseIsLeftOnlyToAParentThatHasItsDocument(t *testing.T) {
	w := newWorld(t)
	w.addSet("all", "")
	w.addApplier("flux/parent", "apps")
	child := w.addApplier("flux/child", "")
	child.Folders, child.Release, child.Reason = nil, true, v1alpha1.UncoveredUnsupportedSource
	child.Marks.Labels = map[string]string{"kustomize.toolkit.fluxcd.io/name": "parent", "kustomize.toolkit.fluxcd.io/namespace": "flux"}
	w.expect("all: parent writes")
	w.Appliers[0].Folders[0].Writes = []string{"apps/values-prod.yaml"}
	w.expect("all: parent writes", "all: child is UnsupportedSource")
}

func TestNoTargetWritesWhatAnotherApplierWouldDeploy(t *testing.T) {
	w := newWorld(t)
	w.addSet("all", "")
	w.addApplier("flux/blue", "web")
	w.addApplier("flux/green", "web")
	w.addApplier("flux/near", "mail")
	w.addApplier("flux/remote", "mail").Reason = v1alpha1.UncoveredOtherCluster
	for name, files := range map[string][]string{"common": {"values/common.yaml"}, "own": {"values/common.yaml", "values/own.yaml"}} {
		f := &w.addApplier("flux/"+name, "values").Folders[0]
		f.Reads, f.Writes = files, files[len(files)-1:]
	}
	w.expect("all: own writes values", "all: blue is SharedFolder", "all: common is SharedFolder", "all: green is SharedFolder", "all: near is SharedFolder", "all: remote is OtherCluster")
}

func TestAPatternNamesRepositoriesOfOneHost(t *testing.T) {
	for _, test := range []struct{ pattern, url, push string }{
		{fleet, "git@example.org:org/fleet.git", fleet},
		{fleet, fleet + "-two", ""},
		{"https://example.org/org/*", "ssh://git@example.org/org/fleet.git", fleet + ".git"},
		{"git@example.org:org/*", fleet, "git@example.org:org/fleet"},
		{"https://example.org/org/fl*", fleet, fleet},
		{"https://example.org/org/*", "https://example.org/organ/fleet", ""},
		{"https://example.org/org/*", "https://example.org/org/../other/fleet", ""},
		{"https://example.org/org/*", "https://example.org/org/%2e%2e/other/fleet", ""},
		{"https://example.org/*", "https://example.org.test/org/fleet", ""},
		{"https://example.org*", "https://example.org.test/org/fleet", ""},
		{"https://example.org/*/fleet", fleet, ""},
		{"*", fleet, ""},
	} {
		if push, found := match(test.pattern, test.url); found != (test.push != "") || found && push != test.push {
			t.Errorf("%s gives %q, %t for %s", test.pattern, push, found, test.url)
		}
	}
}
