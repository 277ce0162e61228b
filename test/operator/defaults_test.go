package operator_test

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestTheServerFillsInTheDocumentedDefaults(t *testing.T) {
	s := shared(t)
	s.Create("{apiVersion: backflow.dev/v1alpha1, kind: GitBranch, metadata: {name: main}, spec: {url: %q}}", s.Repo.URL)
	s.CreateTarget("shop", "{applier: {kind: Kustomization, name: shop}, prune: {}}")

	for name, spec := range map[string]string{
		"GitBranch/main": fmt.Sprintf(`
url: %q
branch: main
interval: 1m
retainedBytesLimit: 64Mi
allowedGitTargets: [{from: Same}]
commit:
  window: 2s
  maxWait: 30s
  committer: {name: Backflow, email: backflow@noreply.invalid}
`, s.Repo.URL),
		"GitTarget/shop": `
gitBranchRef: {name: main}
path: apps/shop
collections: [{resources: [configmaps]}]
kubeProviderRef: {name: local}
applier: {kind: Kustomization, name: shop, catchUp: IfAutomated, keepEdits: true}
prune: {delay: 10s, maxPercent: 50}
fidelity: {holdTimeout: 10m, pendingTimeout: 168h, onDivergence: Stall}
placement: {default: "{namespace}/{resource}/{name}.yaml"}
`,
	} {
		var got, want any
		stored, err := yaml.Marshal(s.Get(name).Object["spec"]) // so that numbers have one type
		s.Must(err)
		s.Must(yaml.Unmarshal(stored, &got))
		s.Must(yaml.Unmarshal([]byte(spec), &want))
		equal(t, "the spec of "+name, got, want)
	}
}
