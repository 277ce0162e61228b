package applier

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/yamledit"
)

// Unknown stands for text that the repository does not tell.
const Unknown = "${unknown}"

// Placeholder matches a variable, or an expression of a template as Helm, Argo CD and the Flux Operator write them.
var Placeholder = regexp.MustCompile(`\$\{.*?\}|\{\{.*?\}\}|<<.*?>>`)

// Document is an object as a file of a repository has it.
type Document struct {
	*unstructured.Unstructured
	File string
}

// Declaration is what the documents of a repository say of an applier. Any text in it may have placeholders, and a path may be a glob.
type Declaration struct {
	File, Name string
	// Kind and Namespace are those of its document.
	Kind, Namespace string
	// A folder has no URL if its source is in no file.
	Folders []Folder
	// Flat is set if it takes no files from subfolders that no kustomization lists.
	Flat bool
	// Revisions are those that a patch has some other applier follow.
	Revisions []string
}

// Pinned stands for a revision that is no branch.
const Pinned = "refs/tags/"

var declaringKey = regexp.MustCompile(`(?:path|\bref|targetRevision)["']?\s*:`)

// EachMap visits a value's maps, also those in YAML within a string. An applier may be any of them: a template, a chart's values or a patch.
func EachMap(value any, visit func(object.Fields)) {
	object.Each(value, func(_ string, value any) {
		if m, isMap := value.(object.Fields); isMap {
			visit(m)
		}
		if text, _ := value.(string); declaringKey.MatchString(text) {
			file, err := yamledit.Parse([]byte(text))
			for i := 0; err == nil && i < file.Len(); i++ {
				if inner, _ := file.Value(i); !object.IsScalar(inner) {
					EachMap(inner, visit)
				}
			}
		}
	})
}

// Patched returns what a map declares, if it is a JSON patch operation or a replacement's target that sets a field with a folder or a revision.
func (d Document) Patched(m object.Fields, folder, revision *regexp.Regexp) (all []Declaration) {
	declare := func(field, value string) {
		if folder.MatchString(field) {
			all = append(all, Declaration{File: d.File, Name: Unknown, Folders: []Folder{{Path: value}}})
		} else if revision.MatchString(field) {
			all = append(all, Declaration{File: d.File, Revisions: []string{value}})
		}
	}
	pointer, _ := m["path"].(string)
	object.Each(m["value"], func(_ string, value any) {
		if text, isText := value.(string); isText {
			declare(strings.TrimPrefix(pointer, "/"), text)
		}
	})
	for _, target := range object.AsList(m["fieldPaths"]) {
		text, _ := target.(string)
		declare(text, Unknown)
	}
	return all
}
