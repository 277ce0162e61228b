package charts

import (
	"embed"
	"io/fs"
	"os"
	"testing"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

//go:embed all:store
var store embed.FS

// Created returns the files of the chart that `helm create` writes, at version 0.1.0.
func Created(t testing.TB, name string) map[string]string {
	t.Helper()
	dir, err := chartutil.Create(name, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return filesIn(t, os.DirFS(dir))
}

// Store returns the files of the chart "store", at version 1.0.0. It has a subchart, a
// checksum annotation, a random password, and an image tag that two workloads share.
func Store(t testing.TB) map[string]string {
	t.Helper()
	dir, _ := fs.Sub(store, "store") // the name is valid
	return filesIn(t, dir)
}

func filesIn(t testing.TB, dir fs.FS) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(dir, name)
		files[name] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}
