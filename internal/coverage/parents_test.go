package coverage

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
)

func TestATargetNamesTheBranchesThatItsApplierDescendsFrom(t *testing.T) {
	const platform = "https://example.org/org/platform"
	stamp := func(l *applier.Listing, parent string) {
		l.Marks.Labels = map[string]string{"kustomize.toolkit.fluxcd.io/name": parent, "kustomize.toolkit.fluxcd.io/namespace": "flux"}
	}
	for name, c := range map[string]struct {
		change func(*world)
		status string
		want   string
	}{
		"a branch of the set":              {func(w *world) { w.Appliers[0].Folders[0].URL = fleet }, "", "[backflow/fleet-live-"},
		"a branch of a tenant":             {func(*world) {}, "head: abc", "[shop/platform]"},
		"one that has never been read":     {func(*world) {}, "", "[]"},
		"another branch of the repository": {func(w *world) { w.Appliers[0].Folders[0].Revision = "next" }, "head: abc", "[]"},
		"a stamp of another namespace":     {func(w *world) { w.Appliers[0].ID.Namespace = "team" }, "head: abc", "[]"},
		"an applier made by hand":          {func(w *world) { w.Appliers[2].Marks.Labels = nil }, "head: abc", "[]"},
		"Argo CD's tracking label": {func(w *world) {
			w.Appliers[0].ID.Tool, w.Appliers[2].ID.Tool = argotool.Tool, argotool.Tool
			w.Appliers[2].Marks.Labels = map[string]string{"app.kubernetes.io/instance": "flux_root"}
		}, "head: abc", "[shop/platform]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addSet("all", "")
			w.Branches = append(w.Branches, parse[v1alpha1.GitBranch](t, "{metadata: {namespace: shop, name: platform}, spec: {url: %q, branch: live}, status: {%s}}", platform, c.status))
			root := w.addApplier("flux/root", "clusters/staging")
			root.Folders[0].URL, root.Folders[0].Revision = platform, "live"
			stamp(root, "root")
			stamp(w.addApplier("flux/apps", "apps"), "root")
			stamp(w.addApplier("flux/web", "web"), "apps")
			c.change(w)
			targets := w.Plans()[0].Targets
			web := targets[slices.IndexFunc(targets, func(t *v1alpha1.GitTarget) bool { return t.Name == "web" })]
			if got := fmt.Sprint(ParentsOf(web)); !strings.HasPrefix(got, c.want) || strings.Contains(got, " ") {
				t.Errorf("the parents are %s, want %s", got, c.want)
			}
		})
	}
}
