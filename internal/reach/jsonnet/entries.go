package jsonnet

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/applier"
)

// version is that of a chart, and no branch.
var version = regexp.MustCompile(`^v?\d+\.`)

func namesArgo(text string) bool { return strings.Contains(text, "argoproj") }

func namesFlux(text string) bool {
	return strings.Contains(text, "kustomize.toolkit.fluxcd") || strings.Contains(text, ".kustomization")
}

// IsSource reports whether a file is Jsonnet that a person wrote. A generated library only has setters, which are known by their names.
func IsSource(name string) bool {
	return (path.Ext(name) == ".jsonnet" || path.Ext(name) == ".libsonnet") && !strings.Contains("/"+name, "/_gen/")
}

// NamesAppliers reports whether a file may have the kind of one. A program without such a file makes none.
func NamesAppliers(text string) bool { return namesArgo(text) || namesFlux(text) }

func isVendored(name string) bool { return strings.Contains("/"+name, "/vendor/") }

type file struct {
	token
	// imports are the files that it may import.
	imports             []string
	argo, flux, hasData bool
}

// sources are those of a repository. Each is parsed when it is first needed.
type sources struct {
	read   func(name string) string
	named  map[string][]string
	parsed map[string]*file
}

// Declared returns the appliers that the programs among some files may make, each under its entry file.
// Parts are those entries that another imports, and that need not be run by themselves.
func Declared(names []string, read func(name string) string) (all []applier.Declaration, parts map[string]bool) {
	s, parts := sources{read, map[string][]string{}, map[string]*file{}}, map[string]bool{}
	for _, name := range names {
		s.named[path.Base(name)] = append(s.named[path.Base(name)], name)
	}
	for _, entry := range names {
		if path.Ext(entry) != ".jsonnet" || isVendored(entry) {
			continue
		}
		files := s.closure(entry)
		for name := range files {
			// Tanka runs each main.jsonnet.
			if name != entry && path.Base(name) != "main.jsonnet" {
				parts[name] = true
			}
		}
		all = append(all, declared(entry, files)...)
	}
	return all, parts
}

func (s sources) closure(entry string) map[string]*file {
	files := map[string]*file{}
	for queue := []string{entry}; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; files[name] == nil {
			files[name] = s.file(name)
			for _, imported := range files[name].imports {
				queue = append(queue, s.resolve(imported, name, entry)...)
			}
		}
	}
	return files
}

// resolve looks beside the importer and the entry. Failing that, any folder may be a library's.
func (s sources) resolve(imported string, beside ...string) []string {
	candidates := s.named[path.Base(imported)]
	for _, other := range beside {
		if name := path.Join(path.Dir(other), imported); slices.Contains(candidates, name) {
			return []string{name}
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(name string) bool { return !strings.HasSuffix("/"+name, path.Join("/", imported)) })
}

func (s sources) file(name string) *file {
	if s.parsed[name] == nil {
		text := s.read(name)
		f := &file{argo: namesArgo(text), flux: namesFlux(text)}
		// Other people's libraries are large, and would lend their values to every common name.
		if f.argo || f.flux || !isVendored(name) {
			f.token, f.imports = parse(text)
			f.hasData = slices.ContainsFunc(f.imports, func(name string) bool { return slices.Contains([]string{".json", ".yaml", ".yml"}, path.Ext(name)) })
		}
		s.parsed[name] = f
	}
	return s.parsed[name]
}

func declared(entry string, files map[string]*file) (all []applier.Declaration) {
	var argo, flux bool
	for _, f := range files {
		argo, flux = argo || f.argo, flux || f.flux
	}
	if !argo && !flux {
		return nil
	}
	p := &program{bound: map[string][]expression{}, uses: map[string][]use{}, active: map[any]bool{}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		p.add(name, files[name].token)
		p.hasData = p.hasData || files[name].hasData
	}
	if folders := p.applications(); argo && folders != nil {
		all = append(all, applier.Declaration{File: entry, Name: applier.Unknown, Folders: folders, Flat: !slices.Contains(p.all(p.bound[".recurse"], false), "true")})
	}
	// A Kustomization's source may be in any file.
	if folders := in(p.folders(p.specPaths), append(p.all(p.bound[".url"], false), ""), applier.Unknown); flux && folders != nil {
		all = append(all, applier.Declaration{File: entry, Name: applier.Unknown, Folders: folders})
	}
	return all
}

// applications pairs each path with each repository, since values that are followed by name do not tell which belong together.
func (p *program) applications() []applier.Folder {
	folders, urls := p.folders(p.paths), p.all(p.bound[".repoURL"], false)
	for _, name := range p.all(p.bound[".valueFiles"], true) {
		if ref, name, _ := strings.Cut(name, "/"); strings.HasPrefix(ref, "$") && name != "" {
			folders = append(folders, applier.Folder{Path: path.Dir(name), Reads: []string{name}, Writes: []string{name}})
		}
	}
	if urls == nil {
		urls = []string{""}
	}
	revision := applier.Unknown
	if all := slices.DeleteFunc(p.all(p.bound[".targetRevision"], false), version.MatchString); len(slices.Compact(all)) == 1 && !strings.Contains(all[0], "$") {
		revision = all[0]
	}
	return in(folders, urls, revision)
}

func (p *program) folders(paths []expression) (all []applier.Folder) {
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(p.all(paths, false)))) {
		// An absolute path is a probe's or a volume's, which has the name in common. A glob at the top would take other clusters' roots.
		if !strings.HasPrefix(dir, "/") && !strings.HasPrefix(strings.TrimPrefix(dir, "./"), "*") {
			all = append(all, applier.Folder{Path: dir})
		}
	}
	return all
}

func in(folders []applier.Folder, urls []string, revision string) (all []applier.Folder) {
	if urls = slices.Compact(slices.Sorted(slices.Values(urls))); len(urls)*len(folders) > maxValues {
		urls = anything()
	}
	for _, url := range urls {
		for _, f := range folders {
			f.URL, f.Revision = url, revision
			all = append(all, f)
		}
	}
	return all
}
