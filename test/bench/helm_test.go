package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

// parts is how many workloads the chart has, each with 50 values.
const parts = 10

// BenchmarkHelmEdit compares one edit of an object that Flux has installed from a chart
// of 500 values with one helm template of that chart. Each field is edited twice: first
// its value has to be found, and then that is known. Flux has upgraded before the next turn.
func BenchmarkHelmEdit(b *testing.B) {
	helm := findTool(b, "helm")
	r := rigOn(scenario.NewStage(b), b, 0)
	r.installRelease()
	person := clone(r.Scenario)
	const container = `spec: {template: {spec: {containers: [{name: main, %s}]}}}`
	for _, field := range []struct{ name, kind, patch string }{
		{"replicas", "Deployment", "spec: {replicas: %d}"},
		{"image", "Deployment", fmt.Sprintf(container, `image: "example.com/part:2.%d"`)},
		{"resources", "Deployment", fmt.Sprintf(container, "resources: {limits: {memory: %dGi}}")},
		{"env", "Deployment", fmt.Sprintf(container, "env: [{name: OPTION_7, value: other-%d}]")},
		{"key", "ConfigMap", "data: {setting7: other-%d}"},
	} {
		for turn, value := range []string{"unknown", "known"} {
			b.Run(fmt.Sprintf("field=%s/value=%s", field.name, value), func(b *testing.B) {
				var ours, theirs []time.Duration
				for b.Loop() {
					// A value is unknown only once, so a longer run adds nothing.
					for part := len(ours); part < parts; part++ {
						start := time.Now()
						r.StrategicPatch(fmt.Sprintf("%s/part%d", field.kind, part), field.patch, 2+turn)
						ours = append(ours, r.nextPush().Sub(start))
						r.waitApplied()
						start = time.Now()
						person.run(helm, "template", "shop", "chart")
						theirs = append(theirs, time.Since(start))
					}
				}
				if release := r.RunGit("show", "main:apps/shop/release.yaml"); strings.Contains(release, "postRenderers") {
					b.Fatalf("an edit became a patch:\n%s", release)
				}
				reportRatio(b, "helm", ours, theirs)
			})
		}
	}
}

// installRelease has Flux install the chart, and starts an operator that mirrors its objects.
func (r *rig) installRelease() {
	flux, err := gitops.StartFlux(r.T.Context(), r.Cluster, gitops.Options{})
	r.Must(err)
	r.T.Cleanup(func() { r.Must(flux.Stop()) })
	r.Commit(map[string]string{
		"chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}\n", "chart/values.yaml": chartValues(), "chart/templates/parts.yaml": chartTemplate,
		"apps/shop/release.yaml": `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop}
spec:
  interval: 1h
  chart: {spec: {chart: chart, sourceRef: {kind: GitRepository, name: shop}}}
  install: {disableWait: true}
  upgrade: {disableWait: true}
`,
	})
	r.Must(r.Client.Create(r.T.Context(), gitops.GitRepository{
		Namespace: r.Namespace, Name: "shop", Remote: gitops.Remote{URL: r.Repo.URL, Branch: "main"}, Interval: time.Hour,
	}.Object()))
	r.Must(r.Client.Create(r.T.Context(), gitops.Kustomization{
		Namespace: r.Namespace, Name: "shop", Path: "apps/shop", TargetNamespace: r.Namespace, Interval: time.Hour,
	}.Object()))
	r.Eventually(func() error {
		return r.Client.Get(r.T.Context(), client.ObjectKey{Namespace: r.Namespace, Name: fmt.Sprint("part", parts-1)}, &appsv1.Deployment{})
	})
	r.start()
	r.Mirror(branchSpec, "{applier: {kind: Kustomization, name: shop}, collections: [{resources: [configmaps, deployments.apps]}]}")
	r.waitApplied()
	r.observe()
}

func (r *rig) waitApplied() {
	head := r.Head()
	r.WaitStatus(scenario.Target, func(status v1alpha1.GitTargetStatus) bool {
		return status.LastAppliedCommit == head && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionApplied)
	})
}

func chartValues() string {
	var text strings.Builder
	for part := range parts {
		fmt.Fprintf(&text, `part%d:
  replicaCount: 1
  port: 8080
  image: {repository: example.com/part, tag: "1.0", pullPolicy: IfNotPresent}
  resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: "1", memory: 128Mi}}
  env:
`, part)
		for i := range 20 {
			fmt.Fprintf(&text, "    OPTION_%d: usual\n", i)
		}
		text.WriteString("  settings:\n")
		for i := range 21 {
			fmt.Fprintf(&text, "    setting%d: usual\n", i)
		}
	}
	return text.String()
}

const chartTemplate = `{{- range $name, $part := .Values }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data: {{- toYaml .settings | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  replicas: {{ .replicaCount }}
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
      annotations:
        checksum/settings: {{ toYaml .settings | sha256sum }}
    spec:
      containers:
        - name: main
          image: {{ .image.repository }}:{{ .image.tag }}
          imagePullPolicy: {{ .image.pullPolicy }}
          ports: [{containerPort: {{ .port }}}]
          resources: {{- toYaml .resources | nindent 12 }}
          env:
            {{- range $key, $value := .env }}
            - {name: {{ $key }}, value: {{ quote $value }}}
            {{- end }}
{{- end }}
`
