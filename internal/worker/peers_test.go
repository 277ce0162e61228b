package worker

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/watch"
)

func TestWhichTargetAnswersForANewObject(t *testing.T) {
	rules, err := object.NewRules(object.Ignore{})
	if err != nil {
		t.Fatal(err)
	}
	ps := newPeers()
	var targets []*Target
	for _, name := range []string{"a", "b", "c"} {
		target := &Target{
			Name: types.NamespacedName{Namespace: "backflow", Name: name}, Cluster: Cluster{Cluster: &watch.Cluster{}},
			Folder: folder.Config{Rules: rules, Applier: object.Applier{Tool: fluxtool.Tool, Namespace: "flux", Name: name}},
		}
		target.AddCollection(watch.Scope{Resource: watch.Resource{Kind: "ConfigMap"}, Namespace: "shop"}, object.Selector{})
		ps.set(target)
		targets = append(targets, target)
	}
	expect := func(name, named, want string) {
		t.Helper()
		o, err := object.Decode(&object.Type{Version: "v1", Kind: "ConfigMap", Namespaced: true},
			[]byte(`{"metadata": {"namespace": "shop", "name": "`+name+`", "uid": "`+name+`", "annotations": {"backflow.dev/target": "`+named+`"}}}`))
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, target := range targets {
			if home := ps.home(target, o, true); home.Here && home.Undecided != "" {
				got += "waits in " + target.Name.Name
			} else if home.Here {
				got += target.Name.Name
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	expect("stray", "", "waits in a")
	expect("named", "backflow/c", "c")
	expect("misnamed", "d", "waits in a")
	targets[0].Policy.Suspended = true
	expect("while-suspended", "", "waits in b")
	ps.update(targets[2].Name, func(p *peer) {
		p.inventory = map[object.ID]bool{{Kind: "ConfigMap", Namespace: "shop", Name: "replaced"}: true}
	})
	expect("replaced", "", "c")
}
