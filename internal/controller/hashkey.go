package controller

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/sops"
)

const (
	hashKeyName  = "backflow-hash-key"
	hashKeyEntry = "key"
)

// +kubebuilder:rbac:groups="",namespace=backflow,resources=secrets,verbs=create

var errBadHashKey = errors.New("delete the Secret, and a new one is made")

// hashKeys keeps the key of the hashes in SOPS documents, in a Secret that all replicas and shards share.
type hashKeys struct {
	client    client.Client
	namespace string
}

// get reads the key, and makes one if there is none.
func (h hashKeys) get(ctx context.Context) (sops.HashKey, error) {
	name, secret := client.ObjectKey{Namespace: h.namespace, Name: hashKeyName}, &corev1.Secret{}
	err := h.client.Get(ctx, name, secret)
	if apierrors.IsNotFound(err) {
		secret = newHashKeySecret(name)
		if err = h.client.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
			err = h.client.Get(ctx, name, secret)
		}
	}
	if err != nil {
		return sops.HashKey{}, fmt.Errorf("the operator must get and create Secret %s to mirror Secrets: %w", name, err)
	}
	key, err := sops.ParseHashKey(secret.Data[hashKeyEntry])
	if err != nil {
		return key, fmt.Errorf("the entry %q of Secret %s is not valid: %w; %w", hashKeyEntry, name, err, errBadHashKey)
	}
	return key, nil
}

func newHashKeySecret(name client.ObjectKey) *corev1.Secret {
	key := sops.NewHashKey()
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Annotations: map[string]string{v1alpha1.IgnoreAnnotation: "true"}},
		Immutable:  new(true),
		Data:       map[string][]byte{hashKeyEntry: key[:]},
	}
}
