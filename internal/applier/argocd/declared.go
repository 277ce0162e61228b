package argocd

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/object"
)

const sourceField = `^spec.(template.spec.)?(source|sources.[^./]+).`

var (
	pathField     = regexp.MustCompile(sourceField + "path$")
	revisionField = regexp.MustCompile(sourceField + "targetRevision$")
)

// Declared returns the Applications that the documents of a repository are, make or patch.
func Declared(docs []applier.Document) (all []applier.Declaration) {
	for _, doc := range docs {
		name := applier.Unknown
		if doc.GetKind() == "Application" {
			name = doc.GetName()
		}
		applier.EachMap(doc.Object, func(m object.Fields) {
			all = append(all, doc.Patched(m, pathField, revisionField)...)
			if revision, moves := m["targetRevision"].(string); moves && m["repoURL"] == nil {
				all = append(all, applier.Declaration{File: doc.File, Revisions: []string{revision}}) // it is a merge patch
			}
			if m["source"] == nil && m["sources"] == nil {
				return
			}
			for _, sources := range generated(doc, object.Fields{"source": m["source"], "sources": m["sources"]}) {
				app := &manifest{}
				text, _ := json.Marshal(object.Respell(sources, "", "", unpin)) // it was read from YAML
				_ = json.Unmarshal(text, &app.Spec)                             // this skips a field of another type, which may be a variable
				if slices.ContainsFunc(app.Spec.all(), func(s source) bool {
					return s.Path != "" || s.Chart != "" || s.RepoURL != "" && name != applier.Unknown
				}) {
					var l applier.Listing
					app.describe(&l)
					recurses := slices.ContainsFunc(app.Spec.all(), func(s source) bool { return s.Directory.Recurse })
					all = append(all, applier.Declaration{File: doc.File, Name: name, Kind: doc.GetKind(), Namespace: doc.GetNamespace(), Folders: l.Folders, Flat: !recurses})
				}
			}
		})
	}
	return all
}

// unpin keeps a source at a commit among the folders, since a patch may move it.
func unpin(text, _, key string) string {
	if key == "targetRevision" && isCommit(text) {
		return applier.Pinned + text
	}
	return text
}

// generated returns a part of a document once for each set of parameters that its generators spell out. Other placeholders stay.
func generated(doc applier.Document, template object.Fields) (all []any) {
	generators := object.AsList(object.AsMap(doc.Object["spec"])["generators"])
	if len(generators) == 0 {
		return []any{template}
	}
	for _, generator := range generators {
		for _, given := range parameters(object.AsMap(generator)) {
			all = append(all, object.Respell(template, "", "", func(text, _, _ string) string {
				return applier.Placeholder.ReplaceAllStringFunc(text, func(expression string) string {
					if value, known := given[strings.Trim(expression, "{}. ")].(string); known {
						return value
					}
					return expression
				})
			}))
		}
	}
	return all
}

// parameters returns at least one set, which is empty for a generator that asks something outside its own document.
func parameters(generator object.Fields) (all []object.Fields) {
	folder := func(glob string) {
		all = append(all, object.Fields{"path": glob, "path.path": glob, "path.basename": path.Base(glob)})
	}
	for _, element := range object.AsList(object.AsMap(generator["list"])["elements"]) {
		all = append(all, object.AsMap(element))
	}
	git := object.AsMap(generator["git"])
	for _, entry := range object.AsList(git["directories"]) {
		if glob, _ := object.AsMap(entry)["path"].(string); object.AsMap(entry)["exclude"] != true {
			folder(glob)
		}
	}
	for _, entry := range object.AsList(git["files"]) {
		glob, _ := object.AsMap(entry)["path"].(string)
		folder(strings.ReplaceAll(path.Dir(glob), "**", applier.Unknown))
	}
	// Either half of a matrix gives a pattern that covers all that the two make together.
	for _, half := range object.AsList(object.AsMap(generator["matrix"])["generators"]) {
		if all == nil || object.AsMap(half)["git"] != nil {
			all = parameters(object.AsMap(half))
		}
	}
	if all == nil || object.AsMap(generator["list"])["elementsYaml"] != nil {
		return []object.Fields{nil}
	}
	return all
}
