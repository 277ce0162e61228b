package object_test

import (
	"fmt"
	"testing"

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
	for manager, tool := range map[string]object.Applier{fluxName: {Tool: object.Flux}, argoName: {Tool: object.ArgoCD}} {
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
		o, err := object.Decode(&object.Type{Group: "example.com", Version: "v1", Kind: "Widget", Schema: schema}, encode(t, parse(t, live)))
		check(t, err)
		wantFields(t, "spec", parse(t, want), rules(t, object.Ignore{}).Document(o)["spec"].(object.Fields))
	}
}
