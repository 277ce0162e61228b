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
	fluxPrefix  = "kustomize.toolkit.fluxcd.io/"
	argoPrefix  = "argocd.argoproj.io/"
)

// IsZero reports whether there is no applier.
func (a Applier) IsZero() bool { return a == Applier{} }

// String returns the kind, namespace and name.
func (a Applier) String() string {
	if a.Tool == ArgoCD {
		return "Application " + a.Namespace + "/" + a.Name
	}
	return "Kustomization " + a.Namespace + "/" + a.Name
}

// isManager is true for every applier of the same tool: they share one name.
func (a Applier) isManager(manager string) bool {
	return a.Tool == Flux && manager == fluxManager || a.Tool == ArgoCD && manager == argoCDManager
}

// Wrote reports whether the tool has applied the object.
func (a Applier) Wrote(o *Object) bool { return o.writtenBy(a.isManager) }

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
	content := o.fields()
	for entry := range o.managedFields.elements() {
		if a.isManager(entry.get("manager").text()) && parseFieldSet(entry.get("fieldsV1")).reaches(path, content) {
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

// LastWrite is when the tool last changed the object, by the API server's
// clock and in whole seconds. It is zero if that is not recorded.
func (a Applier) LastWrite(o *Object) time.Time {
	var last time.Time
	for entry := range o.managedFields.elements() {
		if at := parseTime(entry.get("time").text()); a.isManager(entry.get("manager").text()) && at.After(last) {
			last = at
		}
	}
	return last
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
		return strings.EqualFold(o.Labels[fluxPrefix+"force"], "enabled") || strings.EqualFold(o.annotation(fluxPrefix+"force"), "enabled")
	case ArgoCD:
		return strings.Contains(o.annotation(argoPrefix+"sync-options"), "Force=true")
	}
	return false
}

// Disposes reports whether the object is a hook, which comes and goes with each sync.
func (a Applier) Disposes(o *Object) bool {
	return a.Tool == ArgoCD && (o.annotation(argoPrefix+"hook") != "" || o.annotation("helm.sh/hook") != "")
}
