package folder_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"backflow.dev/backflow/internal/applier/argocd"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/yamledit"
	"backflow.dev/backflow/test/cluster/charts"
)

// clusterFile has the objects that are in the cluster and not in the folder.
const clusterFile = "cluster.yaml"

const (
	homeURL        = "https://git.example.com/shop.git"
	homeRepository = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: home}, spec: {url: '" + homeURL + "', ref: {branch: main}}}"
)

func under(dir string, content files) files {
	moved := files{}
	for name, text := range content {
		moved[path.Join(dir, name)] = text
	}
	return moved
}

func sampleCharts(t testing.TB) files {
	return under("charts/hello", charts.Created(t, "hello")).with(under("charts/store", charts.Store(t)))
}

// helmWorld is a world in which Helm has installed the releases of the folder prod.
// It takes each chart from the folder charts, wherever its release says that it is.
type helmWorld struct{ *world }

// newHelmWorld installs and adopts them.
func newHelmWorld(t tester, content files, configure ...func(*repository)) helmWorld {
	w := helmWorld{&world{repository: open(t, "prod", content), objects: map[object.ID]object.Fields{}, versions: map[object.ID]int{}}}
	w.config.Releases = helm.Config{
		Installers: []helm.Installer{flux.Installer{}, argocd.Installer{}},
		Cluster:    clusterOf(t, content[clusterFile]),
		IsHome:     func(url, revision string) bool { return url == homeURL && revision == "main" },
	}
	for _, resource := range w.resources() {
		switch id, _ := object.Identify(resource); id.Kind {
		case "HelmRelease":
			w.config.Releases.Stamps = append(w.config.Releases.Stamps, object.Applier{Tool: fluxtool.Releases, Namespace: namespace, Name: id.Name})
		case "Application":
			w.config.Releases.Stamps = append(w.config.Releases.Stamps, object.Applier{Tool: argotool.Tool, Name: id.Name})
		}
	}
	for _, change := range configure {
		change(w.repository)
	}
	w.upgrade(w.installed())
	if v := w.restart(); v.Changed || problems(v) != nil || v.Absent != nil || w.Faults() != nil {
		t.Fatalf("adoption gave %+v and the faults %v\n%s", v, w.Faults(), content.diff(t, w.files()))
	}
	return w
}

func clusterOf(t tester, text string) helm.Documents {
	return documentsOf(t, text+"\n---\n"+homeRepository)
}

var documentStart = regexp.MustCompile(`(?m)^---`)

func documentsOf(t tester, text string) (all []object.Fields) {
	for _, one := range documentStart.Split(text, -1) {
		if fields := parse(t, one); fields != nil {
			all = append(all, fields)
		}
	}
	return all
}

func at(value any, keys ...string) any {
	for _, key := range keys {
		value = object.AsMap(value)[key]
	}
	return value
}

func textAt(value any, keys ...string) string {
	text, _ := at(value, keys...).(string)
	return text
}

// declared returns the objects of the folder itself.
func (w helmWorld) declared() (all []object.Fields) {
	content := w.files()
	if content["prod/kustomization.yaml"] != "" {
		return w.kustomized(w.repository, "prod")
	}
	for _, name := range slices.Sorted(maps.Keys(content)) {
		if text, _, _ := yamledit.DecodeText([]byte(content[name])); path.Dir(name) == "prod" && strings.Contains(text, "apiVersion:") {
			all = append(all, documentsOf(w.t, text)...)
		}
	}
	return all
}

func (w helmWorld) kustomized(r *repository, dir string) (all []object.Fields) {
	result, err := build.NewBuilder(renderer).Build(r.dir, dir)
	check(w.t, err)
	for _, o := range result.Objects {
		all = append(all, o.Fields)
	}
	return all
}

func (w helmWorld) resources() []object.Fields {
	return slices.Concat(w.declared(), w.config.Releases.Cluster.(helm.Documents))
}

// rendered returns what the folder and its releases give, parted by whether their kinds are mirrored.
func (w helmWorld) rendered() (mirrored map[object.ID]object.Fields, others []any) {
	all, resources := w.declared(), w.resources()
	for _, resource := range resources {
		switch resource["kind"] {
		case "HelmRelease":
			all = append(all, w.asFlux(resource, resources)...)
		case "Application":
			all = append(all, w.asArgoCD(resource)...)
		}
	}
	mirrored = map[object.ID]object.Fields{}
	for _, fields := range all {
		if types[textAt(fields, "kind")] != nil {
			mirrored[place(fields)] = fields
		} else {
			others = append(others, fields)
		}
	}
	return mirrored, others
}

func (w helmWorld) installed() map[object.ID]object.Fields {
	mirrored, _ := w.rendered()
	return mirrored
}

func (w helmWorld) asFlux(release object.Fields, resources helm.Documents) []object.Fields {
	name, spec := textAt(release, "metadata", "name"), release["spec"]
	var flags []helmFlag
	for _, from := range object.AsList(at(spec, "valuesFrom")) {
		found, _ := resources.Get(helm.Ref{Kind: textAt(from, "kind"), Name: textAt(from, "name")})
		text := textAt(found, "data", cmp.Or(textAt(from, "valuesKey"), "values.yaml"))
		if found["kind"] == "Secret" {
			data, err := base64.StdEncoding.DecodeString(text)
			check(w.t, err)
			text = string(data)
		}
		if target := textAt(from, "targetPath"); target != "" {
			flags = append(flags, helmFlag{"set", target + "=" + text})
		} else {
			flags = append(flags, helmFlag{"values", text})
		}
	}
	flags = append(flags, helmFlag{"values", string(encode(w.t, at(spec, "values")))})
	objects := w.template(name, cmp.Or(textAt(spec, "chart", "spec", "chart"), textAt(spec, "chartRef", "name")), flags)
	for _, step := range object.AsList(at(spec, "postRenderers")) {
		k := object.AsMap(at(step, "kustomize"))
		k["resources"] = []string{"all.yaml"}
		all := object.Fields{"apiVersion": "v1", "kind": "List", "items": objects}
		objects = w.kustomized(open(w.t, "none", files{"step/kustomization.yaml": string(encode(w.t, k)), "step/all.yaml": string(encode(w.t, all))}), "step")
	}
	for _, fields := range objects {
		labels, annotations := below(fields, "metadata", "labels"), below(fields, "metadata", "annotations")
		maps.Copy(labels, object.AsMap(at(spec, "commonMetadata", "labels")))
		labels["helm.toolkit.fluxcd.io/name"], labels["helm.toolkit.fluxcd.io/namespace"], labels["app.kubernetes.io/managed-by"] = name, namespace, "Helm"
		annotations["meta.helm.sh/release-name"], annotations["meta.helm.sh/release-namespace"] = name, namespace
	}
	return objects
}

func (w helmWorld) asArgoCD(app object.Fields) []object.Fields {
	name, source := textAt(app, "metadata", "name"), at(app, "spec", "source")
	if source == nil {
		source = object.AsList(at(app, "spec", "sources"))[0]
	}
	var flags []helmFlag
	for _, file := range object.AsList(at(source, "helm", "valueFiles")) {
		fromRoot, isReferred := strings.CutPrefix(file.(string), "$values/")
		if !isReferred {
			fromRoot = path.Join(textAt(source, "path"), fromRoot)
		}
		flags = append(flags, helmFlag{"values", w.files()[fromRoot]})
	}
	inline := textAt(source, "helm", "values")
	if values := at(source, "helm", "valuesObject"); values != nil {
		inline = string(encode(w.t, values))
	}
	flags = append(flags, helmFlag{"values", inline})
	for _, p := range object.AsList(at(source, "helm", "parameters")) {
		flag := "set"
		if at(p, "forceString") == true {
			flag = "set-string"
		}
		flags = append(flags, helmFlag{flag, textAt(p, "name") + "=" + strings.ReplaceAll(textAt(p, "value"), ",", `\,`)})
	}
	objects := w.template(name, cmp.Or(textAt(source, "chart"), textAt(source, "path")), flags)
	for _, fields := range objects {
		id, _ := object.Identify(fields)
		below(fields, "metadata", "annotations")["argocd.argoproj.io/tracking-id"] = fmt.Sprintf("%s:%s/%s:%s/%s", name, id.Group, id.Kind, namespace, id.Name)
	}
	return objects
}

// upgrade puts objects into the cluster as an applier does, whose writes the folder never hears of. A Secret keeps its password.
func (w helmWorld) upgrade(objects map[object.ID]object.Fields) {
	w.down = true
	for id := range w.objects {
		if objects[id] == nil {
			w.put(id, nil)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(objects), object.ID.Compare) {
		if !id.IsSecret() || w.objects[id] == nil {
			w.put(id, objects[id])
		}
	}
	w.down = false
}

// settle checks that the releases render what is live, checksums aside, unless a verdict has problems. It then upgrades them.
func (w helmWorld) settle(v model.Verdict) {
	w.t.Helper()
	comparable := func(fields object.Fields) object.Fields {
		fields = parse(w.t, string(encode(w.t, fields)))
		annotations, _, _ := unstructured.NestedFieldNoCopy(fields, "spec", "template", "metadata", "annotations")
		maps.DeleteFunc(object.AsMap(annotations), func(key string, _ any) bool { return strings.HasPrefix(key, "checksum/") })
		return fields
	}
	installed := w.installed()
	for id, live := range w.objects {
		isRendered := at(live, "metadata", "annotations") != nil && !id.IsSecret()
		if problems(v) == nil && isRendered && (installed[id] == nil || !w.isSame(comparable(installed[id]), comparable(live))) {
			w.t.Fatalf("%s renders as\n%s\nbut is live as\n%s", id, encode(w.t, installed[id]), encode(w.t, live))
		}
	}
	w.upgrade(installed)
}
