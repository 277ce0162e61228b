package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/provider"
	"backflow.dev/backflow/internal/watch"
	"backflow.dev/backflow/internal/worker"
)

// A target with no collections takes them from its folder. They are kept in its
// status, so that a new process watches at once, whether or not Git answers.

// addRendered adds the collections of the status, and notes there which are left out.
func (r *resolution) addRendered(ctx context.Context, config *worker.Target) {
	rendered := r.target.Status.Rendered
	config.Rendered, config.Policy.AwaitsRender = &worker.Rendered{Since: map[model.CollectionID]time.Time{}}, rendered == nil
	if rendered == nil {
		return
	}
	for _, name := range rendered.Releases {
		namespace, name, _ := strings.Cut(name, "/")
		config.Rendered.Releases = append(config.Rendered.Releases, object.Applier{Tool: config.Folder.Applier.Tool.Traits().Installer, Namespace: namespace, Name: name})
	}
	for i := range rendered.Collections {
		c := &rendered.Collections[i]
		var scope watch.Scope
		if scope, c.LeftOut = r.scopeOf(ctx, c); c.LeftOut != "" {
			if c.LeftOut != v1alpha1.LeftOutNotServed { // discovery may have failed
				c.Since = nil
			}
			continue
		}
		r.wants = append(r.wants, want{scope, object.Selector{Wildcard: true}})
		if c.Since != nil {
			config.Rendered.Since[scope.ID()] = c.Since.Time
		}
	}
}

func (r *resolution) scopeOf(ctx context.Context, c *v1alpha1.RenderedCollection) (scope watch.Scope, _ v1alpha1.LeftOutReason) {
	const field = "the folder"
	gvk := schema.FromAPIVersionAndKind(c.APIVersion, c.Kind)
	types := r.from.Resolve(ctx, strings.TrimSuffix(gvk.Kind+"."+gvk.Version+"."+gvk.Group, "."), r.requested)
	if errors.Is(types.Err, provider.ErrPending) || errors.Is(types.Err, watch.ErrUndiscovered) {
		r.failLookup(field, types.Err)
	}
	if len(types.Resources) != 1 {
		return scope, v1alpha1.LeftOutNotServed
	}
	if scope.Resource, c.Resource = types.Resources[0], types.Resources[0].String(); scope.Resource.Namespaced {
		scope.Namespace = c.Namespace
	}
	switch {
	case scope.Resource.IsRuntime():
		return scope, v1alpha1.LeftOutRuntime
	case scope.Resource.Namespaced && len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return scope, v1alpha1.LeftOutNotServed // no applier could apply it either
	case scope.Resource.IsSecrets() && !r.permit.Secrets:
		return scope, v1alpha1.LeftOutNotGranted
	case scope.Namespace != r.target.Namespace && !r.permit.ClusterWide:
		r.fail(r.notClusterWide(field, "it renders "+string(scope.ID())))
		return scope, v1alpha1.LeftOutNotGranted
	case r.from.Denies(ctx, scope, r.requested):
		return scope, v1alpha1.LeftOutForbidden
	}
	return scope, ""
}

// dateRendered gives the collections that the stored status mirrors the time of its last
// write. That is by the server's clock, like the times of creation that it is compared with.
func dateRendered(target *v1alpha1.GitTarget) {
	if len(target.Spec.Collections) > 0 {
		target.Status.Rendered = nil
	}
	i := slices.IndexFunc(target.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "status" && e.Time != nil })
	if target.Status.Rendered == nil || i < 0 {
		return
	}
	for n, c := range target.Status.Rendered.Collections {
		if c.Since == nil && c.LeftOut == "" {
			target.Status.Rendered.Collections[n].Since = target.ManagedFields[i].Time
		}
	}
}

func isUndated(rendered *v1alpha1.Rendered) bool {
	return rendered != nil && slices.ContainsFunc(rendered.Collections, func(c v1alpha1.RenderedCollection) bool { return c.Since == nil && c.LeftOut == "" })
}

// takeRendered puts what a worker has found into the status, and reports whether that changes what is watched.
// Nothing is taken out while a fault may hide it, or while a change may still need its collection.
func takeRendered(target *v1alpha1.GitTarget, s worker.TargetStatus) (changed bool) {
	if s.Contents == nil {
		return false
	}
	was, is := target.Status.Rendered, &v1alpha1.Rendered{}
	if changed = was == nil; changed {
		was = &v1alpha1.Rendered{}
	}
	settled := !s.Contents.Partial && s.Held+s.Unpushed+len(s.Pending.Changes) == 0 && s.Apply != nil && s.Apply.Phase == model.ApplyCurrent
	kindOf := func(c v1alpha1.RenderedCollection) folder.Kind {
		return folder.Kind{APIVersion: c.APIVersion, Kind: c.Kind, Namespace: c.Namespace}
	}
	for _, c := range was.Collections {
		group := schema.FromAPIVersionAndKind(c.APIVersion, c.Kind).GroupKind()
		// The documents may have moved to another version.
		i := slices.IndexFunc(s.Contents.Kinds, func(k folder.Kind) bool {
			return k.Namespace == c.Namespace && schema.FromAPIVersionAndKind(k.APIVersion, k.Kind).GroupKind() == group
		})
		if i >= 0 {
			c.APIVersion = s.Contents.Kinds[i].APIVersion
		}
		if i >= 0 || !settled {
			is.Collections = append(is.Collections, c)
		}
	}
	for _, k := range s.Contents.Kinds {
		if !slices.ContainsFunc(is.Collections, func(c v1alpha1.RenderedCollection) bool { return kindOf(c) == k }) {
			is.Collections = append(is.Collections, v1alpha1.RenderedCollection{APIVersion: k.APIVersion, Kind: k.Kind, Namespace: k.Namespace})
		}
	}
	if s.Contents.Partial {
		is.Releases = slices.Clone(was.Releases)
	}
	for _, release := range s.Contents.Releases {
		is.Releases = append(is.Releases, release.Namespace+"/"+release.Name)
	}
	slices.Sort(is.Releases)
	is.Releases, target.Status.Rendered = slices.Compact(is.Releases), is
	return changed || !slices.Equal(was.Releases, is.Releases) ||
		!slices.EqualFunc(was.Collections, is.Collections, func(a, b v1alpha1.RenderedCollection) bool { return kindOf(a) == kindOf(b) })
}

// leftOut words the kinds that a folder renders and that are not mirrored, each once.
func leftOut(rendered *v1alpha1.Rendered) (words []string) {
	if rendered == nil {
		return nil
	}
	for _, c := range rendered.Collections {
		switch c.LeftOut {
		case v1alpha1.LeftOutForbidden:
			words = append(words, c.Resource+", which the operator may not read")
		case v1alpha1.LeftOutNotGranted:
			words = append(words, c.Resource+", which the KubeProvider does not grant")
		case v1alpha1.LeftOutNotServed:
			words = append(words, fmt.Sprintf("%s of %s, which the cluster lacks", c.Kind, c.APIVersion))
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
