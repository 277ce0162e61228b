package object_test

import (
	"strings"
	"testing"

	"backflow.dev/backflow/internal/object"
)

// BenchmarkSnapshot is what a first snapshot does with each object.
func BenchmarkSnapshot(b *testing.B) {
	rules := rules(b, object.Ignore{})
	r := place(b, parse(b, edited(configMap, `b: ""`, "b: "+strings.Repeat("x", 1024))))
	r.create("alice", r.manifest)
	raw := r.raw()
	b.ReportAllocs()
	for b.Loop() {
		if o := r.decode(raw); rules.Mirrors(o) && o.ManagedBy() == "" {
			rules.Document(o)
		}
	}
}

func BenchmarkEdit(b *testing.B) {
	rules := rules(b, object.Ignore{})
	r := place(b, parse(b, deployment))
	first := r.create("alice", r.manifest)
	status := r.patch("kube-controller-manager", `{status: {replicas: 3}}`, "status")
	scaled := r.patch("bob", `{spec: {replicas: 5}}`)
	raw := r.raw()
	for name, run := range map[string]func(){
		"decode":      func() { r.decode(raw) },
		"mirrors":     func() { rules.Mirrors(scaled) },
		"status only": func() { rules.Edit(first, status) },
		"edit":        func() { rules.Edit(status, scaled) },
		"document":    func() { rules.Document(scaled) },
		"merge":       func() { _, err := rules.Merge(r.manifest, status, scaled); check(b, err) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
