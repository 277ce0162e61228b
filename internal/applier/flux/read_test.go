package flux_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

func TestRead(t *testing.T) {
	f := newFixture(t)
	f.Patch(kustomization, `
metadata: {annotations: {backflow.dev/allowed-namespaces: billing}}
spec:
  path: ./apps/../web/
  prune: true
  force: true
  targetNamespace: live
  namePrefix: a-
  nameSuffix: -z
  components: [../tls]
  ignoreMissingComponents: true
  images: [{name: web, newName: mirror/web, newTag: v2, digest: "sha256:1"}]
  patches: [{patch: one}, {patch: two, target: {group: apps, version: v1, kind: Deployment, namespace: ns, name: web, labelSelector: l, annotationSelector: a}}]
  commonMetadata: {labels: {team: shop}, annotations: {owner: ada}}`)
	f.setStatus(source, `{artifact: {revision: "release@2@sha1:bbb"}}`)
	f.setStatus(kustomization, `{lastAppliedRevision: "main@sha1:aaa", inventory: {entries: [
  {id: live_web__ConfigMap, v: v1}, {id: _system__web_read_rbac.authorization.k8s.io_ClusterRole, v: v1}, {id: junk, v: v1}]}}`)

	got := f.read()
	want := applier.State{
		ApplierState: model.ApplierState{
			UID: got.UID, Spec: got.Spec, Source: f.Namespace + "/web", Automated: true, Prunes: true, Forces: true, Fetched: "bbb", Applied: "aaa",
			Inventory: map[object.ID]bool{
				{Kind: "ConfigMap", Namespace: "live", Name: "web"}:                                true,
				{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "system:web_read"}: true,
			},
		},
		Allowed: []string{f.Namespace, "billing"},
		Roots: []*render.Context{{
			Tool: flux.Builder{}, Path: "web", Namespace: "live", NamePrefix: "a-", NameSuffix: "-z",
			Components: []string{"../tls"}, IgnoreMissingComponents: true,
			Images: []types.Image{{Name: "web", NewName: "mirror/web", NewTag: "v2", Digest: "sha256:1"}},
			Patches: []types.Patch{{Patch: "one"}, {Patch: "two", Target: &types.Selector{
				ResId:         resid.ResId{Gvk: resid.Gvk{Group: "apps", Version: "v1", Kind: "Deployment"}, Namespace: "ns", Name: "web"},
				LabelSelector: "l", AnnotationSelector: "a",
			}}},
			Labels: map[string]string{"team": "shop"}, Annotations: map[string]string{"owner": "ada"},
		}},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(resid.Gvk{}, flux.Builder{})); diff != "" || got.UID == "" || got.Spec == "" {
		t.Errorf("UID %q, spec %q (-want +got):\n%s", got.UID, got.Spec, diff)
	}

	for path, want := range map[string]string{"": ".", "./": ".", "/apps": "apps", "../../apps": "apps"} {
		f.Patch(kustomization, `spec: {path: %q}`, path)
		if got := f.read().Roots[0].Path; got != want {
			t.Errorf("path %q is %q, want %q", path, got, want)
		}
	}
}

func TestObstacles(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		object, spec string
		kind         model.ObstacleKind
		words        string
	}{
		{source, `url: "ssh://git@GIT.example:22/acme/shop"`, "", ""},
		{source, `url: "https://bot:hunter2@git.example/acme/shop"`, "", ""},
		{source, `ref: {name: refs/heads/main, branch: other, tag: v1}`, "", ""},
		{source, `url: "https://bot:hunter2@git.example/acme/blog"`, model.ApplierMismatch, "fetches git.example/acme/blog, not git.example/acme/shop"},
		{source, `url: "https://hunter2@git.example/acme/blog"`, model.ApplierMismatch, "git.example/acme/blog"},
		{source, `url: "https://bot:1/hunter2@git.example/acme/shop"`, model.ApplierMismatch, "another URL"},
		{source, `url: "https://git.example/acme/shop?token=hunter2"`, model.ApplierMismatch, "another URL"},
		{source, `ref: null`, model.ApplierMismatch, "follows branch master, not main"},
		{source, `ref: {branch: dev}, suspend: true`, model.ApplierMismatch, "follows branch dev"},
		{source, `ref: {commit: abc}`, model.ApplierMismatch, "spec.ref.commit"},
		{source, `ref: {tag: v1}`, model.ApplierMismatch, "spec.ref.tag"},
		{source, `ref: {semver: 1.x}`, model.ApplierMismatch, "spec.ref.semver"},
		{source, `ref: {name: refs/tags/main}`, model.ApplierMismatch, "spec.ref.name"},
		{source, `suspend: true`, model.ApplierSuspended, "GitRepository"},
		{kustomization, `suspend: true`, model.ApplierSuspended, "Kustomization"},
		{kustomization, `sourceRef: {kind: OCIRepository}`, model.ApplierMismatch, "OCIRepository"},
		{kustomization, `kubeConfig: {secretRef: {name: prod}}`, model.ApplierMismatch, "spec.kubeConfig"},
		{kustomization, `sourceRef: {namespace: other}`, model.ApplierNotFound, "GitRepository other/web does not exist"},
		{kustomization, `sourceRef: {namespace: a/b}`, model.ApplierNotFound, "spec.sourceRef"},
	} {
		t.Run(c.spec, func(t *testing.T) {
			f := newFixture(t)
			f.Patch(c.object, "spec: {%s}", c.spec)
			state := f.read()
			f.Must(obstructed(state, c.kind, c.words))
			if state.UID == "" || len(state.Allowed) == 0 || state.Obstacle != nil && strings.Contains(state.Obstacle.Message, "hunter2") {
				t.Errorf("UID %q, allowed %q, obstacle %+v", state.UID, state.Allowed, state.Obstacle)
			}
		})
	}
}

func TestAKubeConfigSuitsARemoteTarget(t *testing.T) {
	f := newFixture(t)
	f.elsewhere = true
	f.connect(stage.Cluster.Config)
	f.Patch(kustomization, `spec: {kubeConfig: {secretRef: {name: prod}}}`)
	if got := f.read().Obstacle; got != nil {
		t.Errorf("got %+v", got)
	}
}

func TestATerminatingKustomizationIsGone(t *testing.T) {
	f := newFixture(t)
	f.Patch(kustomization, `metadata: {finalizers: [finalizers.fluxcd.io]}`)
	f.Delete(kustomization)
	state := f.read()
	f.Must(obstructed(state, model.ApplierNotFound, "being deleted"))
	if state.UID != "" {
		t.Errorf("its UID is %s", state.UID)
	}
}

func TestVariables(t *testing.T) {
	f := newFixture(t)
	f.Create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: vars}, data: {A: "map\n", B: map, C: map}}`)
	f.Create(`{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {B: "sec\nret", C: secret}}`)
	const both = `{kind: ConfigMap, name: vars}, {kind: Secret, name: vars}`
	none, noSecrets := map[string]string{}, map[string]bool{}
	for postBuild, want := range map[string]*render.Substitution{
		`{}`: nil,
		`{substituteFrom: [{kind: Secret, name: absent, optional: true}]}`: nil,
		`{substituteStrategy: Always}`:                                     {Variables: none, Secret: noSecrets},
		`{substituteFrom: [{kind: Secret, name: absent}]}`:                 {Variables: none, Secret: noSecrets, Partial: true},
		`{substituteFrom: [{kind: ConfigMap, name: a/b}]}`:                 {Variables: none, Secret: noSecrets, Partial: true},
		`{substitute: {C: inline}, substituteFrom: [` + both + `]}`: {
			Variables: map[string]string{"A": "map", "B": "secret", "C": "inline"}, Secret: map[string]bool{"B": true},
		},
	} {
		if want != nil {
			want.OptOut = "kustomize.toolkit.fluxcd.io/substitute"
		}
		f.Patch(kustomization, `spec: {postBuild: null}`)
		f.Patch(kustomization, `spec: {postBuild: %s}`, postBuild)
		if diff := cmp.Diff(want, f.read().Roots[0].Substitution); diff != "" {
			t.Errorf("%s (-want +got):\n%s", postBuild, diff)
		}
	}
}

func TestSpecChangesWithWhatIsBuilt(t *testing.T) {
	f := newFixture(t)
	f.Create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: vars}, data: {A: one}}`)
	f.Create(`{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {B: one}}`)
	for _, c := range []struct {
		object, patch string
		changes       bool
	}{
		{kustomization, `spec: {postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}, {kind: Secret, name: vars}]}}`, true},
		{"ConfigMap/vars", `data: {A: two}`, true},
		{"Secret/vars", `stringData: {B: two}`, true},
		{kustomization, `spec: {prune: true}`, true},
		{source, `spec: {ignore: "*.md"}`, true},
		{"ConfigMap/vars", `metadata: {labels: {a: b}}`, false},
		{kustomization, `spec: {interval: 2m, suspend: true}`, false},
		{source, `spec: {interval: 2m, url: "https://bot:hunter2@git.example/acme/shop"}`, false},
	} {
		before := f.read().Spec
		f.Patch(c.object, "%s", c.patch)
		if changed := f.read().Spec != before; changed != c.changes {
			t.Errorf("%s: changed is %t", c.patch, changed)
		}
	}
}

func TestVerifier(t *testing.T) {
	f := newFixture(t)
	for _, step := range []struct {
		spec     string
		verifies bool
	}{
		{"{verify: {secretRef: {name: keys}}}", true},
		{"{verify: {mode: Tag}}", false},
		{"{verify: {mode: head}, suspend: true}", true},
		{"{ref: {branch: other}}", false},
	} {
		f.Patch(source, "spec: %s", step.spec)
		if got := f.read().Verifier; (got != "") != step.verifies {
			t.Errorf("after %s: got %q", step.spec, got)
		}
	}
}
