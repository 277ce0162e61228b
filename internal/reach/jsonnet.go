package reach

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/applier"
)

// These read Jsonnet, which is never run. A path's literal is empty if the value is computed.
var (
	jsonnetGroup  = regexp.MustCompile(`(kustomize\.toolkit\.fluxcd|argoproj)\.io/(v\d|["'%])`)
	jsonnetKind   = regexp.MustCompile(`["'](Kustomization|Application|ApplicationSet)["']`)
	jsonnetImport = regexp.MustCompile(`import\s*["']([^"']+)["']`)
	jsonnetPath   = regexp.MustCompile(`(?:\bpath["']?\s*(?::+|=)|withPath\()\s*(?:["']([^"'%\\]*)["']\s*[,;)}])?|\bpath\+:|valueFiles|\.(?:json|ya?ml)["']`)
)

// script is what a file of Jsonnet names.
type script struct {
	group, kind    bool
	imports, paths [][]string
}

func isJsonnet(name string) bool {
	return path.Ext(name) == ".jsonnet" || path.Ext(name) == ".libsonnet"
}

func readScript(text string) *script {
	return &script{jsonnetGroup.MatchString(text), jsonnetKind.MatchString(text), jsonnetImport.FindAllStringSubmatch(text, -1), jsonnetPath.FindAllStringSubmatch(text, -1)}
}

// scripted returns an applier for each program that names one, itself or in its imports. It may take any folder, unless all paths are literals.
func scripted(scripts map[string]*script) (all []applier.Declaration) {
	named := map[string][]string{}
	for name := range scripts {
		named[path.Base(name)] = append(named[path.Base(name)], name)
	}
	for entry, own := range scripts {
		if path.Ext(entry) != ".jsonnet" || strings.Contains("/"+entry, "/vendor/") {
			continue
		}
		var whole script
		for files, i := []string{entry}, 0; i < len(files); i++ {
			s := scripts[files[i]]
			whole.group, whole.kind, whole.paths = whole.group || s.group, whole.kind || s.kind, append(whole.paths, s.paths...)
			for _, match := range s.imports {
				files = union(files, imported(match[1], files[i], named[path.Base(match[1])])...)
			}
		}
		if !whole.group || !whole.kind {
			continue
		}
		d := applier.Declaration{File: entry, Name: applier.Unknown}
		for i, match := range whole.paths {
			dir := path.Join(".", match[1])
			// An import may list the folders of all clusters. A placeholder keeps such a path from hiding their roots.
			if dir == "." || i >= len(own.paths) && len(whole.paths) > 1 {
				dir = path.Join(dir, applier.Unknown)
			}
			d.Folders = append(d.Folders, applier.Folder{Path: dir})
		}
		if d.Folders == nil {
			d.Folders = []applier.Folder{{Path: applier.Unknown}}
		}
		all = append(all, d)
	}
	return all
}

// imported narrows the files with an import's base name to the one beside the importer, or else to those that end as it does, if any.
func imported(name, importer string, files []string) []string {
	if beside := path.Join(path.Dir(importer), name); slices.Contains(files, beside) {
		return []string{beside}
	}
	if fitting := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !strings.HasSuffix("/"+file, path.Join("/", name)) }); len(fitting) > 0 {
		return fitting
	}
	return files
}
