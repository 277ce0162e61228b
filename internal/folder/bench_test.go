package folder_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/snapshot"
)

type emptyRepository struct{}

func (emptyRepository) Stat(string) (gitrepo.Entry, error)   { return gitrepo.Entry{}, fs.ErrNotExist }
func (emptyRepository) List(string) ([]gitrepo.Entry, error) { return nil, nil }
func (emptyRepository) Read(string) ([]byte, error)          { return nil, fs.ErrNotExist }

// BenchmarkFirstSnapshot plans the files of ConfigMaps of 1 KiB.
func BenchmarkFirstSnapshot(b *testing.B) {
	const manifest = `{"metadata": {"name": "item-%06d", "namespace": "shop", "managedFields": [{"manager": "kubectl", "operation": "Update",
		"apiVersion": "v1", "fieldsV1": {"f:data": {".": {}, "f:payload": {}, "f:value": {}}}}]}, "data": {"payload": %q, "value": "first"}}`
	rules, err := object.NewRules(object.Ignore{})
	check(b, err)
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("objects=", n), func(b *testing.B) {
			objects := make([]*object.Object, n)
			for i := range objects {
				objects[i], err = object.Decode(types["ConfigMap"], fmt.Appendf(nil, manifest, i, strings.Repeat("x", 1024)))
				check(b, err)
			}
			b.ReportAllocs()
			for b.Loop() {
				f, err := folder.Open(emptyRepository{}, folder.Config{Path: "apps/shop", Namespace: namespace, Rules: rules})
				check(b, err)
				snapshot.NewPlanner(f, nil).Snapshots([]snapshot.Snapshot{snapshotOf("ConfigMap", objects...)}, false)
				plan, err := f.TakePlan()
				check(b, err)
				equal(b, "files", len(plan.Files), n)
			}
		})
	}
}
