package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
)

// patience is how long the tour waits for the operator.
const patience = 90 * time.Second

type demo struct {
	world
	screen screen
	// shown is the last commit that the user has seen.
	shown string
}

// edit is one stop of the tour. Command is how a person would make it.
type edit struct {
	title, user, command string
	do                   func(context.Context, client.Client) error
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func edits() []edit {
	const banner = `{"data":{"BANNER":"Everything half price"}}`
	return []edit{{
		title: "Scale a Deployment", user: "alice", command: "scale deployment web --replicas 5",
		do: func(ctx context.Context, c client.Client) error {
			scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 5}}
			return c.SubResource("scale").Update(ctx, &appsv1.Deployment{ObjectMeta: named("web")}, client.WithSubResourceBody(scale))
		},
	}, {
		title: "Edit a ConfigMap", user: "bob", command: "patch configmap settings -p '" + banner + "'",
		do: func(ctx context.Context, c client.Client) error {
			return c.Patch(ctx, &corev1.ConfigMap{ObjectMeta: named("settings")}, client.RawPatch(types.MergePatchType, []byte(banner)))
		},
	}, {
		title: "Delete an object", user: "alice", command: "delete configmap coupons",
		do: func(ctx context.Context, c client.Client) error {
			return c.Delete(ctx, &corev1.ConfigMap{ObjectMeta: named("coupons")})
		},
	}}
}

func (d *demo) tour(ctx context.Context) error {
	if err := d.openShop(ctx); err != nil {
		return err
	}
	if err := d.adopt(ctx); err != nil {
		return err
	}
	if err := d.awaitReviews(ctx, &appsv1.Deployment{ObjectMeta: named("web")}, &corev1.ConfigMap{ObjectMeta: named("settings")}); err != nil {
		return err
	}
	for i, e := range edits() {
		if err := d.visit(ctx, e, d.applier != nil && i == 0); err != nil {
			return fmt.Errorf("%s: %w; the operator logged:\n%s", e.command, err, d.operator.Logs())
		}
	}
	return nil
}

// visit makes an edit and shows its commit. In a race, the applier tries to undo it first.
func (d *demo) visit(ctx context.Context, e edit, race bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	d.screen.heading(e.title)
	d.screen.say("%s$ kubectl -n %s %s", e.user, namespace, e.command)
	user, err := d.clientOf(e.user)
	if err != nil {
		return err
	}
	if race {
		err = d.race(ctx, e, user)
	} else {
		err = e.do(ctx, user)
	}
	if err != nil {
		return err
	}
	if err := d.showNextCommits(ctx); err != nil {
		return fmt.Errorf("waiting for a commit: %w", err)
	}
	if d.applier == nil {
		return nil
	}
	if err := d.showApplied(ctx); err != nil || !race {
		return err
	}
	return d.showKept(ctx)
}

func (d *demo) await(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, done); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

func (d *demo) awaitTarget(ctx context.Context, done func(v1alpha1.GitTargetStatus) bool) (v1alpha1.GitTargetStatus, error) {
	var target v1alpha1.GitTarget
	if err := d.await(ctx, "the GitTarget", func(ctx context.Context) (bool, error) {
		err := d.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "shop"}, &target)
		return done(target.Status), err
	}); err != nil {
		return target.Status, fmt.Errorf("%w; its conditions are %v", err, target.Status.Conditions)
	}
	return target.Status, nil
}

func (d *demo) openShop(ctx context.Context) error {
	d.screen.heading("Apply a small shop, written by hand in Git")
	files, err := shopFiles()
	if err != nil {
		return err
	}
	if d.shown, err = d.repo.Commit(branch, "Open the shop", files); err != nil {
		return err
	}
	d.screen.say("%s", strings.Join(slices.Sorted(maps.Keys(files)), "\n"))
	if err := d.client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); err != nil {
		return err
	}
	if d.applier != nil {
		return d.handOver(ctx)
	}
	objects, err := render(files)
	if err != nil {
		return err
	}
	return apply(ctx, d.client, objects)
}

func (d *demo) adopt(ctx context.Context) error {
	d.screen.heading("Point Backflow at it")
	manifests := fmt.Sprintf(mirrorManifests, d.repo.URL)
	if d.applier != nil {
		manifests += "  applier: " + d.applier.spec + "\n  prune: {mode: OnEvent} # otherwise a deletion waits for approval\n"
	}
	d.screen.say("%s", manifests)
	if err := apply(ctx, d.client, manifests); err != nil {
		return err
	}
	status, err := d.awaitTarget(ctx, func(s v1alpha1.GitTargetStatus) bool {
		return meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady) &&
			(d.applier == nil || meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionApplied))
	})
	if err != nil {
		return err
	}
	// A target first turns Ready when its snapshots are pushed.
	head, err := d.repo.Head(branch)
	if err != nil {
		return err
	}
	if head != d.shown {
		_ = d.show(head)
		return fmt.Errorf("adopting the shop made the commit %s, and should have made none", head)
	}
	d.screen.say("The GitTarget is Ready and mirrors %d objects. Git already says what is live, so there is no commit.", status.Objects)
	return nil
}
