package flux

import (
	"context"
	"fmt"
	"path"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/workspace"
)

// Indexed returns what [List] needs.
func Indexed() []applier.Indexed {
	return []applier.Indexed{
		{Resource: referenceTo(object.Applier{}).resource}, {Resource: generators()},
		{Resource: sourceResource(sourcev1.GitRepositoryKind)}, {Resource: sourceResource(sourcev1.ExternalArtifactKind)},
	}
}

// List describes every Kustomization that is not being deleted.
func List(ctx context.Context, index applier.Index) (all []applier.Listing, _ error) {
	found, err := index.All(referenceTo(object.Applier{}).resource)
	for _, raw := range found {
		l := applier.Listing{ID: object.Applier{Tool: fluxtool.Tool, Namespace: raw.GetNamespace(), Name: raw.GetName()}, Marks: &object.Object{Labels: raw.GetLabels()}}
		v, err := trace(ctx, index.Get, referenceTo(l.ID))
		if err != nil {
			return nil, err
		} else if v.kustomization != nil {
			l.Folders, l.Reason, l.Message = v.folders()
			all = append(all, l)
		}
	}
	return all, err
}

func (v view) folders() ([]applier.Folder, v1alpha1.UncoveredReason, string) {
	switch {
	case v.obstacle != nil && v.obstacle.Kind == model.ApplierMismatch:
		return nil, v1alpha1.UncoveredUnsupportedSource, v.obstacle.Message
	case v.obstacle != nil:
		return nil, v1alpha1.UncoveredSourceNotFound, v.obstacle.Message
	case v.source == nil:
		return nil, v1alpha1.UncoveredUnsupportedSource, fmt.Sprintf("its source is of kind %s, which is no branch of a repository", v.kustomization.Spec.SourceRef.Kind)
	}
	branch, pin := follows(v.source.Spec.Reference)
	if pin != "" {
		return nil, v1alpha1.UncoveredPinned, fmt.Sprintf("%s is pinned by spec.ref.%s, so no commit would reach it; have it follow a branch", nameOf(v.source), pin)
	}
	folder := applier.Folder{URL: v.source.Spec.URL, Revision: branch, IsBranch: true, Path: v.root().Path}
	for _, included := range v.source.Spec.Include {
		if workspace.Within(path.Join(".", included.GetToPath()), folder.Path) {
			return nil, v1alpha1.UncoveredUnsupportedSource, fmt.Sprintf("%s includes its folder from another repository; point it at that one", nameOf(v.source))
		}
	}
	if v.kustomization.Spec.KubeConfig != nil {
		return []applier.Folder{folder}, v1alpha1.UncoveredOtherCluster, "it applies to the cluster of its spec.kubeConfig; write a GitTarget with a KubeProvider for that"
	}
	return []applier.Folder{folder}, "", ""
}
