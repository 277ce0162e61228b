package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

const (
	namespace = "shop"
	branch    = "main"
	// shopPath is the overlay that is applied and mirrored.
	shopPath = "shop/production"
)

//go:embed shop
var shop embed.FS

// mirrorManifests are all that Backflow needs to be told.
const mirrorManifests = `apiVersion: backflow.dev/v1alpha1
kind: GitBranch
metadata: {name: main}
spec:
  url: %s
  commit: {window: 500ms}
---
apiVersion: backflow.dev/v1alpha1
kind: GitTarget
metadata: {name: shop}
spec:
  gitBranchRef: {name: main}
  path: ` + shopPath + `
  collections:
  - resources: [deployments, services, configmaps]
`

// shopFiles returns the repository's first files, by path.
func shopFiles() (map[string]string, error) {
	files := map[string]string{}
	return files, fs.WalkDir(shop, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := shop.ReadFile(name)
		files[name] = string(content)
		return err
	})
}

// render does what kustomize build does with the overlay.
func render(files map[string]string) (string, error) {
	disk := filesys.MakeFsInMemory()
	for name, content := range files {
		if err := disk.WriteFile("/"+name, []byte(content)); err != nil {
			return "", err
		}
	}
	objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, "/"+shopPath)
	if err != nil {
		return "", fmt.Errorf("building %s: %w", shopPath, err)
	}
	stream, err := objects.AsYaml()
	return string(stream), err
}

// apply does what kubectl apply --server-side does, in the shop's namespace.
func apply(ctx context.Context, c client.Client, stream string) error {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(stream))
	for {
		var o unstructured.Unstructured
		if err := decoder.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		o.SetNamespace(namespace)
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(&o)); err != nil {
			return fmt.Errorf("applying %s %s: %w", o.GetKind(), o.GetName(), err)
		}
	}
}
