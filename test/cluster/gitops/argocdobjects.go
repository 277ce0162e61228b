package gitops

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	argoAPIVersion = "argoproj.io/v1alpha1"
	argoProject    = "default"
)

// Application describes a folder that Argo CD syncs to its own cluster. It
// lives in [ArgoNamespace].
type Application struct {
	Name   string
	Remote Remote
	// Path defaults to the repository's root.
	Path string
	// Recurse reads subfolders too, and turns off Kustomize.
	Recurse bool
	// DestinationNamespace is for the objects that name no namespace.
	DestinationNamespace string
	// Automated syncs without being asked. Prune and SelfHeal imply it.
	Automated, Prune, SelfHeal bool
}

// Object returns the Application.
func (a Application) Object() *unstructured.Unstructured {
	source := fields{"repoURL": a.Remote.URL, "targetRevision": a.Remote.Branch, "path": cmp.Or(a.Path, ".")}
	if a.Recurse {
		source["directory"] = fields{"recurse": true}
	}
	spec := fields{
		"project":     argoProject,
		"source":      source,
		"destination": fields{"server": "https://kubernetes.default.svc", "namespace": a.DestinationNamespace},
	}
	if a.Automated || a.Prune || a.SelfHeal {
		spec["syncPolicy"] = fields{"automated": fields{"prune": a.Prune, "selfHeal": a.SelfHeal}}
	}
	return newObject(argoAPIVersion, "Application", ArgoNamespace, a.Name, fields{"spec": spec})
}
