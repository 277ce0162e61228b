package object_test

import (
	"fmt"
	"testing"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/applier/tools"
	"backflow.dev/backflow/internal/object"
)

func TestTheNotesOfControllersAreNoEdit(t *testing.T) {
	h := follow(t, object.Ignore{}, edited(service, "ports:", "selector: {app: web}, ports:"), (*remote).apply)
	for _, note := range []string{
		"reconcile.backflow.dev/requestedAt", "reconcile.configbutler.ai/requestedAt",
		"backflow.dev/confirm-prune", "backflow.dev/decision", "notified.notifications.argoproj.io",
		"ingress.kubernetes.io/backends", "ingress.kubernetes.io/https-forwarding-rule", "service.kubernetes.io/tcp-forwarding-rule",
		"metallb.io/ip-allocated-from-pool", "field.cattle.io/publicEndpoints", "kopf.zalando.org/last-handled-configuration",
	} {
		h.quiet(h.patch("manager", `{metadata: {annotations: {`+note+`: a}}}`))
	}
	h.quiet(h.patch("velero-server", `{metadata: {labels: {velero.io/restore-name: a, velero.io/backup-name: a}}}`))
	h.quiet(h.patch("rollouts-controller",
		`{metadata: {annotations: {argo-rollouts.argoproj.io/managed-by-rollouts: a}}, spec: {selector: {rollouts-pod-template-hash: a}}}`))
	h.quiet(h.patch("cluster-policy-controller", `{metadata: {annotations: {openshift.io/sa.scc.mcs: a}}}`))
	h.wantDocument()

	for _, choice := range []string{"ingress.kubernetes.io/ssl-redirect", "metallb.io/address-pool", "openshift.io/sa.scc.mcs"} {
		h.edit(h.patch("bob", `{metadata: {annotations: {`+choice+`: b}}}`), "bob", fmt.Sprintf(`add metadata.annotations[%q] "b"`, choice))
	}
}

func TestAChoiceThatResemblesAControllersNoteIsAnEdit(t *testing.T) {
	h := follow(t, object.Ignore{}, edited(service, "ports:", "selector: {app: web}, ports:"), (*remote).apply)
	for _, patch := range []string{
		`{metadata: {annotations: {service.kubernetes.io/healthcheck-nodeport: a}}}`,
		`{metadata: {labels: {velero.io/backup-name: a}}}`,
		`{spec: {selector: {rollouts-pod-template-hash: a}}}`,
	} {
		before, after := h.last, h.patch("bob", patch)
		if _, ok := h.rules.Edit(before, after); !ok {
			t.Errorf("%s is no edit", patch)
		}
		h.last = after
	}
}

func TestAnEditThatAlsoRemovesTheControllerIsAPersons(t *testing.T) {
	for manager, tool := range map[string]object.Applier{fluxName: {Tool: fluxtool.Tool}, argoName: {Tool: argotool.Tool}} {
		tool.Namespace, tool.Name = "system", "shop"
		r := place(t, parse(t, service))
		r.create(manager, r.manifest)
		owned := r.patch("manager", `{metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: a, uid: a, controller: true}]}}`)
		freed := r.patch("bob", `{metadata: {ownerReferences: null}, spec: {publishNotReadyAddresses: true}}`)
		entry := rules(t, object.Ignore{}).WithApplier(tool).Entry(owned.Pared(), freed)
		if entry.Trace.Writer != object.ByPerson || len(entry.Deltas) != 1 {
			t.Errorf("under %s the trace is %+v, want one value by a person", manager, entry)
		}
	}
}

func TestAControllerWritesAWholeObjectBack(t *testing.T) {
	inEachWay(t, object.Ignore{}, edited(widget, "color: red", "color: red, interval: 1h, note: 1h"), func(h *history) {
		h.quiet(h.patch("manager", `{metadata: {finalizers: [example.com/cleanup]}, spec: {interval: 1h0m0s, limits: {}}}`))
		want := withNamespace(h.t, h.manifest, h.namespace)
		got := h.rules.Document(h.last)
		wantFields(h.t, "metadata", metadata(want), metadata(got))
		if limits, ok := got["spec"].(object.Fields)["limits"]; ok {
			h.t.Errorf("a new document has limits: %v", limits)
		}

		h.edit(h.patch("bob", `{spec: {interval: 2h}}`), "bob", `set spec.interval "1h" "2h"`)
		h.edit(h.patch("bob", `{spec: {note: 1h0m0s}}`), "bob", `set spec.note "1h" "1h0m0s"`)
		h.edit(h.patch("bob", `{spec: {limits: {cpu: a}}}`), "bob", `add spec.limits.cpu "a"`)
		h.edit(h.patch("bob", `{spec: {values: {}}}`), "bob", `add spec.values {}`)
	})

	const asked = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, finalizers: [example.com/keep]}, spec: {color: red, limits: {}}}`
	inEachWay(t, object.Ignore{}, asked, (*history).wantDocument)
	h := follow(t, object.Ignore{}, widget, (*remote).create)
	h.edit(h.patch("argocd-server", `{metadata: {finalizers: [example.com/keep]}, spec: {limits: {}}}`), "argocd-server",
		`add metadata.finalizers ["example.com/keep"]`, `add spec.limits {}`)
}

func TestBookkeepingDoesNotAdoptAnObjectOfTheControlPlane(t *testing.T) {
	rules, r := rules(t, object.Ignore{}), place(t, parse(t, claim))
	r.create("kube-controller-manager", r.manifest)
	protected := r.patch("snapshot-controller", `{metadata: {finalizers: [snapshot.storage.kubernetes.io/pvc-as-source-protection]}}`)
	if rules.Mirrors(protected) {
		t.Error("a finalizer has the claim mirrored")
	}
	labelled := r.patch("bob", `{metadata: {labels: {a: b}}}`)
	if edit, ok := rules.Edit(protected, labelled); !ok || edit.Before != nil {
		t.Errorf("a label = %+v, %t; want an object that is new in scope", edit, ok)
	}
}

// No test server has a mutating webhook, so the object is as one would leave it.
func TestWhatAWebhookDefaultsIsLeftOut(t *testing.T) {
	const (
		crd = `{spec: {versions: [{name: v1, subresources: {%s}, schema: {openAPIV3Schema: {properties: {spec: {properties: {
  color: {type: string}, replicas: {type: integer}, size: {type: integer}}}}}}}]}}`
		live = `{spec: {color: red, replicas: 1, size: 2}, metadata: {name: a, finalizers: [example.com/cleanup], managedFields: [
  {manager: alice, operation: Apply, apiVersion: example.com/v1, fieldsV1: {"f:spec": {"f:color": {}}}},
  {manager: manager, operation: Update, apiVersion: example.com/v1beta1, fieldsV1: {"f:metadata": {"f:finalizers": {'v:"example.com/cleanup"': {}}}}}]}}`
	)
	for subresources, want := range map[string]string{"": `{color: red}`, "scale: {specReplicasPath: .spec.size}": `{color: red, size: 2}`} {
		schema, err := object.SchemaFromCRD(encode(t, parse(t, fmt.Sprintf(crd, subresources))), "v1")
		check(t, err)
		o, err := object.Decode(&object.Type{Group: "example.com", Version: "v1", Kind: "Widget", Schema: schema, Tools: tools.All()}, encode(t, parse(t, live)))
		check(t, err)
		wantFields(t, "spec", parse(t, want), rules(t, object.Ignore{}).Document(o)["spec"].(object.Fields))
	}
}

func TestWellKnownControllersAreIgnoredInAnyLetterCase(t *testing.T) {
	inEachWay(t, object.Ignore{Managers: []string{"MESH-*", "rotator"}}, deployment, func(h *history) {
		h.quiet(h.patch("flagger", `{spec: {replicas: 0}}`))
		h.quiet(h.patch("Reloader", setEnv("STAKATER_WEB_CONFIGMAP", "a")))
		h.quiet(h.patch("Reloader", `{spec: {template: {metadata: {annotations: {reloader.stakater.com/last-reloaded-from: a}}}}}`))
		for i, manager := range []string{"keel", "kube-green", "Kyverno", "rollouts-controller", "mesh-injector", "Rotator"} {
			h.quiet(h.patch(manager, setEnv("A", fmt.Sprint("v", i))))
		}
		h.edit(h.scale("kubectl", 4), "kubectl", `set spec.replicas 3 4`)
	})
}

func TestAGeneratedObjectIsMirroredOnceAPersonHasWrittenIt(t *testing.T) {
	rules, r := rules(t, object.Ignore{}), place(t, parse(t, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`))
	bare := r.create("kube-controller-manager", r.manifest)
	pulls := r.patch("bob", `{imagePullSecrets: [{name: registry}]}`)
	if edit, ok := rules.Edit(bare.Pared(), pulls); rules.Mirrors(bare) || !ok || len(edit.Deltas) != 1 || !pulls.Generated() {
		t.Errorf("the first edit = %+v, %t", edit, ok)
	}
	if edit, ok := rules.Edit(pulls.Pared(), r.patch("bob", `{imagePullSecrets: null}`)); !ok || edit.After == nil {
		t.Errorf("taking it back = %+v, %t", edit, ok)
	}

	r = place(t, parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt}, data: {ca.crt: a}}`))
	r.create("kube-controller-manager", r.manifest)
	labelled := r.patch("kubectl-label", setLabel("tier"))
	if !rules.Mirrors(labelled.Pared()) {
		t.Error("a labelled kube-root-ca.crt is not mirrored")
	}
	wantMerge(t, rules, r.manifest, nil, labelled, `add metadata.labels.tier "x"`)

	r = place(t, parse(t, `{apiVersion: v1, kind: Secret, metadata: {name: a}, type: helm.sh/release.v1}`))
	if rules.Mirrors(r.create("helm", r.manifest)) {
		t.Error("the record of a release is mirrored")
	}
}

func TestAnAppliersPauseIsMirroredOnlyWhereItsDocumentSetsIt(t *testing.T) {
	const (
		running = `{metadata: {name: a}, spec: {path: a}}`
		skip    = `metadata.annotations["argocd.argoproj.io/skip-reconcile"]`
	)
	rules := rules(t, object.Ignore{})
	for _, c := range []struct{ group, kind, old, with, change string }{
		{"kustomize.toolkit.fluxcd.io", "Kustomization", "path: a", "path: a, suspend: %t", `set spec.suspend false true`},
		{"source.toolkit.fluxcd.io", "GitRepository", "path: a", "path: a, suspend: %t", `set spec.suspend false true`},
		{"argoproj.io", "Application", "name: a", `name: a, annotations: {argocd.argoproj.io/skip-reconcile: "%t"}`, `set ` + skip + ` "false" "true"`},
	} {
		r := &remote{t: t, typ: &object.Type{Group: c.group, Version: "v1", Kind: c.kind, Tools: tools.All()}}
		manifest := func(paused bool) object.Fields { return parse(t, edited(running, c.old, fmt.Sprintf(c.with, paused))) }
		before, after := r.decode(encode(t, parse(t, running))), r.decode(encode(t, manifest(true)))
		wantMerge(t, rules, parse(t, running), before, after)
		wantMerge(t, rules, parse(t, running), nil, after)
		wantFields(t, "a new document", rules.Document(before), rules.Document(after))
		wantMerge(t, rules, manifest(false), nil, after, c.change)
	}
}

func TestAskingArgoCDToLookAgainIsNoEdit(t *testing.T) {
	r := &remote{t: t, typ: &object.Type{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application", Tools: tools.All()}}
	before := r.decode(encode(t, parse(t, "metadata: {name: a}")))
	for _, key := range []string{"refresh", "refresh-timestamp", "hydrate", "hydrate-timestamp"} {
		after := r.decode(encode(t, parse(t, "metadata: {name: a, annotations: {argocd.argoproj.io/"+key+": now}}")))
		if edit, isEdit := rules(t, object.Ignore{}).Edit(before, after); isEdit {
			t.Errorf("%s gave %v", key, edit.Deltas)
		}
	}
}

func TestZerosThatAControllerDropsAreNoEdit(t *testing.T) {
	manifest := edited(widget, "{run: a}", `{run: ""}`, "color: red", `color: red, note: "", weights: {a: 0}`)
	inEachWay(t, object.Ignore{}, manifest, func(h *history) {
		h.quiet(h.patch("manager", `{status: {phase: Ready}}`, "status"))
		h.edit(h.patch("kubectl-edit", `{spec: {note: null}}`), "", `remove spec.note ""`)
		h.quiet(h.patch("manager", `{metadata: {finalizers: [example.com/cleanup]}, spec: {enabled: null, steps: [{}, {run: b}]}}`))
		h.edit(h.patch("bob", `[{op: replace, path: /spec/steps/1/run, value: c}]`), "bob",
			`set spec.steps [{"run":""},{"run":"b","shell":"sh"}] [{"run":""},{"run":"c","shell":"sh"}]`)
		// A Go map keeps its zeros.
		wantMerge(h.t, h.rules, h.doc, nil, h.patch("bob", `{spec: {weights: {a: null, b: 1}}}`), `remove spec.weights.a 0`, `add spec.weights.b 1`)
	})
}

func TestArgoCDTidiesAnApplication(t *testing.T) {
	const (
		crd = `{spec: {versions: [{name: v1, schema: {openAPIV3Schema: {properties: {spec: {properties: {
  directory: {properties: {recurse: {type: boolean}}}, automated: {properties: {prune: {type: boolean}, enabled: {type: boolean}}}}}}}}}]}}`
		entries = `managedFields: [{manager: argocd-application-controller, operation: Update, fieldsV1: {"f:status": {}}},
  {manager: argocd-controller, operation: Update, fieldsV1: {"f:spec": {".": {}}}}]`
	)
	schema, err := object.SchemaFromCRD(encode(t, parse(t, crd)), "v1")
	check(t, err)
	rules, r := rules(t, object.Ignore{}), &remote{t: t, typ: &object.Type{Group: "argoproj.io", Version: "v1", Kind: "Application", Schema: schema, Tools: tools.All()}}
	state := func(spec string) *object.Object {
		return r.decode(encode(t, parse(t, `{metadata: {name: a, `+entries+`}, spec: `+spec+`}`)))
	}
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{`{automated: {prune: false}, directory: {recurse: false}}`, `{automated: {}}`, nil},
		{`{automated: {enabled: false}}`, `{automated: {}}`, []string{`remove spec.automated.enabled false`}},
		{`{automated: {prune: false}}`, `{}`, []string{`remove spec.automated {"prune":false}`}},
	} {
		if _, ok := rules.Edit(state(c.before), state(c.after)); ok != (c.want != nil) {
			t.Errorf("from %s to %s: an edit = %t", c.before, c.after, ok)
		}
		wantMerge(t, rules, parse(t, `{spec: `+c.before+`}`), nil, state(c.after), c.want...)
	}
}
