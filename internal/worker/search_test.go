package worker

import (
	"testing"

	"github.com/go-logr/logr"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

func TestWhichNomineeIsChosen(t *testing.T) {
	const gone = "gone"
	// An applier goes by the name of the folder that it builds.
	named := func(root string) object.Applier {
		if root == "" {
			return object.Applier{}
		}
		return object.Applier{Tool: fluxtool.Tool, Namespace: "flux-system", Name: root}
	}
	for name, test := range map[string]struct {
		has, documented, want string
		candidates            []string
	}{
		"the innermost":                       {candidates: []string{".", "a/shop", "a"}, want: "a/shop"},
		"a parent":                            {candidates: []string{".", "a"}, want: "a"},
		"an includer before a parent":         {candidates: []string{"a", "z", "."}, want: "z"},
		"the folder before an includer":       {candidates: []string{"clusters/production", "a/shop"}, want: "a/shop"},
		"one further in":                      {has: ".", candidates: []string{"a"}, want: "a"},
		"none further out":                    {has: "a", candidates: []string{"."}, want: "a"},
		"no parent of one that is gone":       {has: gone, candidates: []string{"a"}, want: gone},
		"a successor for the folder":          {has: gone, candidates: []string{"a", "a/shop"}, want: "a/shop"},
		"a parent that has taken its objects": {has: gone, documented: "a", candidates: []string{"a"}, want: "a"},
	} {
		w := &worker{options: Options{Observer: deafWorld{}}, followers: map[object.Applier]*follower{}}
		if test.has != "" && test.has != gone {
			w.followers[named(test.has)] = &follower{state: applier.State{Roots: []*render.Context{{Path: test.has}}}}
		}
		id := object.ID{Kind: "ConfigMap", Name: "a"}
		shop := &target{Target: &Target{Folder: folder.Config{Path: "a/shop", Applier: named(test.has)}}, log: logr.Discard(), rivals: rivals{
			live: map[model.CollectionID]map[object.ID]object.Applier{"cm": {id: named(test.documented)}}, holdings: holdings{documented: map[object.ID]bool{id: true}},
		}}
		shop.restartSearch()
		var candidates []candidate
		for _, root := range test.candidates {
			candidates = append(candidates, candidate{id: named(root), stamp: named(root), root: &render.Context{Path: root}})
		}
		if w.choose(shop, candidates, nil); shop.search.found != named(test.want) {
			t.Errorf("%s: it has %s", name, shop.search.found)
		}
	}
}
