// Package argotool is how Argo CD shows in objects. It is apart from the adapter, whose imports lead back to its users.
package argotool

import (
	"cmp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// Tool is Argo CD.
const Tool = argoCD("Argo CD")

type argoCD string

const prefix, instanceLabel = "argocd.argoproj.io/", "app.kubernetes.io/instance"

//nolint:gochecknoglobals // never changed
var traits = object.Traits{
	Name: string(Tool), Group: "argoproj.io", Kind: "Application", Manager: "argocd-controller", ClientSide: true, Console: "argocd-server", Installer: Tool,
	// Under Replace=true, Argo CD names no field manager, and so gets its program's name.
	Replacer: "argocd-application-controller", Account: "argocd-application-controller", TrackingLabel: instanceLabel,
	Noise: object.Noise(
		[]string{prefix + "tracking-id", prefix + "installation-id", prefix + "refresh", prefix + "refresh-timestamp",
			prefix + "hydrate", prefix + "hydrate-timestamp", "notified.notifications.argoproj.io"},
		[]string{prefix + "instance"}, "applications.argoproj.io:operation"),
	Pauses:    map[string][]string{"Application.argoproj.io": {"metadata", "annotations", prefix + "skip-reconcile"}},
	KeptZeros: []string{"automated", "enabled", "revisionHistoryLimit", "plugin"},
}

func (argoCD) Traits() *object.Traits { return &traits }

// Stamp has no namespace for an Application in Argo CD's own, which the marks leave out.
func (argoCD) Stamp(o *object.Object) object.Applier {
	a, id := object.Applier{Tool: Tool}, o.Annotation(prefix+"tracking-id")
	tracked, _, _ := strings.Cut(id, ":")
	a.Name = cmp.Or(tracked, o.Labels[prefix+"instance"], o.Labels[instanceLabel])
	// Controllers copy annotations to other objects, so the id must name this one. Any manifest may have the labels.
	copied := id != "" && (!strings.Contains(id, ":"+o.ID.Group+"/"+o.ID.Kind+":") || !strings.HasSuffix(id, "/"+o.ID.Name))
	if copied || id == "" && (a.Name == "" || !a.Wrote(o)) {
		return object.Applier{}
	}
	if namespace, name, qualified := strings.Cut(a.Name, "_"); qualified {
		a.Namespace, a.Name = namespace, name
	}
	return a
}

func (argoCD) Stamps(a object.Applier, o *object.Object) bool {
	names := []string{a.Name, a.Namespace + "_" + a.Name}
	if app, _, tracked := strings.Cut(o.Annotation(prefix+"tracking-id"), ":"); tracked {
		return slices.Contains(names, app)
	}
	return slices.Contains(names, o.Labels[instanceLabel]) || slices.Contains(names, o.Labels[prefix+"instance"])
}

func (argoCD) Asks(marks object.Marks, d object.Directive) bool {
	if d == object.Hook || d == object.Skip {
		_, own := marks(prefix + "hook")
		_, helm := marks("helm.sh/hook")
		return own != "" || helm != "" && helm != "crd-install"
	}
	_, options := marks(prefix + "sync-options")
	return d == object.Recreate && strings.Contains(options, "Force=true") || d == object.NeverPrune && strings.Contains(options, "Prune=false")
}
