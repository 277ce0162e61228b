package worker

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

func TestWhatAnApplierHasYetToApply(t *testing.T) {
	const mirrored, byHand = "Edit\n\nBackflow-Author: unknown", "Edit"
	argo, backflow := object.Applier{Tool: argotool.Tool, Name: "shop"}, object.Author{Email: "backflow@example.org"}
	for name, c := range map[string]struct {
		root, file, message, committer string
		want                           model.Touch
	}{
		"our edit":                      {"apps/shop", "apps/shop/a.yaml", mirrored, backflow.Email, model.Touch{Marked: true, Target: "shop", Built: true}},
		"a person's":                    {"apps/shop", "apps/shop/a.yaml", byHand, backflow.Email, model.Touch{Target: "shop", Built: true}},
		"a cherry-pick of ours":         {"apps/shop", "apps/shop/a.yaml", mirrored, "ada@example.org", model.Touch{Target: "shop", Built: true}},
		"a person's, elsewhere":         {"apps/shop", "base/a.yaml", byHand, "ada@example.org", model.Touch{}},
		"another target's, in the root": {"apps", "apps/blog/a.yaml", mirrored, backflow.Email, model.Touch{Marked: true, Built: true, MayBeBuilt: true}},
		"one's that has no consent":     {"apps", "apps/wiki/a.yaml", mirrored, backflow.Email, model.Touch{Marked: true, Target: "wiki", Built: true, MayBeBuilt: true}},
		"another target's, elsewhere":   {"apps", "infra/a.yaml", mirrored, backflow.Email, model.Touch{Marked: true, MayBeBuilt: true}},
		"what may be the root's base":   {"apps", "base/a.yaml", byHand, "ada@example.org", model.Touch{MayBeBuilt: true}},
		"a README":                      {"apps", "README.md", byHand, "ada@example.org", model.Touch{}},
	} {
		t.Run(name, func(t *testing.T) {
			w := writerWith(t, "apps/shop/a.yaml", "# first\n")
			applied, who := revision(w.at), gitrepo.Signature{Email: c.committer}
			var err error
			if w.at, err = w.repo.Commit(w.at, []gitrepo.Change{{Path: c.file, Content: []byte("# second\n")}},
				gitrepo.CommitInfo{Author: who, Committer: who, Message: c.message}); err != nil {
				t.Fatal(err)
			}
			j := &job{
				branch: Branch{Committer: backflow},
				fetch:  &model.Fetch{Locate: map[object.Applier]model.Revisions{argo: {Applied: applied}}, Heads: []model.Revision{applied, revision(w.at)}},
				targets: map[model.TargetID]*Target{
					"shop": {Name: types.NamespacedName{Namespace: "shop"}, Folder: folder.Config{Path: "apps/shop", Applier: argo}},
					"wiki": {Name: types.NamespacedName{Namespace: "wiki"}, Folder: folder.Config{Path: "apps/wiki", Applier: argo}},
				},
				byApplier: map[object.Applier][]model.TargetID{argo: {"shop", "wiki"}},
				appliers: map[object.Applier]applier.State{argo: {
					ApplierState: model.ApplierState{UID: "1"}, Roots: []*render.Context{{Path: c.root}}, Allowed: []string{"shop"},
				}},
			}
			if w.surveys, err = w.survey(t.Context(), j, gitrepo.Tip{Commit: w.at, Exists: true}, false); err != nil {
				t.Fatal(err)
			}
			w.openAppliedFolders(j)
			want := model.Standing{Applied: model.Location{OnBranch: true, After: applied}, Touches: []model.Touch{c.want}}
			if got := w.standings(j)[argo]; !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}
