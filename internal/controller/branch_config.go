package controller

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/message"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/worker"
)

// Credentials are read by name, so the operator needs no permission to list or watch the cluster's Secrets.
//
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get

// branchConfig reads a spec whose defaults the server has filled in. For one
// that cannot work it returns why, with a configuration that only retains edits.
func (r *branchReconciler) branchConfig(ctx context.Context, branch *v1alpha1.GitBranch) (worker.Branch, *outcome, error) {
	spec := branch.Spec
	remote, invalid, err := r.remote(ctx, branch)
	template, templateErr := message.ParseTemplate(spec.Commit.MessageTemplate)
	if invalid == nil && templateErr != nil {
		invalid = invalidSpec("spec.commit.messageTemplate", templateErr)
	}
	var signer gitrepo.Signer
	if invalid == nil && err == nil {
		signer, invalid, err = r.signer(ctx, branch)
	}
	var pullRequests *worker.PullRequests
	if invalid == nil && err == nil {
		pullRequests, err = r.pullRequests(ctx, branch, remote)
	}
	return worker.Branch{
		Name: client.ObjectKeyFromObject(branch), Remote: remote, Template: template, Signer: signer, PullRequests: pullRequests,
		Committer: object.Author{Name: spec.Commit.Committer.Name, Email: spec.Commit.Committer.Email},
		Settings: model.Settings{
			Window: spec.Commit.Window.Duration, MaxWait: spec.Commit.MaxWait.Duration, Interval: spec.Interval.Duration,
			ByteLimit: byteLimit(spec.RetainedBytesLimit), Paused: spec.Suspend || invalid != nil, Proposing: proposing(spec.PullRequest),
		},
	}, invalid, err
}

func (r *branchReconciler) signer(ctx context.Context, branch *v1alpha1.GitBranch) (gitrepo.Signer, *outcome, error) {
	signing := branch.Spec.Commit.Signing
	if signing == nil {
		return nil, nil, nil
	}
	name, secret := client.ObjectKey{Namespace: branch.Namespace, Name: signing.SecretRef.Name}, &corev1.Secret{}
	if err := r.live.Get(ctx, name, secret); apierrors.IsNotFound(err) {
		return nil, new(because(stalled, v1alpha1.ReasonInvalidSigningKey,
			"Secret %s does not exist; create it, or correct spec.commit.signing.secretRef", name)), nil
	} else if err != nil {
		return nil, nil, fmt.Errorf("reading Secret %s: %w", name, err)
	}
	signer, err := gitrepo.ParseSigningKey(secret.Data)
	if err != nil {
		return nil, new(because(stalled, v1alpha1.ReasonInvalidSigningKey, "Secret %s: %v", name, err)), nil
	}
	return signer, nil, nil
}

// byteLimit saturates, where Value would overflow.
func byteLimit(q *resource.Quantity) int64 {
	const largest = 1 << 50
	if q.AsApproximateFloat64() > largest {
		return largest
	}
	return max(q.Value(), 1)
}

func invalidSpec(field string, err error) *outcome {
	return new(because(stalled, v1alpha1.ReasonInvalidSpec, "%s: %v", field, err))
}

// remote is zero if the spec names no branch. Without valid credentials it still says which one is meant.
func (s shared) remote(ctx context.Context, branch *v1alpha1.GitBranch) (gitrepo.Remote, *outcome, error) {
	spec := branch.Spec
	url, err := gitrepo.ParseURL(spec.URL)
	if err != nil {
		return gitrepo.Remote{}, invalidSpec("spec.url", err), nil
	}
	if err := gitrepo.CheckBranchName(spec.Branch); err != nil {
		return gitrepo.Remote{}, invalidSpec("spec.branch", err), nil
	}
	remote := gitrepo.Remote{URL: url, Branch: spec.Branch, CreateFrom: spec.CreateFrom, AllowPlainHTTP: spec.Insecure}
	if err := gitrepo.CheckBranchName(spec.CreateFrom); spec.CreateFrom != "" && err != nil {
		return remote, invalidSpec("spec.createFrom", err), nil
	}
	unusable := func(format string, args ...any) (gitrepo.Remote, *outcome, error) {
		return remote, new(because(stalled, v1alpha1.ReasonInvalidCredentials, format, args...)), nil
	}

	if ref := spec.SecretRef; ref != nil {
		data, err := s.credentialData(ctx, client.ObjectKey{Namespace: branch.Namespace, Name: ref.Name}, url)
		if apierrors.IsNotFound(err) {
			return unusable("Secret %s/%s does not exist; create it, or correct spec.secretRef", branch.Namespace, ref.Name)
		}
		if err != nil {
			return remote, nil, err
		}
		if remote.Credentials, err = gitrepo.ParseCredentials(data); err != nil {
			return unusable("Secret %s/%s: %v", branch.Namespace, ref.Name, err)
		}
	}
	if err := remote.Validate(); err != nil {
		return unusable("%v", err)
	}
	return remote, nil, nil
}

// credentialData reads a Secret. One of Argo CD's has no place for host keys or
// a CA, so those come from the ConfigMaps beside it where Argo CD keeps them.
func (s shared) credentialData(ctx context.Context, name client.ObjectKey, url gitrepo.URL) (map[string][]byte, error) {
	var secret corev1.Secret
	if err := s.live.Get(ctx, name, &secret); err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", name, err)
	}
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)

	key, configMapName, entry := "ca.crt", "argocd-tls-certs-cm", url.Host()
	if url.IsSSH() {
		key, configMapName, entry = "known_hosts", "argocd-ssh-known-hosts-cm", "ssh_known_hosts"
	}
	if _, isArgo := secret.Labels["argocd.argoproj.io/secret-type"]; !isArgo || len(data[key]) > 0 {
		return data, nil
	}
	var trust corev1.ConfigMap
	name.Name = configMapName
	if err := s.live.Get(ctx, name, &trust); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", name, err)
	}
	if text := trust.Data[entry]; text != "" {
		data[key] = []byte(text)
	}
	return data, nil
}
