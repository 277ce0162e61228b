package folder_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

const fromSecret = "  valuesFrom: [{kind: Secret, name: hidden}]\n"

func valuesSecret(values string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: hidden}, data: {values.yaml: " + base64.StdEncoding.EncodeToString([]byte(values)) + "}}"
}

// smallChart has a HelmRelease, and a Deployment with some arguments.
func smallChart(args string) files {
	return files{
		releaseFile:                helmRelease("small", "small"),
		"charts/small/Chart.yaml":  "{apiVersion: v2, name: small, version: 1.0.0}",
		"charts/small/values.yaml": "{replicas: 1, tag: '1', mode: single, extra: ''}",
		"charts/small/templates/small.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: small}
spec:
  replicas: {{ .Values.replicas }}
  template:
    spec:
      containers:
      - name: main
        image: small:{{ .Values.tag }}
        args:
        - --v=1
` + args + "\n",
	}
}

// wantUntold checks that the second argument, which has a secret, is not written, and that the replicas are.
// The first is written if a patch can change it alone.
func (w helmWorld) wantUntold(secret string, patchesFirst bool) {
	w.t.Helper()
	if live := string(encode(w.t, w.objects[w.named("Deployment/small")])); !strings.Contains(live, secret) {
		w.t.Fatalf("the secret is not in\n%s", live)
	}
	before, edits := w.files(), []string{"{op: replace, path: CONTAINER/0/args/0, value: --v=2}", "{op: replace, path: CONTAINER/0/args/1, value: other}"}
	if patchesFirst {
		says(w.t, w.run("edit Deployment/small\n["+edits[0]+"]"))
		if diff := before.diff(w.t, w.files()); !strings.Contains(diff, "--v=2") || strings.Contains(diff, secret) || strings.Count(diff, "value: --") != 2 {
			w.t.Errorf("%s gave\n%s", edits[0], diff)
		}
		before, edits = w.files(), edits[1:]
	}
	for _, patch := range edits {
		v := w.run("edit Deployment/small\n[" + patch + "]")
		if told := fmt.Sprint(v); len(v.Refused) != 1 || strings.Contains(told, secret) {
			w.t.Errorf("%s gave %s", patch, told)
		}
	}
	equal(w.t, "files", w.files(), before)
	says(w.t, w.run("edit Deployment/small\nspec: {replicas: 3}"))
	if diff := before.diff(w.t, w.files()); !strings.Contains(diff, "replicas: 3") || strings.Contains(diff, "args") {
		w.t.Errorf("scaling gave\n%s", diff)
	}
}

func TestNoPartOfASecretIsWritten(t *testing.T) {
	for name, c := range map[string]struct{ args, values string }{
		"lines":          {"{{ .Values.extra | indent 8 }}", "extra: |\n  - --licence=tangerine\n  - --quiet\n"},
		"a template":     {"{{ tpl .Values.extra . | indent 8 }}", "extra: |\n  - --licence=tangerine\n  - --name={{ .Release.Name }}\n"},
		"part of a URL":  {"        - --login={{ (urlParse .Values.extra).userinfo }}", "extra: postgres://app:tangerine@db/shop"},
		"its beginning":  {"        - --licence={{ trunc 9 .Values.extra }}", "extra: tangerine-dream"},
		"beside a check": {`        - --licence={{ .Values.extra }}{{ if ne .Values.mode "cluster" }}{{ fail "no" }}{{ end }}`, "{extra: tangerine, mode: cluster}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			content := smallChart(c.args)
			newHelmWorld(t, content.with(files{releaseFile: content[releaseFile] + fromSecret, clusterFile: valuesSecret(c.values)})).wantUntold("tangerine", true)
		})
	}
}

// The installer has a value that no file or reference gives Backflow.
func TestWhatOnlyTheInstallerKnowsIsNotWritten(t *testing.T) {
	for name, content := range map[string]files{
		"a lookup":             smallChart(`        - --licence={{ with lookup "v1" "Secret" "shop" "licence" }}{{ index .data "the.key" | b64dec }}{{ end }}`),
		"a lookup that checks": smallChart(`        - --licence={{ with lookup "v1" "Secret" "shop" "licence" }}{{ .data.key | b64dec | mustFromJson }}{{ end }}`),
		"encrypted values": smallChart("        - --licence={{ .Values.extra }}").with(files{
			releaseFile: "", "prod/values.yaml": "", "prod/secrets.yaml": "extra: ENC[AES256_GCM,data:cGFzcw==,type:str]\n" + sealing,
			clusterFile: application("small", "small") + "    helm: {valueFiles: [/prod/secrets.yaml, /prod/values.yaml]}\n",
		}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newHelmWorld(t, content)
			w.down = true
			w.run("edit Deployment/small\n[{op: replace, path: CONTAINER/0/args/1, value: --licence=tangerine}]")
			w.down = false
			w.wantUntold("tangerine", name == "a lookup")
		})
	}
}

// People keep whole files of values in a Secret.
func TestASettingInASecretHidesNoObject(t *testing.T) {
	content := smallChart("")
	peer := strings.Replace(content["charts/small/templates/small.yaml"], "name: small", `name: {{ .Values.extra | default "peer" }}`, 1)
	content = content.with(files{
		releaseFile: content[releaseFile] + fromSecret, "charts/small/templates/peer.yaml": `{{ if eq .Values.mode "cluster" }}` + "\n" + peer + "{{ end }}",
	})
	for values, name := range map[string]string{"mode: cluster": "peer", "{mode: cluster, extra: tangerine}": "tangerine"} {
		w := newHelmWorld(t, content.with(files{clusterFile: valuesSecret(values)}))
		// The value would change both.
		w.settle(w.run("edit Deployment/small\n[{op: replace, path: CONTAINER/0/image, value: 'small:2'}]"))
		if v := w.run("edit Deployment/" + name + "\nspec: {replicas: 3}"); name == "peer" {
			says(t, v)
			w.settle(v)
		} else {
			refuses(t, problems(v), "reads from a Secret")
		}
	}
}

func TestAPostRenderersSecretVariableIsNotShown(t *testing.T) {
	document := helmRelease("store", "store") + `  postRenderers:
  - kustomize:
      patches:
      - target: {kind: Deployment, name: store-web}
        patch: |
          - op: add
            path: /spec/template/spec/containers/0/env/-
            value:
              name: LICENCE
              value: ${PASSWORD}
  - kustomize: {images: [{name: other, newTag: b}]}
`
	w := newHelmWorld(t, sampleCharts(t).with(files{releaseFile: strings.Replace(document, "${PASSWORD}", password, 1)}))
	w.write(files{releaseFile: document})
	w.config.Releases.Cluster = clusterOf(t, stampedStore("shop"))
	w.under(substituting())
	refuses(t, problems(w.run("edit Deployment/store-web\n[{op: replace, path: CONTAINER/0/env/1/value, value: trial}]")), "reads from a Secret")
}

func TestFaultsDoNotQuoteAnAddressesCredentials(t *testing.T) {
	sound := application("small", "small")
	w := newHelmWorld(t, smallChart("").with(files{releaseFile: sound}))
	w.push(files{releaseFile: sound + "    helm: {valueFiles: ['https://bot:tangerine@127.0.0.1:1/values.yaml?token=tangerine']}\n"})
	if told := fmt.Sprint(w.Faults()); !strings.Contains(told, "https://127.0.0.1:1/values.yaml ") || strings.Contains(told, "tangerine") {
		t.Errorf("the faults are %s", told)
	}
}

// A template's error may quote any value.
func TestFaultsDoNotQuoteSecrets(t *testing.T) {
	const password = "tangerine-dream"
	sound := sampleCharts(t).with(files{
		releaseFile: helmRelease("store", "store") + fromSecret, clusterFile: valuesSecret("password: " + password),
		"charts/store/templates/check.yaml": `{{ if eq (int .Values.web.replicas) 3 }}{{ fail .Values.password }}{{ end }}`,
	})
	w := newHelmWorld(t, sound)
	told := fmt.Sprint(w.run(scaleStore), w.files()[releaseFile])
	wantFault := func() {
		t.Helper()
		if told += fmt.Sprint(w.Faults()); len(w.Faults()) != 1 || strings.Contains(told, password[:7]) {
			t.Errorf("the faults are %v, and all that was told is %s", w.Faults(), told)
		}
	}
	for _, template := range []string{"{{ fail .Values.password }}", "a: *{{ .Values.password }}", "{{ include .Values.password . }}"} {
		w.push(files{"charts/store/templates/check.yaml": template})
		wantFault()
	}
	w.push(sound)
	w.config.Releases.Cluster = clusterOf(t, valuesSecret("password: *"+password))
	w.reopen()
	wantFault()
}

func TestASecretVariableStaysATokenInTheValues(t *testing.T) {
	document := helmRelease("store", "store") + "  values:\n    web:\n      logLevel: ${PASSWORD}\n      replicas: 2\n"
	w := newHelmWorld(t, sampleCharts(t).with(files{releaseFile: strings.Replace(document, "${PASSWORD}", password, 1)}))
	w.write(files{releaseFile: document})
	w.config.Releases.Cluster = clusterOf(t, stampedStore("shop"))
	w.under(substituting())

	says(t, w.run(scaleStore))
	refuses(t, problems(w.run("edit Deployment/store-web\n[{op: replace, path: CONTAINER/0/env/0/value, value: debug}]")), "comes from a Secret")
	equal(t, "release", w.files()[releaseFile], strings.Replace(document, "replicas: 2", "replicas: 3", 1))
}
