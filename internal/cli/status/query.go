// Package status tells a person how Backflow's objects stand, and asks the
// operator to look at them again.
package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
)

// Kind is one of those that have a standing.
type Kind string

// The kinds, each of which depends on those after it, or is made by them.
const (
	Target   Kind = "GitTarget"
	Branch   Kind = "GitBranch"
	Provider Kind = "KubeProvider"
	Set      Kind = "GitTargetSet"
)

func kinds() []Kind { return []Kind{Target, Branch, Provider, Set} }

// isClusterWide reports whether the objects are an administrator's.
func (k Kind) isClusterWide() bool { return k == Provider || k == Set }

func (k Kind) singular() string { return strings.ToLower(string(k)) }

func (k Kind) plural() string {
	if k == Branch {
		return "gitbranches"
	}
	return k.singular() + "s"
}

func (k Kind) newList() client.ObjectList {
	switch k {
	case Target:
		return &v1alpha1.GitTargetList{}
	case Branch:
		return &v1alpha1.GitBranchList{}
	case Set:
		return &v1alpha1.GitTargetSetList{}
	default:
		return &v1alpha1.KubeProviderList{}
	}
}

// Name chooses objects. Without a kind, it is for the first kind that has one
// so named. Without a name, it is for all of the kind.
type Name struct {
	Kind Kind
	Name string
}

func (n Name) String() string {
	if n.Kind == "" || n.Name == "" {
		return n.Kind.singular() + n.Name
	}
	return n.Kind.singular() + "/" + n.Name
}

// ParseNames reads arguments of the form NAME or KIND/NAME. As for kubectl, the
// first may be a kind: that of the names after it, or alone for all of its objects.
func ParseNames(args []string) ([]Name, error) {
	var kind Kind
	if len(args) > 0 {
		kind = parseKind(args[0])
	}
	if kind != "" {
		if args = args[1:]; len(args) == 0 {
			return []Name{{Kind: kind}}, nil
		}
	}
	var names []Name
	for _, arg := range args {
		n := Name{Kind: kind, Name: arg}
		spelling, rest, qualified := strings.Cut(arg, "/")
		if qualified {
			n = Name{Kind: parseKind(spelling), Name: rest}
		}
		if n.Name == "" || qualified && n.Kind == "" {
			return nil, fmt.Errorf("%q cannot be read; write NAME, gittarget/NAME, gitbranch/NAME, kubeprovider/NAME or gittargetset/NAME", arg)
		}
		names = append(names, n)
	}
	return names, nil
}

func parseKind(spelling string) Kind {
	spelling = strings.TrimSuffix(strings.ToLower(spelling), "."+v1alpha1.GroupVersion.Group)
	for _, k := range kinds() {
		if spelling == k.singular() || spelling == k.plural() {
			return k
		}
	}
	return ""
}

// Query chooses the objects of a report.
type Query struct {
	// Namespace is empty for all.
	Namespace string
	// Without Names, it is for all targets and branches. It then includes the
	// providers and sets of those targets, or every one in a query of all namespaces.
	Names []Name
}

// Read fails if a name matches nothing.
func (q Query) Read(ctx context.Context, c client.Reader) (Report, error) {
	all, err := q.list(ctx, c)
	if err != nil {
		return Report{}, err
	}
	used, named := sets.New[Name](), sets.New[Name]()
	for _, item := range all {
		used.Insert(Name{Provider, item.provider}, Name{Set, item.object.GetLabels()[v1alpha1.SetLabel]})
	}
	for _, n := range q.Names {
		i := slices.IndexFunc(all, func(item Item) bool {
			return cmp.Or(n.Name, item.Name) == item.Name && cmp.Or(n.Kind, item.Kind) == item.Kind
		})
		if i < 0 {
			return Report{}, fmt.Errorf("there is no %s %s; check the name, --context and -n, which for a GitTargetSet's objects is the operator's namespace", n, q.Where())
		}
		named.Insert(Name{Kind: all[i].Kind, Name: n.Name})
	}
	return Report{Items: slices.DeleteFunc(all, func(item Item) bool {
		if len(q.Names) > 0 {
			return !named.HasAny(item.name(), Name{Kind: item.Kind})
		}
		return item.Kind.isClusterWide() && q.Namespace != "" && !used.Has(item.name())
	})}, nil
}

// Where completes a sentence about what was looked for.
func (q Query) Where() string {
	if q.Namespace == "" {
		return "in any namespace"
	}
	return "in the namespace " + q.Namespace
}

// list returns every object of the kinds that the query may mean, in order.
func (q Query) list(ctx context.Context, c client.Reader) ([]Item, error) {
	items := []Item{}
	for _, k := range kinds() {
		demanded := slices.ContainsFunc(q.Names, func(n Name) bool { return n.Kind == k })
		if !demanded && len(q.Names) > 0 && !slices.ContainsFunc(q.Names, func(n Name) bool { return n.Kind == "" }) {
			continue
		}
		list, first := k.newList(), len(items)
		err := c.List(ctx, list, client.InNamespace(q.Namespace))
		switch missing := meta.IsNoMatchError(err) || apierrors.IsNotFound(err); {
		case k.isClusterWide() && !demanded && (missing || apierrors.IsForbidden(err)):
			continue // they are an administrator's, and a target repeats what it needs of its own
		case missing:
			return nil, fmt.Errorf("the cluster has no %s; install Backflow, or check --context", k.plural())
		case err != nil:
			return nil, fmt.Errorf("listing %s: %w", k.plural(), err)
		}
		if err := meta.EachListItem(list, func(obj runtime.Object) error {
			items = append(items, assess(obj.(client.Object)))
			return nil
		}); err != nil {
			return nil, err
		}
		slices.SortFunc(items[first:], func(a, b Item) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
	}
	return items, nil
}

// Complete returns the arguments that begin with a prefix: the names of
// targets, and KIND/NAME for the rest, or for all once the prefix has a kind.
func Complete(ctx context.Context, c client.Reader, namespace, prefix string) ([]string, error) {
	items, err := Query{Namespace: namespace}.list(ctx, c)
	found := sets.New[string]()
	for _, item := range items {
		if item.Kind == Target && strings.HasPrefix(item.Name, prefix) {
			found.Insert(item.Name)
		} else if name := item.name().String(); strings.HasPrefix(name, prefix) {
			found.Insert(name)
		}
	}
	return sets.List(found), err
}
