package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/grant"
	"backflow.dev/backflow/internal/provider"
)

// providerReconciler only reports. Targets read their provider for themselves,
// so none of them waits for it. A provider is in no shard: each says the same of it.
type providerReconciler struct {
	shared
	reporter reporter
}

// +kubebuilder:rbac:groups=backflow.dev,resources=kubeproviders,verbs=get;list;watch
// +kubebuilder:rbac:groups=backflow.dev,resources=kubeproviders/status,verbs=update

func (r *providerReconciler) setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.KubeProvider{}, builder.WithPredicates(notStatus())).
		WithOptions(controllerOptions()).
		Complete(quietOnShutdown(r))
}

func (r *providerReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	read := &v1alpha1.KubeProvider{}
	if err := r.live.Get(ctx, request.NamespacedName, read); apierrors.IsNotFound(err) {
		r.reporter.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}

	p := read.DeepCopy()
	note := r.reporter.note(p, &p.Status.ReconcileStatus)
	found, err := r.run(ctx, p)
	if errors.Is(err, context.Canceled) {
		return reconcile.Result{}, err
	}
	if err != nil {
		found = because(retrying, v1alpha1.ReasonReadFailed, "Nothing was changed, and this is retried: %v", err)
	}
	return r.finish(ctx, read, p, &p.Status.ReconcileStatus, note, found)
}

func (r *providerReconciler) run(ctx context.Context, p *v1alpha1.KubeProvider) (outcome, error) {
	if err := cmp.Or(
		grant.Check("spec.allowedGitTargets", p.Spec.AllowedGitTargets),
		grant.Check("spec.clusterWideGitTargets", p.Spec.ClusterWideGitTargets),
		grant.Check("spec.allowedGitBranches", p.Spec.AllowedGitBranches),
	); err != nil {
		return because(stalled, v1alpha1.ReasonInvalidSpec, "%v", err), nil
	}
	if p.Spec.KubeConfig == nil {
		return because(ready, v1alpha1.ReasonSucceeded, "Reading the operator's own cluster"), nil
	}
	kubeconfig, invalid, err := r.kubeconfig(ctx, p)
	if err != nil {
		return outcome{}, err
	}
	if invalid != nil {
		return *invalid, nil
	}
	if err := provider.Probe(ctx, kubeconfig); err != nil {
		return because(retrying, v1alpha1.ReasonClusterUnreachable, "The cluster cannot be read: %v", err), ctx.Err()
	}
	return because(ready, v1alpha1.ReasonSucceeded, "The cluster answers"), nil
}

// kubeconfig returns that of a provider, or why it has none that can be used.
func (s shared) kubeconfig(ctx context.Context, p *v1alpha1.KubeProvider) (provider.Kubeconfig, *outcome, error) {
	if p.Spec.KubeConfig == nil {
		return provider.Kubeconfig{}, nil, nil
	}
	name := client.ObjectKey{Namespace: s.judge.Namespace, Name: p.Spec.KubeConfig.SecretRef.Name}
	var secret corev1.Secret
	if err := s.live.Get(ctx, name, &secret); apierrors.IsNotFound(err) {
		return provider.Kubeconfig{}, new(because(stalled, v1alpha1.ReasonInvalidKubeConfig,
			"Secret %s does not exist; create it, or correct spec.kubeConfig", name)), nil
	} else if err != nil {
		return provider.Kubeconfig{}, nil, fmt.Errorf("reading Secret %s: %w", name, err)
	}
	kubeconfig, refusal := provider.ParseKubeconfig(secret.Data)
	if refusal != nil {
		return kubeconfig, new(because(stalled, v1alpha1.ReasonInvalidKubeConfig, "Secret %s: %v", name, refusal)), nil
	}
	return kubeconfig, nil, nil
}
