package main_test

import (
	"net/http"
	"strings"
	"testing"
)

// documents returns a hand-written file for each name.
func documents(names ...string) files {
	content := files{}
	for _, name := range names {
		content["shop/"+name+".yaml"] = handWritten(name, "one")
	}
	return content
}

func TestPruneIsOffByDefault(t *testing.T) {
	u := newUser(t)
	u.ConfigMap("a", "one")
	u.write(documents("a", "b"))
	u.run(0, "diff --resources cm shop").complains("/b is not in the cluster", "--prune")
	u.run(0, "export --resources cm shop")
	u.expect(documents("a", "b"))

	u.run(1, "diff --resources cm --prune shop")
	u.run(0, "export --resources cm --prune shop").prints("removed shop/b.yaml\n1 object read, 1 file changed\n")
	u.expect(documents("a"))
}

func TestPruneNeverTrustsAnEmptyList(t *testing.T) {
	u := newUser(t)
	u.write(documents("a"))
	u.run(1, "export --resources cm --prune --prune-max-percent 100 shop").complains("not pruning configmaps", "by hand")
	u.expect(documents("a"))
}

func TestPruneStopsAtAShare(t *testing.T) {
	u := newUser(t)
	u.ConfigMap("a", "one")
	u.write(documents("a", "b", "c"))
	u.run(1, "export --resources cm --prune shop").complains("2 of 3", "--prune-max-percent")
	u.expect(documents("a", "b", "c"))
	u.run(0, "export --resources cm --prune --prune-max-percent 70 shop")
	u.expect(documents("a"))
}

func TestPruneKeepsWhatIsOutOfScope(t *testing.T) {
	u := newUser(t)
	u.ConfigMap("a", "one")
	u.ConfigMap("unselected", "one")
	u.Patch("ConfigMap/a", "metadata: {labels: {app: web}}")
	labelled := strings.NewReplacer("}", ", labels: {app: web}}")
	before := files{
		"a.yaml":          labelled.Replace(handWritten("a", "one")),
		"unselected.yaml": labelled.Replace(handWritten("unselected", "one")),
		"elsewhere.yaml":  labelled.Replace(handWritten("b, namespace: elsewhere", "one")),
		"unlabelled.yaml": handWritten("c", "one"),
		"account.yaml":    "{apiVersion: v1, kind: ServiceAccount, metadata: {name: d, labels: {app: web}}}\n",
	}
	u.write(before)
	u.run(0, "export --resources cm -l app=web --prune --prune-max-percent 100 .")
	u.expect(before)
}

func TestPruneNeedsADirectRead(t *testing.T) {
	u := newUser(t)
	u.ConfigMap("a", "one")
	u.write(documents("a", "b"))
	u.throughProxy().Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/configmaps/b") {
			http.Error(w, "down", http.StatusServiceUnavailable)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	u.run(1, "export --resources cm --prune shop").complains("not pruning configmaps", "unavailable")
	u.expect(documents("a", "b"))
}

func TestPruneIgnoresANamespaceThatIsGoing(t *testing.T) {
	u := newUser(t)
	u.ConfigMap("a", "one")
	u.write(documents("a", "b"))
	u.Delete("Namespace/" + u.Namespace)
	u.run(1, "export --resources cm --prune shop").complains("is being deleted")
	u.expect(documents("a", "b"))
}
