package controller

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/watch"
	"backflow.dev/backflow/internal/worker"
)

func isSecrets(r watch.Resource) bool {
	return r.GroupResource() == schema.GroupResource{Resource: "secrets"}
}

func recipientsOf(target *v1alpha1.GitTarget) (sops.Recipients, error) {
	if target.Spec.Encryption == nil {
		return nil, nil
	}
	return sops.ParseRecipients(target.Spec.Encryption.Age.Recipients)
}

// addKeys lets the folder write Secrets, if the target mirrors any.
func (r *targetReconciler) addKeys(ctx context.Context, target *v1alpha1.GitTarget, config *worker.Target) error {
	if !slices.ContainsFunc(config.Collections, func(c worker.Collection) bool { return isSecrets(c.Scope.Resource) }) {
		return nil
	}
	recipients, _ := recipientsOf(target) // targetConfig has checked them
	key, err := r.hashKeys.get(ctx)
	if err == nil {
		config.Folder.Secrets = &sops.Keys{Recipients: recipients, Hash: key}
	}
	return err
}

// unencrypted returns the first refusal that would meet any Secret, if there is one.
func unencrypted(refusals []mirror.Problem) (outcome, bool) {
	i := slices.IndexFunc(refusals, func(p mirror.Problem) bool { return p.Lacks == mirror.LacksKeys })
	if i < 0 {
		return outcome{}, false
	}
	return because(stalled, v1alpha1.ReasonEncryptionFailed, "%s", refusals[i]), true
}
