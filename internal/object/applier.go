package object

import (
	"slices"
	"strings"
	"time"
)

// Tool is a program that applies a folder to the cluster.
type Tool string

// The tools that Backflow works with.
const (
	Flux   Tool = "Flux"
	ArgoCD Tool = "Argo CD"
)

// Applier names a Flux Kustomization or an Argo CD Application, and reads the
// marks that it leaves on objects. The zero value is none, and leaves no marks.
type Applier struct {
	Tool            Tool
	Namespace, Name string
}

const (
	fluxManager = "kustomize-controller"
	// Under Replace=true, Argo CD names no field manager, and so gets its program's name.
	argoReplacer = "argocd-application-controller"
	fluxPrefix   = "kustomize.toolkit.fluxcd.io/"
	argoPrefix   = "argocd.argoproj.io/"
)

// Manager returns the field manager that the tool names when it applies.
func (t Tool) Manager() string {
	if t == ArgoCD {
		return argoCDManager
	}
	return fluxManager
}

// IsZero reports whether there is no applier.
func (a Applier) IsZero() bool { return a == Applier{} }

// String returns the kind, namespace and name.
func (a Applier) String() string {
	if a.Tool == ArgoCD {
		return "Application " + a.Namespace + "/" + a.Name
	}
	return "Kustomization " + a.Namespace + "/" + a.Name
}

// managers returns a test for the names under which the tool applies an object.
// Every applier of one tool has the same ones.
func (a Applier) managers(id ID) func(manager string) bool {
	return func(manager string) bool {
		return !a.IsZero() && manager == a.Tool.Manager() || a.replacesAs(manager, id)
	}
}

// IsApplierManager reports whether Flux or Argo CD applies under a field manager's name.
func IsApplierManager(manager string) bool {
	return manager == fluxManager || manager == argoCDManager || manager == argoReplacer
}

// replacesAs is false for Argo CD's own kinds, whose status it writes under that name.
func (a Applier) replacesAs(manager string, id ID) bool {
	return a.Tool == ArgoCD && manager == argoReplacer && id.Group != "argoproj.io"
}

// Wrote reports whether the tool has applied the object.
func (a Applier) Wrote(o *Object) bool { return o.writtenBy(a.managers(o.ID)) }

// Replaces reports whether the tool puts the whole object. It then removes
// anyone's fields, and leaves no trace of that.
func (a Applier) Replaces(o *Object) bool {
	return o.writtenBy(func(manager string) bool { return a.replacesAs(manager, o.ID) })
}

// Stamps reports whether the object is labelled as this applier's. A person's
// copy of such an object is labelled too.
func (a Applier) Stamps(o *Object) bool {
	switch a.Tool {
	case Flux:
		return o.Labels[fluxPrefix+"name"] == a.Name && o.Labels[fluxPrefix+"namespace"] == a.Namespace
	case ArgoCD:
		names := []string{a.Name, a.Namespace + "_" + a.Name}
		if app, _, tracked := strings.Cut(o.annotation(argoPrefix+"tracking-id"), ":"); tracked {
			return slices.Contains(names, app)
		}
		return slices.Contains(names, o.Labels[instanceLabel]) || slices.Contains(names, o.Labels[argoPrefix+"instance"])
	}
	return false
}

// Owns reports whether the tool is a field manager of the value at a path.
func (a Applier) Owns(o *Object, path Path) bool {
	content, isManager := o.Content(), a.managers(o.ID)
	for entry := range o.managedFields.elements() {
		if isManager(entry.get("manager").text()) && parseFieldSet(entry.get("fieldsV1")).reaches(path, content) {
			return true
		}
	}
	return false
}

// reaches reports whether s, the owned part of value, includes the field at a path.
func (s *fieldSet) reaches(path Path, value any) bool {
	for i, step := range path {
		_, next, exists := path[i : i+1].walk(value)
		switch {
		case !exists:
			return false
		case step.Item == nil:
			s = s.keys[step.Key]
		default:
			at := slices.IndexFunc(s.items, func(item itemSet) bool { return item.selects(next) })
			if at < 0 {
				return false
			}
			s = s.items[at].fieldSet
		}
		if s == nil {
			return false
		}
		value = next
	}
	return true
}

// MayHaveWritten reports whether the tool can have changed the object since a
// time of the API server's clock, which has whole seconds. That time may be zero.
func (a Applier) MayHaveWritten(o *Object, since time.Time) bool {
	isManager := a.managers(o.ID)
	for entry := range o.managedFields.elements() {
		if isManager(entry.get("manager").text()) && !parseTime(entry.get("time").text()).Before(since) {
			return true
		}
	}
	return since.IsZero() || a.Replaces(o)
}

// LastWritten returns the latest time in managedFields, which may be zero. It is by the API server's clock.
func (o *Object) LastWritten() (latest time.Time) {
	for entry := range o.managedFields.elements() {
		if at := parseTime(entry.get("time").text()); at.After(latest) {
			latest = at
		}
	}
	return latest
}

func parseTime(text string) time.Time {
	at, _ := time.Parse(time.RFC3339, text) // an entry may have none
	return at
}

// Recreates reports whether the object asks to be deleted and created again
// when it cannot be patched.
func (a Applier) Recreates(o *Object) bool {
	switch a.Tool {
	case Flux:
		return tellsFlux(o.marks, "force", "enabled")
	case ArgoCD:
		return strings.Contains(o.annotation(argoPrefix+"sync-options"), "Force=true")
	}
	return false
}

// Spares reports whether the object asks never to be pruned.
func (a Applier) Spares(o *Object) bool {
	switch a.Tool {
	case Flux:
		return tellsFlux(o.marks, "prune", "disabled") || hiddenFromFlux(o.marks)
	case ArgoCD:
		return strings.Contains(o.annotation(argoPrefix+"sync-options"), "Prune=false")
	}
	return false
}

// Disposes reports whether the object is a hook, which comes and goes with each sync.
func (a Applier) Disposes(o *Object) bool {
	return a.Tool == ArgoCD && isHook(o.annotation)
}

func isHook(annotation func(key string) string) bool {
	helm := annotation("helm.sh/hook")
	return annotation(argoPrefix+"hook") != "" || helm != "" && helm != "crd-install"
}

// marks gives the label and the annotation of one key.
type marks func(key string) (label, annotation string)

func (o *Object) marks(key string) (label, annotation string) {
	return o.Labels[key], o.annotation(key)
}

func marksOf(doc Fields) marks {
	return func(key string) (label, annotation string) {
		return text(doc, "metadata", "labels", key), text(doc, "metadata", "annotations", key)
	}
}

func tellsFlux(m marks, key, value string) bool {
	label, annotation := m(fluxPrefix + key)
	return strings.EqualFold(label, value) || strings.EqualFold(annotation, value)
}

func hiddenFromFlux(m marks) bool {
	return tellsFlux(m, "reconcile", "disabled") || tellsFlux(m, "ssa", "Ignore")
}
