//go:build e2e

package e2e_test

import (
	"strings"
	"testing"
)

func TestEachChartValueHasItsEffect(t *testing.T) {
	t.Parallel()
	// Each phrase is in what the values render and not in the defaults, or with a "!" the reverse.
	effects := map[string][]string{
		"image: {repository: example.org/b, tag: v9, pullPolicy: Never}":             {`"example.org/b:v9"`, "imagePullPolicy: Never"},
		"image: {tag: v9, digest: 'sha256:" + strings.Repeat("0", 64) + "'}":         {`"backflow@sha256:000`},
		"{imagePullSecrets: [{name: pull}], replicas: 3, logLevel: debug}":           {"imagePullSecrets: - name: pull", "replicas: 3", "--log-level=debug"},
		"{extraArgs: [--max-objects-per-target=5], extraEnv: [{name: A, value: b}]}": {`- "--max-objects-per-target=5"`, "- name: A value: b"},
		"remoteSources: {enabled: false, allowedHosts: [a, 10.0.0.0/8]}":             {"- --no-remote-sources", `- "--allowed-remote-hosts=a,10.0.0.0/8"`},
		"clusterName: prod eu":                                                    {`- "--cluster-name=prod eu"`},
		"crds: {install: false}":                                                  {"!kind: CustomResourceDefinition"},
		"serviceAccount: {create: false, name: own}":                              {"serviceAccountName: own", "kind: ServiceAccount name: own", "!kind: ServiceAccount metadata:"},
		"serviceAccount: {annotations: {role: reader}}":                           {"annotations: role: reader"},
		"rbac: {create: false}":                                                   {"!kind: ClusterRole", "!kind: RoleBinding"},
		"rbac: {aggregate: false, appliers: {argocd: false}, readable: []}":       {"!aggregate-to-edit", "!aggregate-to-view", "!- argoproj.io"},
		"localProvider: {create: false}":                                          {"!kind: KubeProvider metadata:"},
		"localProvider: {allowSecrets: true, allowedGitBranches: [{from: Same}]}": {"allowSecrets: true", "allowedGitBranches: - from: Same"},
		"webhook: {enabled: false}":                                               {"!--webhook-", "!WebhookConfiguration", "!webhookconfigurations"},
		"webhook: {keepEdits: false}":                                             {"--webhook-keep-edits=false", "!kind: MutatingWebhookConfiguration", "!mutatingwebhookconfigurations"},
		"webhook: {port: 9444, certificateSecret: own}":                           {"--webhook-bind-address=:9444", "containerPort: 9444", "--webhook-cert-dir=", `"secretName":"own"`},
		"webhook: {clientCAConfigMap: ca, clientNames: [a, b]}":                   {"--webhook-client-ca-file=", "--webhook-client-names=a,b", `"configMap":{"name":"ca"}`},
		"webhook: {apiServerCIDRs: [192.0.2.0/24]}":                               {"kind: NetworkPolicy", `cidr: "192.0.2.0/24"`},
		"authors: {nameClaim: a, emailClaim: b, trimPrefix: 'oidc:', emailDomain: example.org}": {
			`--author-name-claim=a"`, `--author-email-claim=b"`, "--author-trim-prefix=oidc:", "--author-email-domain=example.org",
		},
		"quickStart: {url: 'https://example.org/a', branch: live, secretName: git, name: first, resources: [jobs], gitTarget: {suspend: true}}": {
			"branch: live", "secretRef: name: git", "gitBranchRef: name: first", "resources: - jobs", "path: apps/default suspend: true",
		},
		"monitoring: {serviceMonitor: {enabled: true, interval: 7s, labels: {release: a}}}":                          {"interval: 7s", "release: a", "honorLabels: true"},
		"monitoring: {prometheusRule: {enabled: true, labels: {release: b}}}":                                        {"kind: PrometheusRule", "release: b"},
		"monitoring: {dashboard: {enabled: true, namespace: grafana, annotations: {folder: Git}}}":                   {`namespace: "grafana"`, "folder: Git", "grafana_dashboard"},
		"podDisruptionBudget: {enabled: false}":                                                                      {"!kind: PodDisruptionBudget"},
		"{resources: {limits: {memory: 2Gi}}, podSecurityContext: {runAsUser: 7}, securityContext: {runAsGroup: 8}}": {"memory: 2Gi", "runAsUser: 7", "runAsGroup: 8"},
		"{podAnnotations: {note: a}, podLabels: {team: b}, priorityClassName: high}":                                 {"annotations: note: a", "team: b", "priorityClassName: high"},
		"{nodeSelector: {pool: a}, tolerations: [{key: b}], affinity: {nodeAffinity: {}}}":                           {"pool: a", "tolerations: - key: b", "affinity: nodeAffinity"},
		"topologySpreadConstraints: [{topologyKey: zone}]":                                                           {"topologyKey: zone", "!kubernetes.io/hostname"},
	}
	render := func(values string) string {
		out, err := renderChart(t, values)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(strings.Fields(out), " ")
	}
	defaults := render("")
	for _, safeguard := range []string{"--leader-elect", "--implicit-local-provider=false", "name: GOMEMLIMIT", "allowSecrets: false"} {
		if !strings.Contains(defaults, safeguard) {
			t.Errorf("the defaults lack %q", safeguard)
		}
	}
	for values, phrases := range effects {
		rendered := render(values)
		for _, phrase := range phrases {
			phrase, removed := strings.CutPrefix(phrase, "!")
			if before, after := strings.Contains(defaults, phrase), strings.Contains(rendered, phrase); before != removed || after == removed {
				t.Errorf("%s: %q is in the defaults: %t, and in the result: %t", values, phrase, before, after)
			}
		}
	}
}
