package folder_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/snapshot"
)

func writtenIn(namespace, name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: %s}\n", name, namespace)
}

// inEachLayout opens the files as loose manifests, and as a kustomization.
func inEachLayout(t *testing.T, content files, test func(*testing.T, *repository)) {
	kustomization := "resources:\n"
	for name := range content {
		kustomization += "- " + name + "\n"
	}
	for name, content := range map[string]files{"loose": content, "kustomize": content.with(files{"kustomization.yaml": kustomization})} {
		t.Run(name, func(t *testing.T) {
			r := open(t, ".", content)
			r.config.Namespace = ""
			r.reopen()
			test(t, r)
		})
	}
}

func TestASnapshotOfAllNamespacesSpeaksForThoseItSelects(t *testing.T) {
	content := files{
		"a.yaml": writtenIn("billing", "a"), "b.yaml": writtenIn("private", "b"),
		"c.yaml": written("c", "one"), "d.yaml": written("d", "one"),
	}
	inEachLayout(t, content, func(t *testing.T, r *repository) {
		before := r.files()
		v := r.Snapshots([]snapshot.Snapshot{{
			Scope:    folder.Scope{Type: types["ConfigMap"], Selectors: []object.Selector{{Namespaces: sets.New("shop", "billing")}}},
			Contents: model.Contents{Objects: []*object.Object{configMap(t, "c", "two")}},
		}}, false, nil)[0]
		equal(t, "absent", v.Absent, []object.ID{{Kind: "ConfigMap", Namespace: "billing", Name: "a"}})
		says(t, v, "refused configmap shop/c: c.yaml:1: its document names no namespace")
		r.expect(before)
	})
}

func TestADocumentThatOthersNeedOutlivesItsObject(t *testing.T) {
	for _, test := range []struct {
		needed, needing     object.ID
		document, dependent string
	}{{
		needed: object.ID{Kind: "Namespace", Name: "shop"}, document: "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n",
		needing: idOf("ConfigMap", "a"), dependent: writtenIn("shop", "a"),
	}, {
		needed: object.ID{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: "widgets.example.com"},
		document: "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\n" +
			"spec: {group: example.com, names: {kind: Widget}}\n",
		needing: idOf("Widget", "a"), dependent: "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a, namespace: shop}\n",
	}} {
		content := files{"needed.yaml": test.document, "needing.yaml": test.dependent, "other.yaml": writtenIn("billing", "b")}
		inEachLayout(t, content, func(t *testing.T, r *repository) {
			before := r.files()
			says(t, r.Remove([]object.ID{test.needed}), "refused "+test.needed.String()+": needed.yaml:1: 1 of the folder's documents")
			r.expect(before)
			says(t, r.Remove([]object.ID{test.needing}))
			says(t, r.Remove([]object.ID{test.needed}))
			r.commit()
			equal(t, "what is left", r.files().with(nil, "kustomization.yaml"), files{"other.yaml": content["other.yaml"]})
		})
	}
}
