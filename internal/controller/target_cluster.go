package controller

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/provider"
	"backflow.dev/backflow/internal/worker"
)

// origin is the cluster that a target reads.
type origin struct {
	*provider.Connection
	// id is empty if the cluster cannot be used, or has not answered yet.
	id string
	// outage says why it cannot be read just now, if it cannot.
	outage *outcome
}

// connect does not wait for a remote cluster.
func (r *targetReconciler) connect(ctx context.Context, target *v1alpha1.GitTarget, p *v1alpha1.KubeProvider) (origin, error) {
	notReady := func(phase phase, why string) *outcome {
		return new(because(phase, v1alpha1.ReasonKubeProviderNotReady, "KubeProvider %s is not ready, and nothing is removed: %s", p.Name, why))
	}
	name := client.ObjectKeyFromObject(target)
	kubeconfig, invalid, err := r.kubeconfig(ctx, p)
	if err != nil {
		return origin{}, err
	}
	if invalid != nil {
		r.clusters.Release(name)
		return origin{outage: notReady(stalled, invalid.message)}, nil
	}
	var from origin
	if from.Connection, err = r.clusters.Acquire(name, p.Name, kubeconfig); err != nil {
		return origin{}, err
	}
	switch from.id, err = from.ID(ctx); {
	case errors.Is(err, provider.ErrPending):
		from.outage = awaiting(p.Name)
	case err != nil:
		from.outage = notReady(retrying, err.Error())
	}
	return from, ctx.Err()
}

func awaiting(provider string) *outcome {
	return new(because(progressing, v1alpha1.ReasonProgressing, "Waiting for the cluster of KubeProvider %s", provider))
}

// configure points a configuration at the cluster, and notes that in the
// status. What another cluster lacks was never deleted, so after a change of
// cluster nothing is swept until somebody says so; the result then says how.
func (o origin) configure(target *v1alpha1.GitTarget, config *worker.Target) (advice string) {
	config.Cluster = worker.Cluster{Cluster: o.Cluster, ID: o.id, Remote: o.Remote}
	config.Folder.Rules = config.Folder.Rules.WithAutoscalers(o.Autoscalers.Targets)

	config.Policy.OtherCluster = target.Status.ClusterID != "" && target.Status.ClusterID != o.id && config.Policy.PruneDigest != o.id
	if config.Policy.OtherCluster && target.Spec.Prune.Mode == v1alpha1.PruneAlways {
		return fmt.Sprintf("The folder was mirrored from another cluster, so nothing is swept; to sweep again, annotate the GitTarget with %s=%s",
			v1alpha1.ConfirmPruneAnnotation, o.id)
	}
	target.Status.ClusterID = o.id
	return ""
}
