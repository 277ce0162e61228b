package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Provider is the software of a Git host.
// +kubebuilder:validation:Enum=github;gitlab;gitea
type Provider string

// PullRequestSpec says how a branch's pull requests are opened.
type PullRequestSpec struct {
	// Provider is the host's software; for Forgejo, say gitea. github.com, *.ghe.com, gitlab.com, gitea.com and codeberg.org need none.
	// +optional
	Provider Provider `json:"provider,omitempty"`

	// APIURL is the address of the host's API, such as https://git.example.org/api/v1. The default is derived from url.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	APIURL string `json:"apiURL,omitempty"`

	// SecretRef names a Secret in this namespace with a token or a GitHub App for the API. The default is the branch's own.
	// +optional
	SecretRef *LocalReference `json:"secretRef,omitempty"`

	// BranchPrefix begins the name of each side branch.
	// +kubebuilder:default="backflow/"
	// +kubebuilder:validation:MaxLength=100
	// +kubebuilder:validation:XValidation:rule="self.matches('^([A-Za-z0-9][A-Za-z0-9_-]*/?)+$') && !self.startsWith('refs/')",message="must be letters, digits, - and _, with single slashes between or after them, such as backflow/"
	// +optional
	BranchPrefix string `json:"branchPrefix,omitempty"`

	// Labels are put on each new pull request.
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	// +listType=atomic
	// +optional
	Labels []string `json:"labels,omitempty"`

	// Reviewers are asked to review each new pull request. Each is a user name, or a team as organization/team.
	// +kubebuilder:validation:MaxItems=15
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	// +listType=atomic
	// +optional
	Reviewers []string `json:"reviewers,omitempty"`

	// AutoMerge has the host merge each pull request as soon as the branch's rules allow that.
	// +optional
	AutoMerge bool `json:"autoMerge,omitempty"`

	// KeepLiveFor is how long an edit is kept from the applier while its pull request is open.
	// +kubebuilder:default="24h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration that is not negative, such as 24h"
	// +optional
	KeepLiveFor *metav1.Duration `json:"keepLiveFor,omitempty"`
}
