package folder_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/test/cluster/charts"
)

const (
	scaleStore = "edit Deployment/store-web\nspec: {replicas: 3}"
	scaleHello = "edit Deployment/hello\nspec: {replicas: 3}"
	sealing    = "sops: {mac: 'ENC[AES256_GCM,data:bWFj,type:str]', encrypted_regex: ^values$}\n"
)

// wantWaiting checks that the store chart alone is stopped, and that its edit lands once it is mended.
func (w helmWorld) wantWaiting(mend func(), words ...string) {
	w.t.Helper()
	faults, id := w.Faults(), w.named("Deployment/store-web")
	if len(faults) != 1 {
		w.t.Fatalf("the faults are %v", faults)
	}
	for _, word := range append(words, " shop/store ") {
		if !strings.Contains(faults[0].Reason, word) {
			w.t.Errorf("%q lacks %q", faults[0], word)
		}
	}
	before, unedited := w.files(), w.state(id)
	if v := w.run(scaleStore); len(v.Refused) != 1 || v.Refused[0].Lacks != model.LacksChart || v.Refused[0].Reason != faults[0].Reason {
		w.t.Errorf("the edit gave %+v", v)
	}
	equal(w.t, "files", w.files(), before)
	says(w.t, w.run(scaleHello))

	mend()
	edit, _ := w.config.Rules.Edit(unedited, w.state(id))
	says(w.t, w.writeEdit(edit))
	w.commit()
	equal(w.t, "faults", w.Faults(), nil)
	w.settle(model.Verdict{})
}

func TestAFaultStopsOnlyItsRelease(t *testing.T) {
	const template = "charts/store/templates/more.yaml"
	for name, c := range map[string]struct {
		broken files
		words  []string
	}{
		"no YAML":       {files{template: "a: [b"}, []string{"charts/store", "more.yaml", "valid YAML"}},
		"fails":         {files{template: `{{ fail "no luck" }}`}, []string{"charts/store", "more.yaml:1", "no luck"}},
		"endless":       {files{template: "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}"}, []string{"charts/store", "did not finish within 5s"}},
		"greedy":        {files{template: `{{ range until 9999 }}{{ repeat 999999 "x" }}{{ end }}`}, []string{"charts/store", "more than 160 MiB"}},
		"too large":     {files{template: strings.Repeat("#", 65<<20)}, []string{"charts/store", "MiB"}},
		"no dependency": {files{"charts/store/Chart.yaml": "{apiVersion: v2, name: store, version: 1.0.0, dependencies: [{name: queue}]}"}, []string{"charts/store", "queue"}},
		"sealed":        {files{releaseFile: helmRelease("store", "store") + "  values: {web: {logLevel: 'ENC[AES256_GCM,data:aW5mbw==]'}}\n" + sealing}, []string{"SOPS"}},
		"damaged":       {files{releaseFile: helmRelease("store", "store") + "  values: [\n"}, nil},
		"twice":         {files{"prod/copy.yaml": helmRelease("store", "store")}, nil},
	} {
		for _, reopened := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/reopened=%t", name, reopened), func(t *testing.T) {
				t.Parallel()
				sound := sampleCharts(t).with(files{releaseFile: helmRelease("store", "store"), "prod/hello.yaml": helmRelease("hello", "hello"), template: "", "prod/copy.yaml": ""})
				limits := child.Limits{Time: time.Minute, Memory: 160 << 20}
				if name == "endless" {
					limits.Time = 5 * time.Second
				}
				w := newHelmWorld(t, sound, func(r *repository) { r.config.Renderer = child.NewPool(limits).Renderer(t.Context()) })
				if equal(t, "removed", w.push(c.broken).Removed, nil); reopened {
					w.reopen()
				}
				w.wantWaiting(func() {
					for name := range c.broken {
						w.push(files{name: sound[name]})
					}
				}, c.words...)
			})
		}
	}
}

func TestAChartThatCannotBeFetchedWaits(t *testing.T) {
	const fluxRelease = `
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: store}, spec: {
  chart: {spec: {chart: store, version: 1.0.0, sourceRef: {kind: HelmRepository, name: bazaar}}}}}`
	const argoRelease = `
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: store}, spec: {
  destination: {namespace: shop}, source: {repoURL: "WEB", chart: store, targetRevision: 1.0.0}}}`
	for document, words := range map[string]string{fluxRelease: "store in HelmRepository bazaar: ", argoRelease: ": store: "} {
		t.Run(textAt(parse(t, document), "kind"), func(t *testing.T) {
			t.Parallel()
			server := charts.Start(t)
			server.Add(charts.Pack(charts.Store(t)))
			forget := func(r *repository) {
				r.config.Fetcher = remote.NewCache(remote.Policy{AllowedHosts: []string{"127.0.0.1"}}).Fetcher(t.Context(), gitrepo.Remote{})
			}
			w := newHelmWorld(t, sampleCharts(t).with(files{
				releaseFile: strings.Replace(document, "WEB", server.RepositoryURL, 1), "prod/hello.yaml": helmRelease("hello", "hello"),
				clusterFile: "{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: bazaar}, spec: {url: '" + server.RepositoryURL + "'}}",
			}), forget)
			server.Intercept(func(w http.ResponseWriter, req *http.Request, _ http.Handler) { http.NotFound(w, req) })
			forget(w.repository)
			w.reopen()
			w.wantWaiting(func() {
				server.Intercept(nil)
				for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
					update, err := w.Poll()
					if check(t, err); update.Touched {
						return
					}
				}
			}, words, "404")
		})
	}
}

func TestValuesFilesKeepTheirForm(t *testing.T) {
	const (
		clean = "# For the sale.\nweb:\n  replicas: 2  # at least\n  logLevel: &level warn\n\nsettings:\n  level: *level\n"
		want  = "# For the sale.\nweb:\n  replicas: 3  # at least\n  logLevel: &level warn\n\nsettings:\n  level: *level\nworker:\n  replicas: 4\n"
	)
	in := func(e encoding.Encoding) func(string) string {
		return func(text string) string {
			encoded, err := e.NewEncoder().String(text)
			check(t, err)
			return encoded
		}
	}
	for name, form := range map[string]func(string) string{
		"clean": in(encoding.Nop), "BOM": in(unicode.UTF8BOM),
		"UTF-16LE": in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)), "UTF-16BE": in(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"CRLF":             strings.NewReplacer("\n", "\r\n").Replace,
		"no final newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
	} {
		for file, content := range map[string]func(values string) files{
			"prod/values.yaml": func(values string) files {
				return files{clusterFile: application("store", "store") + "    helm: {valueFiles: [../../prod/values.yaml]}\n", "prod/values.yaml": form(values)}
			},
			releaseFile: func(values string) files {
				return files{releaseFile: form(helmRelease("store", "store") + "  values:\n" + regexp.MustCompile(`(?m)^.`).ReplaceAllString(values, "    $0"))}
			},
		} {
			t.Run(name+"/"+file, func(t *testing.T) {
				t.Parallel()
				w := newHelmWorld(t, sampleCharts(t).with(content(clean)))
				w.settle(w.run(scaleStore))
				w.settle(w.run("edit Deployment/store-worker\nspec: {replicas: 4}"))
				equal(t, file, w.files()[file], content(want)[file])
			})
		}
	}
}

// stampedStore is the live HelmRelease, as some Kustomization of the namespace ops has applied it.
func stampedStore(kustomization string) string {
	return "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: store, " +
		"labels: {kustomize.toolkit.fluxcd.io/namespace: ops, kustomize.toolkit.fluxcd.io/name: " + kustomization + "}}}"
}

// To render a release is to read the Secrets that it names.
func TestOnlyTheAppliersReleasesAreRendered(t *testing.T) {
	w := newHelmWorld(t, sampleCharts(t).with(files{releaseFile: helmRelease("store", "store")}))
	w.config.Applier = object.Applier{Tool: fluxtool.Tool, Namespace: "ops", Name: "shop"}
	for live, want := range map[string]bool{"": false, stampedStore("other"): false, stampedStore("shop"): true} {
		w.config.Releases.Cluster = clusterOf(t, live)
		w.reopen()
		equal(t, "rendered beside "+live, w.Holds(idOf("Deployment", "store-web")), want)
	}
}

func TestAPostRendererMayPatchAHook(t *testing.T) {
	const hook = "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}}"
	w := newHelmWorld(t, smallChart("").with(files{"charts/small/templates/hook.yaml": hook}))
	w.push(files{releaseFile: w.files()[releaseFile] + "  postRenderers: [{kustomize: {patches: [{patch: '" + hook + "'}]}}]\n"})
	equal(t, "faults", w.Faults(), nil)
	equal(t, "the hook is rendered", w.Holds(object.ID{Group: "batch", Kind: "Job", Namespace: namespace, Name: "migrate"}), false)
	says(t, w.run("edit Deployment/small\nspec: {minReadySeconds: 3}"))
}

func TestTheInstalledVersionIsRendered(t *testing.T) {
	server := charts.Start(t)
	for name, version := range map[string]string{"installed": "1.0.0+build", "latest": "1.1.0", "major": "2.0.0"} {
		server.Add(charts.Pack(files{
			"Chart.yaml":         "{apiVersion: v2, name: marked, version: " + version + "}",
			"templates/one.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}",
		}))
	}
	w := newHelmWorld(t, smallChart(""), func(r *repository) {
		r.config.Fetcher = remote.NewCache(remote.Policy{AllowedHosts: []string{"127.0.0.1"}}).Fetcher(t.Context(), gitrepo.Remote{})
	})
	w.config.Releases.Cluster = clusterOf(t, `
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: bazaar}, spec: {type: oci, insecure: true, url: '`+server.RegistryURL+`'}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: small}, status: {history: [{chartName: marked, chartVersion: 1.0.0+build}]}}`)
	for allowed, want := range map[string]string{"1.x": "installed", "2.x": "major"} {
		w.write(files{releaseFile: `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: small}, spec: {
  chart: {spec: {chart: marked, version: ` + allowed + `, sourceRef: {kind: HelmRepository, name: bazaar}}}}}`})
		w.reopen()
		equal(t, "faults", w.Faults(), nil)
		equal(t, allowed+" gives "+want, w.Holds(idOf("ConfigMap", want)), true)
	}
}
