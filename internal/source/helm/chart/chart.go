// Package chart renders Helm charts with Helm's own library, and finds out by probing which of
// their values set a field. It knows no particular chart, and not where values are kept.
package chart

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/ignore"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/workspace"
)

// File is the one that makes its folder a chart.
const File = "Chart.yaml"

// These bound a chart with all its subcharts, unpacked.
const (
	maxSize  = 64 << 20
	maxFiles = 10_000
	maxDepth = 10
)

// Chart is the files of one, which are never modified.
type Chart struct {
	// files has either the archive under archiveName, or the chart's own files.
	files  map[string][]byte
	digest string
}

// archiveName cannot be the name of a file in a repository.
const archiveName = "/archive"

// FromArchive leaves it to a render to unpack the chart, and to find fault with it.
func FromArchive(blob remote.Blob) Chart {
	return Chart{files: map[string][]byte{archiveName: blob.Content}, digest: blob.Digest}
}

// Fetch returns the archive of a chart that another depends on.
type Fetch func(remote.Chart) (remote.Blob, error)

// FromFolder reads a chart, and adds the dependencies that its charts folder lacks, as "helm dependency build" does.
func FromFolder(files workspace.Files, dir string, fetch Fetch) (Chart, error) {
	g := gatherer{from: files, fetch: fetch, files: map[string][]byte{}}
	if err := g.gather(dir, ".", 0); err != nil {
		return Chart{}, err
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(g.files)) {
		fmt.Fprintf(sum, "%q %d ", name, len(g.files[name]))
		sum.Write(g.files[name])
	}
	return Chart{files: g.files, digest: hex.EncodeToString(sum.Sum(nil))}, nil
}

// Read returns one of the chart's own files, or [fs.ErrNotExist].
func (c Chart) Read(name string) ([]byte, error) {
	files, err := unpack(c.files)
	if i := slices.IndexFunc(files, func(f *archive.BufferedFile) bool { return f.Name == path.Clean(name) }); i >= 0 {
		return files[i].Data, nil
	} else if err == nil {
		err = fs.ErrNotExist
	}
	return nil, err
}

func unpack(files map[string][]byte) (unpacked []*archive.BufferedFile, err error) {
	if content, packed := files[archiveName]; packed {
		return archive.LoadArchiveFilesWithBudget(bytes.NewReader(content), archive.NewBudgetedReader(maxSize, maxFiles))
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		unpacked = append(unpacked, &archive.BufferedFile{Name: name, Data: bytes.TrimPrefix(files[name], []byte("\ufeff"))})
	}
	return unpacked, nil
}

type gatherer struct {
	from  workspace.Files
	fetch Fetch
	files map[string][]byte
	size  int
}

// gather puts the chart in dir among the files, below the folder to.
func (g *gatherer) gather(dir, to string, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("the dependencies of %s are more than %d deep; look for one that includes itself", dir, maxDepth)
	}
	entries, err := g.from.List(dir)
	if err != nil {
		return err
	}
	text, _ := g.from.Read(path.Join(dir, ignore.HelmIgnore)) // there need be none
	rules, err := ignore.Parse(bytes.NewReader(text))
	if err != nil {
		return fmt.Errorf("%s: %w; correct the file", path.Join(dir, ignore.HelmIgnore), err)
	}
	rules.AddDefaults()
	for _, entry := range entries {
		name := workspace.Relative(dir, entry.Path)
		if ignores(rules, name) {
			continue
		}
		if entry.Kind != gitrepo.File {
			return fmt.Errorf("%s is a %s, which Backflow does not follow; put its files there, or list it in %s", entry.Path, entry.Kind, ignore.HelmIgnore)
		}
		content, err := g.from.Read(entry.Path)
		if err == nil {
			err = g.add(path.Join(to, name), content)
		}
		if err != nil {
			return err
		}
	}
	if g.files[path.Join(to, File)] == nil {
		return fmt.Errorf("%s does not exist; correct the chart's path", path.Join(dir, File))
	}
	return g.addDependencies(dir, to, depth)
}

func (g *gatherer) add(name string, content []byte) error {
	if g.files[name], g.size = content, g.size+len(content); g.size > maxSize || len(g.files) > maxFiles {
		return fmt.Errorf("the chart has more than %d MiB or %d files; list what it does not need in %s", maxSize>>20, maxFiles, ignore.HelmIgnore)
	}
	return nil
}

// pathInfo is all that Helm's rules ask about a path.
type pathInfo struct {
	fs.FileInfo
	dir bool
}

func (p pathInfo) IsDir() bool { return p.dir }

func ignores(rules *ignore.Rules, file string) bool {
	for name := file; name != "."; name = path.Dir(name) {
		if rules.Ignore(name, pathInfo{dir: name != file}) {
			return true
		}
	}
	return false
}

func (g *gatherer) addDependencies(dir, to string, depth int) error {
	listed := func(names ...string) []*chartv2.Dependency {
		var list struct{ Dependencies []*chartv2.Dependency }
		for _, name := range names {
			_ = yaml.Unmarshal(g.files[path.Join(to, name)], &list) // the render says what is wrong with it
		}
		return slices.DeleteFunc(list.Dependencies, func(d *chartv2.Dependency) bool { return d == nil })
	}
	wanted, locked := listed(File, "requirements.yaml"), listed("Chart.lock", "requirements.lock")
	vendored := slices.Collect(maps.Keys(g.files))
	for i, d := range wanted {
		home := path.Join(to, "charts", path.Base(d.Name))
		if d.Repository == "" || slices.ContainsFunc(vendored, func(name string) bool { return isVendored(home, name) }) {
			continue
		}
		if local, isLocal := strings.CutPrefix(d.Repository, "file://"); isLocal {
			if err := g.gather(path.Join(dir, local), home, depth+1); err != nil {
				return err
			}
			continue
		}
		if len(locked) == len(wanted) && locked[i].Name == d.Name {
			d.Version = locked[i].Version
		}
		blob, err := g.fetch(remote.Chart{Repository: d.Repository, Name: d.Name, Version: d.Version})
		if err == nil {
			err = g.add(fmt.Sprintf("%s-%x.tgz", home, d.Version), blob.Content)
		}
		if err != nil {
			return fmt.Errorf("its dependency %s: %w", d.Name, err)
		}
	}
	return nil
}

// isVendored reports whether a file is a part of the subchart that belongs at home, or its archive.
func isVendored(home, name string) bool {
	version, named := strings.CutPrefix(name, home+"-")
	return workspace.Within(home, name) || named && path.Ext(name) == ".tgz" && strings.IndexAny(strings.TrimPrefix(version, "v"), "0123456789") == 0
}
