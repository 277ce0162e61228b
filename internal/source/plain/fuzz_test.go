package plain

import (
	"testing"

	"backflow.dev/backflow/internal/object"
)

// FuzzDamage checks that no text around a manifest hides it in a broken file.
func FuzzDamage(f *testing.F) {
	f.Add("a: [name:", "kind 'b")
	f.Fuzz(func(t *testing.T, before, after string) {
		x := newIndex(nil)
		x.addDamage("a.yaml", before+"\nkind: ConfigMap\nmetadata:\n  name: web\n"+after, 0, "")
		if !x.damaged["a.yaml"][0].mayHold(object.ID{Kind: "ConfigMap", Name: "web"}) {
			t.Errorf("the object is missed between %q and %q", before, after)
		}
	})
}
