package source

import (
	"path"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/yamledit"
)

// IsManifestName reports whether a file may hold manifests.
func IsManifestName(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return false
}

// ListItems returns the items of a document that is a List.
func ListItems(doc object.Fields) ([]any, bool) {
	kind, _ := doc["kind"].(string)
	items, hasItems := doc["items"].([]any)
	return items, hasItems && strings.HasSuffix(kind, "List")
}

// NewFile returns an empty one, in the format that its name says.
func NewFile(name string) *yamledit.File {
	if path.Ext(name) == ".json" {
		return yamledit.NewJSON()
	}
	file, _ := yamledit.Parse(nil)
	return file
}

// IsEmpty reports whether a file has no values.
func IsEmpty(file *yamledit.File) bool {
	for i := range file.Len() {
		if value, _ := file.Value(i); value != nil {
			return false
		}
	}
	return true
}

// IsSpent reports whether a file has nothing left but a header.
func IsSpent(file *yamledit.File) bool {
	for i := range file.Len() {
		if value, err := file.Value(i); value != nil || err != nil || i > 0 && strings.Contains(file.Text(i), "#") {
			return false
		}
	}
	return true
}

// Problem returns an error from editing a file as the problem of an object.
func Problem(id object.ID, file string, err error) *model.Problem {
	located := yamledit.Locate(err)
	return &model.Problem{Object: id, File: file, Line: located.Line, Reason: located.Reason}
}
