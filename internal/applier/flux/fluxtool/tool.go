// Package fluxtool is how Flux shows in objects. It is apart from the adapter, whose imports lead back to its users.
package fluxtool

import (
	"strings"

	"backflow.dev/backflow/internal/object"
)

// Tool is Flux.
const Tool = flux("Flux")

type flux string

const prefix, helmPrefix = "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/"

//nolint:gochecknoglobals // never changed
var traits = object.Traits{
	Name: string(Tool), Kind: "Kustomization", Manager: "kustomize-controller", Installer: "helm-controller",
	Account: "kustomize-controller", ImpersonatesLocally: true,
	Noise: object.Noise([]string{prefix + "checksum", "reconcile.fluxcd.io/*At"},
		[]string{prefix + "name", prefix + "namespace", helmPrefix + "name", helmPrefix + "namespace"}),
	Pauses: map[string][]string{
		"Kustomization.kustomize.toolkit.fluxcd.io": {"spec", "suspend"},
		"GitRepository.source.toolkit.fluxcd.io":    {"spec", "suspend"},
	},
}

func (flux) Traits() *object.Traits { return &traits }

func (flux) Stamp(o *object.Object) object.Applier {
	if name := o.Labels[prefix+"name"]; name != "" {
		return object.Applier{Tool: Tool, Namespace: o.Labels[prefix+"namespace"], Name: name}
	}
	return object.Applier{}
}

func (flux) Stamps(a object.Applier, o *object.Object) bool {
	return o.Labels[prefix+"name"] == a.Name && o.Labels[prefix+"namespace"] == a.Namespace
}

func (flux) Release(o *object.Object) (kind, namespace, name string) {
	return "HelmRelease", o.Labels[helmPrefix+"namespace"], o.Labels[helmPrefix+"name"]
}

func (flux) Asks(marks object.Marks, d object.Directive) bool {
	says := func(key, value string) bool {
		label, annotation := marks(prefix + key)
		return strings.EqualFold(label, value) || strings.EqualFold(annotation, value)
	}
	switch d {
	case object.Recreate:
		return says("force", "enabled")
	case object.NeverPrune, object.Skip:
		return says("reconcile", "disabled") || says("ssa", "Ignore") || d == object.NeverPrune && says("prune", "disabled")
	}
	return d == object.CreateOnly && says("ssa", "IfNotPresent")
}
