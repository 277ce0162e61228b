package controller

import (
	"context"
	"reflect"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/coverage"
	"backflow.dev/backflow/internal/grant"
)

// shelf stands for a server or a cache that has at most one object of each kind.
type shelf struct {
	client.Client
	objects []client.Object
	reads   int
}

func (s *shelf) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	s.reads++
	for _, stored := range s.objects {
		if reflect.TypeOf(stored) == reflect.TypeOf(obj) {
			reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(stored).Elem())
			return nil
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

func TestTheCacheServesOnlyWhileItTakesNothingFromATarget(t *testing.T) {
	all := v1alpha1.Grants{{From: v1alpha1.FromAll}}
	target := &v1alpha1.GitTarget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}}
	target.Spec.KubeProviderRef.Name = v1alpha1.LocalProvider
	branch, provider := &v1alpha1.GitBranch{}, &v1alpha1.KubeProvider{}
	branch.Spec.AllowedGitTargets, provider.Spec.ClusterWideGitTargets = all, all
	foreign := branch.DeepCopy()
	foreign.Status.Shard = "size=large"

	type objects = []client.Object
	for name, test := range map[string]struct {
		cache, server objects
		wide, want    bool
		reads         int
	}{
		"the implicit provider":           {cache: objects{branch}, want: true},
		"a provider that exists":          {cache: objects{branch, provider}, server: objects{provider}, wide: true, want: true, reads: 1},
		"a provider that was deleted":     {cache: objects{branch, provider}, wide: true, reads: 1},
		"a provider that the cache lacks": {cache: objects{branch}, server: objects{provider}, wide: true},
		"a branch that the cache lacks":   {server: objects{branch}},
		"a branch without its grant":      {cache: objects{&v1alpha1.GitBranch{}}, server: objects{branch}},
		"a branch with its former shard":  {cache: objects{foreign}, server: objects{branch}},
	} {
		server := &shelf{objects: test.server}
		s := shared{live: server, cached: &shelf{objects: test.cache}, shard: shard{labels.Everything()}, implicitProvider: true}
		got := s.admitterOf(t.Context(), coverage.BranchOf(target), s.cached).upholds(t.Context(), target, grant.Access{Own: true, ClusterWide: test.wide})
		if got != test.want || server.reads != test.reads {
			t.Errorf("%s: upheld: %t, in %d direct reads; want %t in %d", name, got, server.reads, test.want, test.reads)
		}
	}
}

func TestAParentOfAnotherShardIsLeftOut(t *testing.T) {
	target := &v1alpha1.GitTarget{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.ParentBranchesAnnotation: "backflow/fleet"}}}
	own := labels.Set{"size": "large"}
	for name, c := range map[string]struct {
		cache []client.Object
		want  int
	}{
		"its own shard":           {[]client.Object{&v1alpha1.GitBranch{ObjectMeta: metav1.ObjectMeta{Labels: own}}}, 1},
		"another":                 {[]client.Object{&v1alpha1.GitBranch{}}, 0},
		"one that is yet to come": {nil, 1},
	} {
		r := &targetReconciler{shared: shared{cached: &shelf{objects: c.cache}, shard: shard{own.AsSelector()}}}
		if got := r.parentsOf(t.Context(), target); len(got) != c.want {
			t.Errorf("%s: the parents are %v, want %d", name, got, c.want)
		}
	}
}
