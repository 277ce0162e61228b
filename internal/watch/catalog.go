package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
)

const (
	// A name that does not resolve refreshes the catalog, but no more often than this.
	catalogMinAge = 500 * time.Millisecond
	catalogMaxAge = 10 * time.Minute
	// "*" takes in a new type within this time.
	wildcardMaxAge = 20 * time.Second
)

// ErrUndiscovered marks a name that may be right, but cannot be looked up just now.
var ErrUndiscovered = errors.New("cannot look up")

// catalog is the server's list of resource types.
type catalog struct {
	discovery *discovery.DiscoveryClient

	mu sync.Mutex
	// entries are in the server's order of preference.
	entries   []catalogEntry
	failed    []string // group versions that did not answer
	err       error
	refreshed time.Time
	// version is the server's. It is empty until it is asked for.
	version string
}

type catalogEntry struct {
	resource   Resource
	names      []string // plural, singular and kind, in lower case
	shortNames []string
	categories []string
	watchable  bool
	writable   bool
}

// Served returns the server's version, and each of its group versions, alone and with each of its kinds.
func (c *Cluster) Served(ctx context.Context) (version string, apis []string, err error) {
	cat := &c.catalog
	cat.mu.Lock()
	defer cat.mu.Unlock()
	if time.Since(cat.refreshed) > time.Minute || cat.err != nil {
		cat.refresh(ctx)
	}
	if cat.version == "" {
		info, err := cat.discovery.ServerVersionWithContext(ctx)
		if err != nil {
			return "", nil, explain(err, Scope{})
		}
		cat.version = info.GitVersion
	}
	served := sets.New[string]()
	for _, e := range cat.entries {
		served.Insert(e.resource.GroupVersion().String(), e.resource.GroupVersion().String()+"/"+e.resource.Kind)
	}
	if len(served) == 0 {
		return "", nil, cat.err
	}
	return cat.version, sets.List(served), nil
}

// Resolve returns the types that a name stands for, in any spelling that
// kubectl takes: one, or several for a category. With recheck, the answer is
// not taken from an old list of the server's types.
func (c *Cluster) Resolve(ctx context.Context, name string, recheck bool) ([]Resource, error) {
	cat := &c.catalog
	cat.mu.Lock()
	defer cat.mu.Unlock()

	found := cat.find(name)
	if age := time.Since(cat.refreshed); age > catalogMaxAge || age > catalogMinAge && (recheck || len(found) == 0) {
		cat.refresh(ctx)
		found = cat.find(name)
	}
	var resources []Resource
	for _, e := range found {
		if e.watchable {
			resources = append(resources, e.resource)
		}
	}
	switch {
	case len(resources) > 0:
		return resources, nil
	case len(found) > 0:
		return nil, fmt.Errorf("%q cannot be listed and watched; leave it out", name)
	default:
		return nil, cat.notFound(name)
	}
}

func (c *catalog) notFound(name string) error {
	if c.err != nil {
		return fmt.Errorf("%w %q: %w", ErrUndiscovered, name, c.err)
	}
	_, qualifier, qualified := strings.Cut(strings.ToLower(name), ".")
	suspects := slices.DeleteFunc(slices.Clone(c.failed), func(groupVersion string) bool {
		group, version, _ := strings.Cut(groupVersion, "/")
		return qualified && !qualifies(qualifier, schema.GroupVersion{Group: group, Version: version})
	})
	if qualified && len(suspects) > 0 {
		return fmt.Errorf("%w %q: the API %s is unavailable", ErrUndiscovered, name, strings.Join(suspects, ", "))
	}
	hint := ""
	if len(suspects) > 0 {
		hint = fmt.Sprintf(" (the API %s is unavailable)", strings.Join(suspects, ", "))
	}
	return fmt.Errorf("the server has no resource type %q%s; check the name with `kubectl api-resources`, or install its definition", name, hint)
}

// find prefers a full name to a short one, an exact group to a prefix of one,
// and any of these to a category.
func (c *catalog) find(spelling string) []catalogEntry {
	name, qualifier, _ := strings.Cut(strings.ToLower(strings.TrimSpace(spelling)), ".")
	for _, inGroup := range []func(Resource) bool{
		func(r Resource) bool { return qualifies(qualifier, r.GroupVersion()) },
		func(r Resource) bool { return strings.HasPrefix(r.Group, qualifier+".") },
	} {
		for _, names := range []func(catalogEntry) []string{
			func(e catalogEntry) []string { return e.names },
			func(e catalogEntry) []string { return e.shortNames },
		} {
			for _, e := range c.entries {
				if slices.Contains(names(e), name) && inGroup(e.resource) {
					return []catalogEntry{e}
				}
			}
		}
	}
	var members []catalogEntry
	for _, e := range c.entries {
		sameType := func(m catalogEntry) bool { return m.resource.GroupResource() == e.resource.GroupResource() }
		if qualifier == "" && slices.Contains(e.categories, name) && !slices.ContainsFunc(members, sameType) {
			members = append(members, e)
		}
	}
	return members
}

// qualifies reports whether what follows a name's first dot allows the group version.
func qualifies(qualifier string, gv schema.GroupVersion) bool {
	return qualifier == "" || qualifier == gv.Group || qualifier == gv.Version+"."+gv.Group ||
		gv.Group == "" && qualifier == gv.Version
}

// refresh keeps what it knew of a group that does not answer, so that an
// outage does not look like a type that was removed.
func (c *catalog) refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	groups, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	c.refreshed, c.err = time.Now(), nil
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		c.err = explain(err, Scope{})
		return
	}

	byVersion := map[string]*metav1.APIResourceList{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list
	}
	var entries []catalogEntry
	for _, group := range groups {
		versions := append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...)
		for _, v := range versions {
			if list := byVersion[v.GroupVersion]; list != nil {
				entries = append(entries, catalogEntries(schema.GroupVersion{Group: group.Name, Version: v.Version}, list)...)
				delete(byVersion, v.GroupVersion)
			}
		}
	}
	troubled := sets.KeySet(failed)
	entries = append(entries, c.askDirectly(ctx, failed)...)
	for _, e := range c.entries {
		if failed[e.resource.GroupVersion()] != nil {
			entries = append(entries, e)
		}
	}
	if troubled.Len() > 0 {
		entries = c.keepPlaces(entries, troubled)
	}
	c.entries, c.failed, c.version = entries, nil, ""
	for gv := range failed {
		c.failed = append(c.failed, gv.String())
	}
	slices.Sort(c.failed)
}

// keepPlaces moves the entries of group versions that had trouble ahead of those
// that they used to precede. The server's order lacks them, so a name would come
// to mean another version or group for a while.
func (c *catalog) keepPlaces(entries []catalogEntry, troubled sets.Set[schema.GroupVersion]) []catalogEntry {
	next := len(entries)
	for _, old := range slices.Backward(c.entries) {
		i := slices.IndexFunc(entries, func(e catalogEntry) bool { return e.resource == old.resource })
		if i > next && troubled.Has(old.resource.GroupVersion()) {
			moved := entries[i]
			entries = slices.Insert(slices.Delete(entries, i, i+1), next, moved)
		} else if i >= 0 {
			next = min(next, i)
		}
	}
	return entries
}

// askDirectly takes the group versions that answer for themselves out of
// failed. The server's summary calls one stale for a while after it is back.
func (c *catalog) askDirectly(ctx context.Context, failed map[schema.GroupVersion]error) []catalogEntry {
	var entries []catalogEntry
	for gv := range failed {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		list, err := c.discovery.ServerResourcesForGroupVersionWithContext(ctx, gv.String())
		cancel()
		if err == nil {
			entries = append(entries, catalogEntries(gv, list)...)
			delete(failed, gv)
		}
	}
	return entries
}

func catalogEntries(gv schema.GroupVersion, list *metav1.APIResourceList) []catalogEntry {
	var entries []catalogEntry
	for _, r := range list.APIResources {
		if strings.Contains(r.Name, "/") {
			continue // a subresource
		}
		entries = append(entries, catalogEntry{
			resource:   Resource{GroupVersionResource: gv.WithResource(r.Name), Kind: r.Kind, Namespaced: r.Namespaced},
			names:      []string{r.Name, r.SingularName, strings.ToLower(r.Kind)},
			shortNames: r.ShortNames,
			categories: r.Categories,
			watchable:  slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "watch"),
			writable:   slices.Contains(r.Verbs, "create"),
		})
	}
	return entries
}
