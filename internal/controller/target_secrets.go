package controller

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/worker"
)

func recipientsOf(target *v1alpha1.GitTarget) (sops.Recipients, error) {
	if target.Spec.Encryption == nil {
		return nil, nil
	}
	return sops.ParseRecipients(target.Spec.Encryption.Age.Recipients)
}

// addKeys lets the folder write Secrets, if the target mirrors any. Without a
// usable hash key it leaves them out, and the other types go on.
func (r *targetReconciler) addKeys(ctx context.Context, resolved *resolution, config *worker.Target) error {
	ofSecrets := func(c worker.Collection) bool { return c.Scope.Resource.IsSecrets() }
	if !slices.ContainsFunc(config.Collections, ofSecrets) {
		return nil
	}
	recipients, _ := recipientsOf(resolved.target) // targetConfig has checked them
	key, err := r.hashKeys.get(ctx)
	if apierrors.IsForbidden(err) || errors.Is(err, errBadHashKey) {
		config.Collections = slices.DeleteFunc(config.Collections, ofSecrets)
		resolved.unresolved = append(resolved.unresolved, because(stalled, v1alpha1.ReasonEncryptionFailed, "%v", err))
		return nil
	}
	if err == nil {
		config.Folder.Secrets = &sops.Keys{Recipients: recipients, Hash: key}
	}
	return err
}

// unencrypted returns the first refusal that would meet any Secret, if there is one.
func unencrypted(refusals []model.Problem) (outcome, bool) {
	i := slices.IndexFunc(refusals, func(p model.Problem) bool { return p.Lacks == model.LacksKeys })
	if i < 0 {
		return outcome{}, false
	}
	return because(stalled, v1alpha1.ReasonEncryptionFailed, "%s", refusals[i]), true
}
