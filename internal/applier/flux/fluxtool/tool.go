// Package fluxtool is how Flux shows in objects. It is apart from the adapter, whose imports lead back to its users.
package fluxtool

import (
	"strings"

	"backflow.dev/backflow/internal/object"
)

// Tool is Flux's Kustomizations, and Releases its HelmReleases.
const (
	Tool     = flux("Flux")
	Releases = helm("Flux")
)

type (
	flux string
	helm string
)

const prefix, helmPrefix = "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/"

//nolint:gochecknoglobals // never changed
var traits = object.Traits{
	Name: string(Tool), Kind: "Kustomization", Manager: "kustomize-controller", Installer: Releases,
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

//nolint:gochecknoglobals // never changed
var releaseTraits = object.Traits{
	Name: string(Releases), Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease", Manager: "helm-controller", Installer: Releases, RunsHelm: true,
	Account: "helm-controller", ImpersonatesLocally: true,
}

func (helm) Traits() *object.Traits { return &releaseTraits }

func (helm) Stamp(o *object.Object) object.Applier {
	if name := o.Labels[helmPrefix+"name"]; name != "" {
		return object.Applier{Tool: Releases, Namespace: o.Labels[helmPrefix+"namespace"], Name: name}
	}
	return object.Applier{}
}

func (h helm) Stamps(a object.Applier, o *object.Object) bool { return h.Stamp(o) == a }

func (helm) Asks(object.Marks, object.Directive) bool { return false }
