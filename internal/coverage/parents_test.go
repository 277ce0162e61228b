package coverage

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/gitrepo"
)

const platform = "https://example.org/org/platform"

// family has the applier root of the platform's repository apply apps, which applies web. The set does not select root.
func family(t *testing.T) *world {
	w := newWorld(t)
	w.addSet("all", "appliers: {labelSelector: {matchExpressions: [{key: root, operator: DoesNotExist}]}}")
	w.Sets[0].Spec.Repositories[0].URL = "https://example.org/org/*"
	for _, pair := range [][2]string{{"root", "root"}, {"apps", "root"}, {"web", "apps"}} {
		w.addApplier("flux/"+pair[0], pair[0]).Marks.Labels = map[string]string{"kustomize.toolkit.fluxcd.io/name": pair[1], "kustomize.toolkit.fluxcd.io/namespace": "flux"}
	}
	w.Appliers[0].Folders[0], w.Appliers[0].Marks.Labels["root"] = applier.Folder{URL: platform, Path: "staging"}, "true"
	return w
}

func (w *world) failBranches(err error) {
	w.Branch = func(v1alpha1.GitBranchSpec, string) (string, error) { return "", err }
}

func (w *world) settle() {
	w.expect("all: apps writes", "all: web writes", "all: root is NotSelected")
}

func TestATargetNamesTheBranchesThatItsApplierDescendsFrom(t *testing.T) {
	const made, none, uncovered = "backflow/platform-main-", "none", "uncovered"
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"a parent that is not covered": {func(*world) {}, made},
		"one in its own branch":        {func(w *world) { w.Appliers[0].Folders[0].URL = fleet }, none},
		"one outside the set":          {func(w *world) { w.Sets[0].Spec.Repositories[0].URL = fleet }, none},
		"one of another set": {func(w *world) {
			w.addSet("other", "")
			w.Sets[0].Spec.Repositories[0].URL, w.Sets[1].Spec.Repositories[0].URL = fleet, platform
			w.Targets = append(w.Targets, *w.Plans()[1].Targets[0])
		}, made},
		"an older GitBranch that lacks a safeguard": {func(w *world) {
			w.Sets[0].Spec.Repositories = append(parse[[]v1alpha1.Repository](w.t, "[{url: %q, gitBranch: {pullRequest: {}}}]", platform), w.Sets[0].Spec.Repositories...)
			w.addBranch(ready)
			w.Branches[0].Spec.URL = platform
		}, "shop/own"},
		"a stamp of another namespace": {func(w *world) { w.Appliers[0].ID.Namespace = "team" }, none},
		"an applier made by hand":      {func(w *world) { w.Appliers[2].Marks.Labels = nil }, none},
		"Argo CD's tracking label": {func(w *world) {
			w.Appliers[0].ID.Tool, w.Appliers[2].ID.Tool = argotool.Tool, argotool.Tool
			w.Appliers[2].Marks.Labels = map[string]string{"app.kubernetes.io/instance": "flux_root"}
		}, made},
		"a repository that has yet to answer": {func(w *world) { w.failBranches(ErrPending) }, uncovered},
		"one that denies access":              {func(w *world) { w.failBranches(gitrepo.ErrDenied) }, none},
		"one that has answered before":        {func(w *world) { w.settle(); w.failBranches(ErrPending) }, made},
		"appliers that are not listed yet": {func(w *world) {
			w.settle()
			w.Appliers, w.Unlisted = nil, map[v1alpha1.ApplierKind]error{v1alpha1.ApplierKustomization: errors.New("not yet")}
		}, made},
		"a parent that has let go": {func(w *world) { w.settle(); w.Appliers[2].Marks.Labels = nil }, none},
	} {
		t.Run(name, func(t *testing.T) {
			w := family(t)
			c.change(w)
			plans, got := w.Plans(), uncovered
			if i := slices.IndexFunc(plans[0].Targets, func(t *v1alpha1.GitTarget) bool { return t.Name == "web" }); i >= 0 {
				got = none
				for n, parent := range ParentsOf(plans[0].Targets[i]) {
					isParent := func(b *v1alpha1.GitBranch) bool { return nameOf(b) == parent }
					if got = parent.String(); n > 0 || c.want == made && !slices.ContainsFunc(plans[len(plans)-1].Branches, isParent) {
						t.Errorf("%s is a second parent, or in no plan", parent)
					}
				}
			}
			if !strings.HasPrefix(got, c.want) {
				t.Errorf("the parent is %s, want %s", got, c.want)
			}
		})
	}
}
