package gitops

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const defaultInterval = 5 * time.Second

// GitRepository describes a Flux source.
type GitRepository struct {
	Namespace, Name string
	Remote          Remote
	// Interval is the time between fetches. It defaults to 5s.
	Interval time.Duration
}

// Object returns the GitRepository.
func (r GitRepository) Object() *unstructured.Unstructured {
	spec := fields{
		"url":      r.Remote.URL,
		"ref":      fields{"branch": r.Remote.Branch},
		"interval": cmp.Or(r.Interval, defaultInterval).String(),
	}
	return newObject("source.toolkit.fluxcd.io/v1", "GitRepository", r.Namespace, r.Name, fields{"spec": spec})
}

// Kustomization describes a folder that Flux applies.
type Kustomization struct {
	Namespace, Name string
	// Source names a GitRepository in the same namespace. It defaults to Name.
	Source string
	// Path defaults to the repository's root.
	Path string
	// TargetNamespace, if set, replaces the namespace of every object.
	TargetNamespace string
	// Interval is the time between corrections of drift. It defaults to 5s.
	Interval time.Duration
	Prune    bool
}

// Object returns the Kustomization.
func (k Kustomization) Object() *unstructured.Unstructured {
	spec := fields{
		"sourceRef": fields{"kind": "GitRepository", "name": cmp.Or(k.Source, k.Name)},
		"path":      cmp.Or(k.Path, "."),
		"interval":  cmp.Or(k.Interval, defaultInterval).String(),
		"prune":     k.Prune,
	}
	if k.TargetNamespace != "" {
		spec["targetNamespace"] = k.TargetNamespace
	}
	return newObject("kustomize.toolkit.fluxcd.io/v1", "Kustomization", k.Namespace, k.Name, fields{"spec": spec})
}
