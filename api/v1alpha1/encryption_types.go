package v1alpha1

// Encryption says who can decrypt the SOPS documents that Secrets are written as.
type Encryption struct {
	// Age names the recipients.
	// +optional
	Age AgeEncryption `json:"age,omitzero"`
}

// AgeEncryption is a set of age recipients.
type AgeEncryption struct {
	// Recipients are public keys (age1... or SSH), each of which alone can
	// decrypt. Without any, the nearest .sops.yaml in the repository names them.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=4096
	// +listType=atomic
	// +optional
	Recipients []string `json:"recipients,omitempty"`
}
