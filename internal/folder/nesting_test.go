package folder_test

import (
	"cmp"
	"strings"
	"testing"

	kustomize "sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

func TestWhichFilesNestedFoldersShare(t *testing.T) {
	const inner, own = "apps/shop/cart/app", "apps/shop/cart/ks.yaml"
	patched := render.Context{Patches: []kustomize.Patch{{Patch: "[{op: add, path: /data/x, value: z}]", Target: &kustomize.Selector{}}}}
	for name, test := range map[string]struct {
		outer   files
		context render.Context
		want    string
	}{
		"a root that lists its own":              {outer: files{"apps/kustomization.yaml": "resources: [shop/cart/ks.yaml]\n"}},
		"a kustomization for each namespace":     {outer: files{"apps/shop/kustomization.yaml": "resources: [cart/ks.yaml]\n"}},
		"the same, with the applier's patches":   {outer: files{"apps/shop/kustomization.yaml": "resources: [cart/ks.yaml]\n", "apps/b.yaml": bare("b", "one")}, context: patched},
		"a root that takes in everything":        {want: inner},
		"the same, with the patches":             {context: patched, want: inner},
		"a root that lists the inner folder too": {outer: files{"apps/kustomization.yaml": "resources: [shop/cart/app]\n"}, want: inner + "/a.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			content := test.outer.with(files{own: bare("ks", "one"), inner + "/kustomization.yaml": "resources: [a.yaml]\n", inner + "/a.yaml": bare("a", "one")})
			outer, nested := open(t, "apps", content), open(t, inner, content)
			test.context.Tool, test.context.Path = cmp.Or[render.Tool](test.context.Tool, flux.Builder{}), "apps"
			outer.config.Context, outer.config.Nested = &test.context, func(name string) bool { return strings.HasPrefix(name, inner) }
			outer.reopen()
			equal(t, "shared", outer.Shares(nested.Folder), test.want)
			equal(t, "the other way round", nested.Shares(outer.Folder), test.want)
			equal(t, "an edit in the inner folder counts for the outer", outer.Reads([]string{inner + "/a.yaml"}), test.want != "")
			equal(t, "one of its own file does", outer.Reads([]string{own}), true)
		})
	}
}

func TestAnOuterFolderFollowsItsFileInsideAnInnerOne(t *testing.T) {
	const own = "apps/cart/application.yaml"
	content := files{own: bare("application", "one"), "apps/cart/a.yaml": bare("a", "one")}
	outer := open(t, "apps", content)
	outer.config.Nested = func(name string) bool { return strings.HasPrefix(name, "apps/cart") }
	outer = outer.under(render.Context{Tool: argocd.Builder{Directory: argocd.Directory{Recurse: true, Include: "*/application.yaml"}}})
	equal(t, "its own", outer.Reads([]string{own}), true)
	equal(t, "the inner one's", outer.Reads([]string{"apps/cart/a.yaml"}), false)
	inner := open(t, "apps/cart", content)
	equal(t, "shared", outer.Shares(inner.Folder), own)
	inner = inner.under(render.Context{Tool: argocd.Builder{Directory: argocd.Directory{Exclude: "application.yaml"}}})
	equal(t, "shared, once that leaves it out", outer.Shares(inner.Folder), "")
}

func TestAdoptionCommitsNothingOfWhatWasAppliedByHand(t *testing.T) {
	withEachApplier(t, holding("a", "value: newer"), func(t *testing.T, a *applied) {
		before := a.files()
		a.config.Adopts = func(*object.Object) bool { return false }
		a.reopen()
		v := a.sinceBase(model.AgreementUnknown, false, configMap(t, "a", "older"), configMap(t, "b", "one"))
		if a.expect(before); len(v.Doubts) != 1 || v.Doubts[0].Reason != model.ReasonDrift {
			t.Errorf("the verdict is %+v", v)
		}
	})
}
