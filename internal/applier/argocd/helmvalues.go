package argocd

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/internal/yamledit"
)

const defaultValues = "values.yaml"

// locate returns the source whose repository has a values file, and the file's path there.
// For a chart that comes as an archive, that is its path in the chart.
func (app *manifest) locate(s source, name string) (in source, file string, found bool) {
	if ref, rest, _ := strings.Cut(name, "/"); strings.HasPrefix(ref, "$") {
		if i := slices.IndexFunc(app.Spec.all(), func(other source) bool { return other.Ref == ref[1:] }); i >= 0 {
			in, name = app.Spec.all()[i], "/"+rest
			return in, path.Join(".", app.builder(s).expander(s)(name)), true
		}
	}
	if name = app.builder(s).expander(s)(name); !path.IsAbs(name) {
		name = path.Join(s.folder(), name)
	}
	file = path.Join(".", name)
	return s, file, !strings.HasPrefix(file, "../")
}

// homeFiles returns the files or patterns in the branch from which a chart takes values.
func (app *manifest) homeFiles(s source, isHome func(url, revision string) bool) (files []string) {
	names := []string{defaultValues}
	if s.Helm != nil {
		names = append(names, s.Helm.ValueFiles...)
	}
	for _, name := range names {
		if in, file, found := app.locate(s, name); found && in.Chart == "" && !strings.Contains(name, "://") && isHome(in.RepoURL, in.TargetRevision) {
			files = append(files, file)
		}
	}
	return files
}

// addValues merges them as the helm command does: files, the inline ones, and then parameters.
func (d *description) addValues(options *helmOptions) error {
	d.spec.Values = object.Fields{}
	if err := d.addFiles(options); err != nil {
		return err
	}
	inline := helm.Layer{Values: chart.AsRead(options.ValuesObject)}
	if d.place(&inline, "valuesObject"); options.ValuesObject == nil && options.Values != "" {
		values, err := loader.LoadValues(strings.NewReader(options.Values))
		if inline = (helm.Layer{Values: values, Form: helm.Text}); err != nil {
			return fmt.Errorf("its helm.values are not YAML (%w); correct them", err)
		}
		d.place(&inline, "values")
	}
	d.addLayer(inline)
	if err := d.addParameters(options); err != nil {
		return err
	}
	// A chart that only this Application installs may keep its settings among its defaults.
	if name := path.Join(d.folder(), defaultValues); d.files != nil && d.isHome(d.source) && !slices.ContainsFunc(d.spec.Layers, func(l helm.Layer) bool {
		return l.Form != helm.Parameter && (l.Object != object.ID{} || l.At.File != "" && workspace.Within(d.Dir, l.At.File))
	}) {
		if content, err := d.files.Read(name); err == nil {
			values, _ := loadValues(content) // the render says what is wrong with it
			d.spec.Layers = slices.Insert(d.spec.Layers, 0, d.fileLayer(name, values))
		}
	}
	return nil
}

// loadValues also takes UTF-16, as Helm 3 does.
func loadValues(content []byte) (object.Fields, error) {
	text, _, err := yamledit.DecodeText(content)
	if err != nil {
		return nil, err
	}
	return loader.LoadValues(strings.NewReader(text))
}

// place puts a layer into the source's Helm options, if the Application is a document of the folder.
func (d *description) place(l *helm.Layer, path ...any) {
	if !d.resource.Declared {
		return
	}
	if l.Object, l.At = d.resource.ID, l.At.At("spec", "source"); len(d.app.Spec.Sources) > 0 {
		l.At = workspace.Place{}.At("spec", "sources", d.index)
	}
	l.At = l.At.At("helm").At(path...)
}

func (d *description) addLayer(l helm.Layer) {
	d.spec.Layers, d.spec.Values = append(d.spec.Layers, l), loader.MergeMaps(d.spec.Values, object.AsMap(object.Copy(l.Values)))
}

func (d *description) fileLayer(name string, values object.Fields) helm.Layer {
	return helm.Layer{Values: values, At: workspace.Place{File: name}, Shared: func() bool { return d.isShared(name) }}
}

// isShared reports whether another chart may take values from a file of the branch.
func (d *description) isShared(name string) bool {
	others, err := d.List(Installer{}.Type(), "")
	if err != nil {
		others, err = d.List(helm.Ref{APIVersion: Installer{}.Type().APIVersion, Kind: d.resource.ID.Kind, Namespace: d.app.Namespace}, "")
	}
	for _, fields := range slices.Concat(others, d.Documents(d.resource.ID.Group, d.resource.ID.Kind)) {
		other, err := decode(&unstructured.Unstructured{Object: fields})
		if err != nil {
			continue
		}
		for i, s := range other.Spec.all() {
			isSelf := other.Name == d.app.Name && (other.Namespace == "" || other.Namespace == d.app.Namespace) && i == d.index
			if !isSelf && s.mayBeChart() && slices.ContainsFunc(other.homeFiles(s, d.IsHome), func(pattern string) bool { return pathMatches(pattern, name) }) {
				return true
			}
		}
	}
	return err != nil
}

func pathMatches(pattern, name string) bool {
	defer func() { _ = recover() }() // as in globMatches
	compiled, err := glob.Compile(strings.ReplaceAll(pattern, "/**/", "{/,/**/}"), '/')
	return pattern == name || err == nil && compiled.Match(name)
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

// addFiles takes each file once. One that is named keeps its own place, also where a pattern matches it.
func (d *description) addFiles(options *helmOptions) error {
	taken := map[string]bool{}
	for _, name := range options.ValueFiles {
		taken[name] = true
	}
	for _, entry := range options.ValueFiles {
		names, err := d.expand(entry)
		if err != nil {
			return err
		}
		for _, name := range names {
			if name != entry && taken[name] {
				continue
			}
			taken[name] = true
			content, home, err := d.read(name)
			if errors.Is(err, fs.ErrNotExist) && options.IgnoreMissingValueFiles {
				continue
			} else if err != nil {
				return fmt.Errorf("its values file %s cannot be read (%w); add it, or correct helm.valueFiles", shown(name), err)
			}
			values, err := loadValues(content)
			if err != nil {
				return fmt.Errorf("its values file %s is not YAML (%w); correct it", shown(name), err)
			}
			if l := (helm.Layer{Values: values}); home == "" {
				d.addLayer(l)
			} else {
				d.addLayer(d.fileLayer(home, values))
			}
		}
	}
	return nil
}

func shown(file string) string {
	if strings.Contains(file, "://") {
		return remote.WithoutCredentials(file)
	}
	return file
}

// expand returns the files that an entry matches, spelled like it.
func (d *description) expand(entry string) (names []string, err error) {
	in, pattern, found := d.app.locate(d.source, entry)
	if !isPattern(pattern) || !found || in.Chart != "" || strings.Contains(entry, "://") {
		return []string{entry}, nil
	}
	files, err := d.tree(in)
	if err != nil {
		return nil, err
	}
	fixed := func(name string) string { return path.Dir(name[:strings.IndexAny(name, "*?[")] + "x") }
	entries, err := files.List(fixed(pattern))
	for _, file := range entries {
		if pathMatches(pattern, file.Path) {
			names = append(names, path.Join(fixed(entry), workspace.Relative(fixed(pattern), file.Path)))
		}
	}
	slices.Sort(names)
	return names, err
}

// read also returns the file's path, if it is in the branch.
func (d *description) read(name string) (content []byte, home string, err error) {
	if strings.Contains(name, "://") {
		blob, err := d.Fetcher.File(name)
		return blob.Content, "", err
	}
	in, file, found := d.app.locate(d.source, name)
	switch {
	case !found:
		return nil, "", errors.New("it is outside the repository")
	case in.same(d.source) && d.files == nil:
		content, err = d.spec.Chart.Read(file)
		return content, "", err
	}
	files, err := d.tree(in)
	if err != nil {
		return nil, "", err
	}
	if content, err = files.Read(file); len(content) > workspace.MaxFileSize {
		return nil, "", fmt.Errorf("it is larger than %d MiB", workspace.MaxFileSize>>20)
	}
	if d.isHome(in) {
		home = file
	}
	return content, home, err
}

var bareComma = regexp.MustCompile(`([^\\]),`)

func (d *description) addParameters(options *helmOptions) error {
	expand := d.app.builder(d.source).expander(d.source)
	for _, forced := range []bool{false, true} {
		for i, p := range options.Parameters {
			if p.ForceString != forced {
				continue
			}
			value, parse := expand(p.Value), strvals.ParseInto
			if !strings.HasPrefix(value, "{") || !strings.HasSuffix(value, "}") {
				value = bareComma.ReplaceAllString(value, `$1\,`)
			}
			if forced {
				parse = strvals.ParseIntoString
			}
			l := helm.Layer{Values: object.Fields{}, Form: helm.Parameter}
			if errors.Join(parse(p.Name+"="+value, l.Values), parse(p.Name+"="+value, d.spec.Values)) != nil {
				return fmt.Errorf("its parameter %s is not one that --set takes; correct it", p.Name)
			}
			if d.overrides == "" {
				d.place(&l, "parameters", i, "value")
			} else if d.isHome(d.source) {
				l.At = workspace.Place{File: d.overrides}.At("helm", "parameters", i, "value")
				l.Shared = func() bool {
					return path.Base(d.overrides) == sharedOverrides && d.isShared(path.Join(d.folder(), defaultValues))
				}
			}
			d.spec.Layers = append(d.spec.Layers, l)
		}
	}
	for _, p := range options.FileParameters {
		err := strvals.ParseIntoFile(p.Name+"=file", d.spec.Values, func([]rune) (any, error) {
			content, _, err := d.read(p.Path)
			return string(content), err
		})
		if err != nil {
			return fmt.Errorf("its file parameter %s cannot be read (%w); correct it", p.Name, err)
		}
	}
	return nil
}
