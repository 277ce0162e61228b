package flux_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/internal/model"
)

func TestAnExternalArtifactLeadsToItsRepository(t *testing.T) {
	const generator, artifact = "source.extensions.fluxcd.io/v1beta1 ArtifactGenerator/all", "source.toolkit.fluxcd.io/v1 ExternalArtifact/part"
	f := newFixture(t)
	f.Define("source.toolkit.fluxcd.io/v1", "ExternalArtifact", "externalartifacts")
	f.Define("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "artifactgenerators")
	for _, manifest := range []string{
		"{apiVersion: source.extensions.fluxcd.io/v1beta1, kind: ArtifactGenerator, metadata: {name: all}, spec: {sources: [{alias: repo, kind: GitRepository, name: web}]}}",
		"{apiVersion: source.toolkit.fluxcd.io/v1, kind: ExternalArtifact, metadata: {name: part, labels: {app: cart}}, spec: {sourceRef: {kind: ArtifactGenerator, name: all}}}",
	} {
		f.Eventually(func() error { return client.IgnoreAlreadyExists(f.TryCreate("%s", manifest)) })
	}
	f.Patch(kustomization, "spec: {path: ./prod, sourceRef: {kind: ExternalArtifact, name: part}}")
	const origin = "originRevision: '@repo', "
	for recipe, want := range map[string]string{
		"revision: '@repo', copy: [{from: '@repo/apps/{app}/**', to: '@artifact/'}]":                                                "apps/cart/prod",
		origin + "copy: [{from: '@repo/apps/prod', to: '@artifact/'}]":                                                              "apps/prod",
		origin + "copy: [{from: '@repo/apps/base/**', to: '@artifact/base/'}, {from: '@repo/apps/prod/**', to: '@artifact/prod/'}]": "apps/prod",
		origin + "copy: [{from: '@repo/apps/live/**', to: '@artifact/prod/'}]":                                                      "not a plain copy",
		origin + "copy: [{from: '@repo/apps/**', to: '@artifact/', exclude: ['*.md']}]":                                             "not a plain copy",
		origin + "copy: [{from: '@repo/a/**', to: '@artifact/'}, {from: '@repo/b/**', to: '@artifact/'}]":                           "not a plain copy",
		origin + "copy: [{from: '@repo/apps/base', to: '@artifact/'}]":                                                              "not a plain copy",
		"copy: [{from: '@repo/apps/**', to: '@artifact/'}]":                                                                         "set originRevision",
	} {
		f.Patch(generator, "spec: {artifacts: [{name: part, %s}]}", recipe)
		if state := f.read(); strings.Contains(want, " ") {
			if err := obstructed(state, model.ApplierMismatch, want); err != nil {
				t.Errorf("%s: %v", recipe, err)
			}
		} else if state.Obstacle != nil || state.Roots[0].Path != want {
			t.Errorf("%s gives the folder %s, and %+v", recipe, state.Roots[0].Path, state.Obstacle)
		}
	}

	f.Patch(generator, "spec: {artifacts: [{name: part, %scopy: [{from: '@repo/apps/**', to: '@artifact/'}]}]}", origin)
	applied, fetched := strings.Repeat("a", 40), strings.Repeat("b", 40)
	f.setStatus(kustomization, fmt.Sprintf("{lastAppliedRevision: 'latest@sha256:1', lastAppliedOriginRevision: 'main@sha1:%s'}", applied))
	f.setStatus(artifact, fmt.Sprintf("{artifact: {revision: 'latest@sha256:2', metadata: {org.opencontainers.image.revision: 'main@sha1:%s'}}}", fetched))
	if state := f.read(); string(state.Applied) != applied || string(state.Fetched) != fetched {
		t.Errorf("%q is applied, and %q fetched", state.Applied, state.Fetched)
	}
}
