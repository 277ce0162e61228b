package check

import (
	"bytes"
	"cmp"
	"path"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/workspace"
)

var (
	manifestName = regexp.MustCompile(`\.(ya?ml|json)$`)
	// forReleases spares parsing the files that no release can need.
	forReleases = regexp.MustCompile(`toolkit\.fluxcd\.io/|argoproj\.io/|kind"?: *["']?ConfigMap`)
)

// standIns returns the documents of a repository that a release would read from the cluster. It passes over what cannot be read.
func standIns(files workspace.Files) (found helm.Documents) {
	entries, _ := files.List(".")
	for _, entry := range entries {
		if !manifestName.MatchString(entry.Path) || entry.Size > workspace.MaxFileSize {
			continue
		}
		content, _ := files.Read(entry.Path)
		if !forReleases.Match(content) {
			continue
		}
		for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(content)); ; {
			var document unstructured.Unstructured
			if decoder.Decode(&document.Object) != nil {
				break
			}
			if document.GetName() != "" {
				found = append(found, document.Object)
			}
		}
	}
	return found
}

// application returns one that installs a chart's folder with its own values.
func application(dir, namespace string) object.Fields {
	name := "release"
	if dir != "." {
		name = path.Base(dir)
	}
	return object.Fields{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": object.Fields{"name": name},
		"spec": object.Fields{"source": object.Fields{"path": dir}, "destination": object.Fields{"namespace": cmp.Or(namespace, "default")}},
	}
}
