package main_test

import (
	"maps"
	"strings"
	"testing"

	"backflow.dev/backflow/test/cluster/charts"
)

const storeRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: store}
spec:
  chart: {spec: {chart: charts/store, sourceRef: {kind: GitRepository, name: home}}}
  values:
    settings:
      currency: CHF # for now
`

const homeRepository = `{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: home},
  spec: {url: "https://git.example.com/shop.git", ref: {branch: main}}}`

func withStore(t *testing.T, content files) files {
	for name, text := range charts.Store(t) {
		content["charts/store/"+name] = text
	}
	return content
}

func TestCheckShowsWhichValueSetsAField(t *testing.T) {
	u := offline(t, withStore(t, files{"prod/store.yaml": storeRelease, "flux/home.yaml": homeRepository}))
	u.run(0, "check prod").prints(`OBJECT                         FIELD                                                              WRITTEN TO
configmap shop/store-settings  all                                                                prod/store.yaml (value settings.currency)
secret shop/store              all                                                                refused
deployment shop/store-cache    spec.replicas                                                      prod/store.yaml (value cache.replicaCount)
                               spec.template.spec.containers[name=cache].image                    prod/store.yaml (value cache.image)
                               all others                                                         prod/store.yaml (post-renderer patch)
deployment shop/store-web      spec.replicas                                                      prod/store.yaml (value web.replicas)
                               spec.template.spec.containers[name=web].env[name=LOG_LEVEL].value  prod/store.yaml (value web.logLevel)
                               spec.template.spec.containers[name=web].image                      prod/store.yaml (value image.repository, image.tag)
                               all others                                                         prod/store.yaml (post-renderer patch)
deployment shop/store-worker   spec.replicas                                                      prod/store.yaml (value worker.replicas)
                               spec.template.spec.containers[name=worker].image                   prod/store.yaml (value image.repository, image.tag)
                               all others                                                         prod/store.yaml (post-renderer patch)
helmrelease shop/store         all                                                                prod/store.yaml (document)

refused: secret shop/store: prod/store.yaml:1: a Secret's values are never written in the clear; edit it in Git, or add it to spec.ignore.objects
prod: 6 objects, 1 refusal, 0 errors
`)
	u.run(0, "check charts/store").mentions("charts/store/values.yaml (value web.replicas)", "refused: no value sets it")

	u.write(files{"charts/store/templates/new.yaml": `{{ fail "not yet" }}`})
	u.run(0, "check prod").mentions("refused: prod/store.yaml:1: the chart of HelmRelease shop/store cannot be rendered", "new.yaml:1:3): not yet")
	u.run(1, "check charts/store").mentions("error: charts/store: ", "not yet")
}

func TestExportWritesValues(t *testing.T) {
	u := newUser(t)
	content := withStore(t, files{"prod/store.yaml": storeRelease})
	u.write(content)
	for _, kind := range [][]string{{"helm", "v2", "HelmRelease", "helmreleases"}, {"source", "v1", "GitRepository", "gitrepositories"}} {
		u.Create(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]s.%[1]s.toolkit.fluxcd.io},
  spec: {group: %[1]s.toolkit.fluxcd.io, scope: Namespaced, names: {kind: %[3]s, plural: %[4]s},
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			kind[0], kind[1], kind[2], kind[3])
	}
	u.Eventually(func() error { return u.TryCreate(homeRepository) })
	u.Eventually(func() error { return u.TryCreate(storeRelease) })
	u.As("helm-controller").Create(`{apiVersion: v1, kind: ConfigMap, data: {currency: CHF}, metadata: {name: store-settings,
  labels: {app.kubernetes.io/managed-by: Helm, helm.toolkit.fluxcd.io/name: store, helm.toolkit.fluxcd.io/namespace: %[1]s},
  annotations: {meta.helm.sh/release-name: store, meta.helm.sh/release-namespace: %[1]s}}}`, u.Namespace)
	u.run(0, "diff --resources cm prod").prints("")

	u.As("kubectl-edit").Patch("ConfigMap/store-settings", "data: {currency: USD}")
	broken := maps.Clone(content)
	broken["charts/store/values.yaml"] = "{"
	u.write(broken)
	u.run(1, "export --resources cm prod").complains("HelmRelease", "cannot be rendered")
	u.expect(broken)

	u.write(content)
	u.run(1, "diff --resources cm prod").mentions("+      currency: USD # for now\n")
	u.run(0, "export --resources cm prod")
	content["prod/store.yaml"] = strings.Replace(storeRelease, "CHF", "USD", 1)
	u.expect(content)
}
