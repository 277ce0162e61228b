package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster/gitops"
)

// handOver has the applier apply the shop.
func (d *demo) handOver(ctx context.Context) error {
	for _, o := range d.applier.objects(gitops.Remote{URL: d.repo.URL, Branch: branch}) {
		if err := d.client.Create(ctx, o); err != nil {
			return err
		}
		d.screen.say("Created %s %s/%s", o.GetKind(), o.GetNamespace(), o.GetName())
	}
	return d.await(ctx, "the Deployment", func(ctx context.Context) (bool, error) {
		err := d.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "web"}, &appsv1.Deployment{})
		return err == nil, client.IgnoreNotFound(err)
	})
}

// race keeps the scaling out of Git until the applier has tried to undo it.
func (d *demo) race(ctx context.Context, scale edit, user client.Client) error {
	d.slowPushes.Lock()
	defer d.slowPushes.Unlock()
	if err := scale.do(ctx, user); err != nil {
		return err
	}
	d.screen.say("The Git server is slow today, so %s gets there first ...", d.applier.name)
	if err := d.await(ctx, d.applier.name, func(ctx context.Context) (bool, error) {
		kept, _, err := d.operator.Metric(ctx, "backflow_kept_edits_total", nil)
		return kept > 0, err
	}); err != nil {
		return err
	}
	d.screen.say("%s has tried to scale back to 2. Backflow's webhook has kept the 5, and the push goes through:", d.applier.name)
	return nil
}

// showKept goes by the generation, which counts every change of the spec.
func (d *demo) showKept(ctx context.Context) error {
	var web appsv1.Deployment
	if err := d.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "web"}, &web); err != nil {
		return err
	}
	if *web.Spec.Replicas != 5 || web.Generation != 2 {
		return fmt.Errorf("the Deployment has %d replicas in generation %d, and should have 5 in its second", *web.Spec.Replicas, web.Generation)
	}
	d.screen.say("The Deployment is in its second generation, with 5 replicas: the edit was never undone.")
	return nil
}

func (d *demo) showApplied(ctx context.Context) error {
	_, err := d.awaitTarget(ctx, func(s v1alpha1.GitTargetStatus) bool {
		return s.LastAppliedCommit == d.shown && meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionApplied)
	})
	if err == nil {
		d.screen.say("%s has applied %.7s.", d.applier.name, d.shown)
	}
	return err
}
