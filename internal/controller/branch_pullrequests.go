package controller

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/forge/hosts"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/worker"
)

func proposing(spec *v1alpha1.PullRequestSpec) model.Proposing {
	if spec == nil {
		return model.Proposing{}
	}
	return model.Proposing{BranchPrefix: spec.BranchPrefix, KeepLiveFor: spec.KeepLiveFor.Duration}
}

// pullRequests reads spec.pullRequest. A fault in it does not pause the worker, which has to go on taking edits in and keeping them live.
func (r *branchReconciler) pullRequests(ctx context.Context, branch *v1alpha1.GitBranch, remote gitrepo.Remote) (*worker.PullRequests, error) {
	spec := branch.Spec.PullRequest
	if spec == nil {
		return nil, nil
	}
	config := &worker.PullRequests{
		Host:   hosts.Config{Provider: string(spec.Provider), APIURL: spec.APIURL, Remote: remote},
		Labels: spec.Labels, Reviewers: spec.Reviewers, AutoMerge: spec.AutoMerge,
	}
	if spec.SecretRef == nil {
		return config, nil
	}
	name := client.ObjectKey{Namespace: branch.Namespace, Name: spec.SecretRef.Name}
	data, err := r.credentialData(ctx, name, remote.URL)
	if apierrors.IsNotFound(err) {
		config.Unusable = fmt.Errorf("the Secret %s does not exist; create it, or correct spec.pullRequest.secretRef", name)
	} else if err != nil {
		return nil, err
	} else if config.Host.Remote.Credentials, err = gitrepo.ParseCredentials(data); err != nil {
		config.Unusable = fmt.Errorf("reading the Secret %s: %w", name, err)
	}
	return config, nil
}
