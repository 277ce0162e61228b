package operator_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

var (
	// A page has YAML in fences, and in the here-documents of its shell examples.
	yamlBlock     = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```|<<'?EOF'?\n(.*?)^EOF$")
	yamlSeparator = regexp.MustCompile(`(?m)^---.*\n`)
	ownAPIVersion = regexp.MustCompile(`apiVersion: *"?backflow\.dev/`)
)

func TestTheManualsManifestsAreValid(t *testing.T) {
	s := shared(t)
	for _, pattern := range []string{"README.md", "docs/*.md", "config/samples/*.yaml"} {
		names, err := filepath.Glob(filepath.Join("..", "..", pattern))
		s.Must(err)
		if len(names) == 0 {
			t.Errorf("there is no %s", pattern)
		}
		for _, name := range names {
			text, err := os.ReadFile(name)
			s.Must(err)
			whole := 0
			for _, document := range yamlDocuments(name, string(text)) {
				whole += len(ownAPIVersion.FindAllString(document, -1))
				o, err := manifestOf(document)
				if o != nil {
					o.SetNamespace(s.Namespace)
					// The server validates before it looks for the name, which another test may be using.
					err = client.IgnoreAlreadyExists(s.Client.Create(t.Context(), o, client.DryRunAll, client.FieldValidation("Strict")))
				}
				if err != nil {
					t.Errorf("%s: %v\n%s", name, err, document)
				}
			}
			if all := len(ownAPIVersion.FindAll(text, -1)); whole != all {
				t.Errorf("%s has %d manifests outside a yaml fence or a here-document", name, all-whole)
			}
		}
	}
}

func yamlDocuments(name, text string) (documents []string) {
	if !strings.HasSuffix(name, ".md") {
		return yamlSeparator.Split(text, -1)
	}
	for _, match := range yamlBlock.FindAllStringSubmatch(text, -1) {
		expanded := strings.ReplaceAll(match[2], "$PROVIDER", "github") // as the tutorials' shell would
		documents = append(documents, yamlSeparator.Split(match[1]+expanded, -1)...)
	}
	return documents
}

// manifestOf returns nil for what is not Backflow's. An excerpt that begins
// with "spec:" or "applier:" is a GitTarget's, and is completed to one.
func manifestOf(document string) (*unstructured.Unstructured, error) {
	if strings.HasPrefix(document, "applier:") {
		document = "spec:\n  " + strings.ReplaceAll(document, "\n", "\n  ")
	}
	excerpt := strings.HasPrefix(document, "spec:")
	if !excerpt && !ownAPIVersion.MatchString(document) {
		return nil, nil
	}
	var fields map[string]any
	if err := yaml.UnmarshalStrict([]byte(document), &fields); err != nil {
		return nil, err
	}
	if excerpt {
		spec := map[string]any{
			"gitBranchRef": map[string]any{"name": "main"}, "path": "apps/shop",
			"collections": []any{map[string]any{"resources": []any{"configmaps"}}},
		}
		given, _ := fields["spec"].(map[string]any)
		maps.Copy(spec, given)
		fields = map[string]any{"apiVersion": "backflow.dev/v1alpha1", "kind": "GitTarget", "metadata": map[string]any{"name": "shop"}, "spec": spec}
	}
	return &unstructured.Unstructured{Object: fields}, nil
}
