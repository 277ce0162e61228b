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
	return d.awaitReplicas(ctx, 2)
}

// loseRace keeps the scaling out of Git until the applier has undone it.
func (d *demo) loseRace(ctx context.Context, scale edit, user client.Client) error {
	d.slowPushes.Lock()
	defer d.slowPushes.Unlock()
	if err := scale.do(ctx, user); err != nil {
		return err
	}
	d.screen.say("The Git server is slow today, so %s gets there first ...", d.applier.name)
	if err := d.awaitReplicas(ctx, 2); err != nil {
		return err
	}
	d.screen.say("%s has scaled back to 2. Backflow leaves that out of Git, and pushes the edit:", d.applier.name)
	return nil
}

// showRepair waits until the edit that was undone is live again.
func (d *demo) showRepair(ctx context.Context) error {
	if err := d.awaitReplicas(ctx, 5); err != nil {
		return err
	}
	d.screen.say("The Deployment has 5 replicas again: the edit has won.")
	return nil
}

func (d *demo) awaitReplicas(ctx context.Context, want int32) error {
	return d.await(ctx, fmt.Sprintf("%d replicas", want), func(ctx context.Context) (bool, error) {
		var web appsv1.Deployment
		err := d.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "web"}, &web)
		return err == nil && *web.Spec.Replicas == want, client.IgnoreNotFound(err)
	})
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
