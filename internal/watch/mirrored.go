package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AllResources is the name that stands for every type that holds intent.
const AllResources = "*"

// ResolveMirrored is Resolve without Secrets, and ResolveAll for "*". Whether
// the caller may read cluster-scoped types is for it to decide. There may be
// types and an error both.
func (c *Cluster) ResolveMirrored(ctx context.Context, name string, recheck bool) ([]Resource, error) {
	if name == AllResources {
		return c.ResolveAll(ctx, recheck)
	}
	resources, err := c.Resolve(ctx, name, recheck)
	if resources = slices.DeleteFunc(resources, Resource.IsSecrets); err == nil && len(resources) == 0 {
		return nil, errors.New("secrets are never mirrored by this command, as their values would be in the clear; leave them out, and let a GitTarget encrypt them")
	}
	return resources, err
}

// ResolveAll returns the types that "*" stands for, namespaced or not, each once
// and in its preferred version. A group that is down keeps the types that it
// was known to have, and is named in an ErrUndiscovered that comes with them.
func (c *Cluster) ResolveAll(ctx context.Context, recheck bool) ([]Resource, error) {
	cat := &c.catalog
	cat.mu.Lock()
	defer cat.mu.Unlock()
	if age := time.Since(cat.refreshed); age > wildcardMaxAge || age > catalogMinAge && (recheck || cat.err != nil) {
		cat.refresh(ctx)
	}
	var resources []Resource
	seen := map[schema.GroupResource]bool{}
	for _, e := range cat.entries {
		r := e.resource
		if e.watchable && e.writable && !seen[r.GroupResource()] && !r.IsSecrets() && !r.IsRuntime() {
			resources, seen[r.GroupResource()] = append(resources, r), true
		}
	}
	slices.SortFunc(resources, func(a, b Resource) int { return strings.Compare(a.String(), b.String()) })
	switch {
	case cat.err != nil:
		return resources, fmt.Errorf("%w %q: %w", ErrUndiscovered, AllResources, cat.err)
	case len(cat.failed) > 0:
		return resources, fmt.Errorf("%w all of %q: the API %s is unavailable", ErrUndiscovered, AllResources, strings.Join(cat.failed, ", "))
	}
	return resources, nil
}

// IsSecrets reports whether the type is that of the core Secrets.
func (r Resource) IsSecrets() bool { return r.Group == "" && r.Resource == "secrets" }

// IsRuntime reports whether a type's objects record what is going on, rather
// than what somebody wants, or are Backflow's own. Such a type is mirrored only when it is named.
func (r Resource) IsRuntime() bool {
	switch r.Group {
	case "events.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "internal.apiserver.k8s.io", "storagemigration.k8s.io",
		"metrics.k8s.io", "acme.cert-manager.io", "wgpolicyk8s.io", "openreports.io", "reports.kyverno.io", "aquasecurity.github.io",
		"status.gatekeeper.sh", "backflow.dev":
		return true
	}
	switch r.String() {
	case "events", "endpoints", "nodes", "controllerrevisions.apps", "ipaddresses.networking.k8s.io",
		"certificatesigningrequests.certificates.k8s.io", "podcertificaterequests.certificates.k8s.io",
		"csinodes.storage.k8s.io", "csistoragecapacities.storage.k8s.io", "volumeattachments.storage.k8s.io",
		"resourceslices.resource.k8s.io", "resourcepoolstatusrequests.resource.k8s.io",
		"certificaterequests.cert-manager.io", "helmcharts.source.toolkit.fluxcd.io",
		"ciliumendpoints.cilium.io", "ciliumendpointslices.cilium.io", "ciliumidentities.cilium.io", "ciliumnodes.cilium.io",
		"ipamblocks.crd.projectcalico.org", "ipamhandles.crd.projectcalico.org", "blockaffinities.crd.projectcalico.org",
		"nodeclaims.karpenter.sh", "updaterequests.kyverno.io":
		return true
	}
	return false
}
