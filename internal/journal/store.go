// Package journal keeps each target's pending changes and cursors in one
// bounded Secret in the operator's namespace.
package journal

import (
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/model"
)

const (
	journalLabel     = "backflow.dev/journal"
	targetAnnotation = "backflow.dev/target"
	secretType       = "backflow.dev/journal"
	dataKey          = "journal.jsonl.gz"
)

var (
	// ErrDamaged means that a journal was read and could not be decoded.
	ErrDamaged = errors.New("the journal is damaged")
	// ErrOrphaned means that a journal has pending changes, and is another owner's.
	ErrOrphaned = errors.New("the pending changes of an earlier GitTarget of this name are dropped; " +
		"make again any edit that is neither live nor in Git")
	// ErrFull means that a journal was stored without some of its pending changes.
	ErrFull = errors.New("the journal is full")
)

// Key names a journal, and what it was written for.
type Key struct {
	Target types.NamespacedName
	// Owner is the target's UID, a space, and its cluster. Fingerprint stands for those
	// and for its branch, folder and selection.
	Owner, Fingerprint string
}

// Store is safe for concurrent use, by one writer for each target.
type Store struct {
	// Client must not read from a cache.
	Client    client.Client
	Namespace string

	// compressors are reused, since each takes nearly 1 MiB, and one commit may change the journals of all targets.
	compressors sync.Pool
}

// +kubebuilder:rbac:groups="",namespace=backflow,resources=secrets,verbs=get;list;create;update;delete

// Load returns what was saved under the key. Under another UID that is nothing, and
// under another cluster or fingerprint only the entries that are not pushed.
// With [ErrDamaged] or [ErrOrphaned] it returns an empty journal, from which the target can go on.
func (s *Store) Load(ctx context.Context, key Key) (model.Journal, error) {
	secret := s.secret(key.Target)
	name := client.ObjectKeyFromObject(secret)
	if err := s.Client.Get(ctx, name, secret); apierrors.IsNotFound(err) {
		return s.loadLease(ctx, key)
	} else if err != nil {
		return model.Journal{}, fmt.Errorf("reading the journal in Secret %s: %w", name, err)
	}
	journal, err := decode(secret.Data[dataKey], key)
	if err != nil && !errors.Is(err, ErrOrphaned) {
		err = damaged("Secret", name, err)
	}
	return journal, err
}

func damaged(kind string, name client.ObjectKey, cause error) error {
	return fmt.Errorf("%w: %s %s: %w; a new one replaces it, so make again any edit that is neither live nor in Git",
		ErrDamaged, kind, name, cause)
}

// Save replaces a target's journal, with one request unless it is the first.
// With [ErrFull] it has stored what fits, and trying again stores no more.
func (s *Store) Save(ctx context.Context, key Key, journal model.Journal) error {
	secret := s.secret(key.Target)
	name := client.ObjectKeyFromObject(secret)
	compressor, reused := s.compressors.Get().(*gzip.Writer)
	if !reused {
		compressor = gzip.NewWriter(nil)
	}
	data, omitted, err := encode(journal, key, compressor)
	s.compressors.Put(compressor)
	if err != nil {
		return fmt.Errorf("encoding the journal for Secret %s: %w", name, err)
	}
	secret.Type, secret.Data = secretType, map[string][]byte{dataKey: data}
	secret.Labels = map[string]string{journalLabel: "true"}
	// Without the second annotation, a target that mirrors Secrets would feed on its own journal.
	secret.Annotations = map[string]string{targetAnnotation: key.Target.String(), v1alpha1.IgnoreAnnotation: "true"}

	// An update that names no resourceVersion is unconditional.
	if err = s.Client.Update(ctx, secret); apierrors.IsNotFound(err) {
		if err = s.Client.Create(ctx, secret); err == nil {
			// A Lease that outlasts this attempt is not read again, and goes with its target.
			err = client.IgnoreNotFound(s.Client.Delete(ctx, s.lease(key.Target)))
		}
	}
	if err != nil {
		return fmt.Errorf("saving the journal in Secret %s: %w", name, err)
	}
	if omitted > 0 {
		return fmt.Errorf("%w: Secret %s has no room for %d of the pending changes, which a restart may lose; "+
			"let them be pushed, or decide those that wait", ErrFull, name, omitted)
	}
	return nil
}

// Delete removes a target's journal, if it has one.
func (s *Store) Delete(ctx context.Context, target types.NamespacedName) error {
	// The Lease goes first, because it would be read in place of a missing Secret.
	for _, stored := range []client.Object{s.lease(target), s.secret(target)} {
		if err := s.Client.Delete(ctx, stored); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting the journal of %s: %w", target, err)
		}
	}
	return nil
}

// Targets returns those that have a journal, in order.
func (s *Store) Targets(ctx context.Context) ([]types.NamespacedName, error) {
	var targets []types.NamespacedName
	for label, kind := range map[string]schema.GroupVersionKind{
		journalLabel: corev1.SchemeGroupVersion.WithKind("SecretList"),
		cursorLabel:  coordinationv1.SchemeGroupVersion.WithKind("LeaseList"),
	} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind)
		if err := s.Client.List(ctx, &list, client.InNamespace(s.Namespace), client.HasLabels{label}); err != nil {
			return nil, fmt.Errorf("listing the journals: %w", err)
		}
		for _, item := range list.Items {
			if namespace, name, ok := strings.Cut(item.Annotations[targetAnnotation], "/"); ok {
				targets = append(targets, types.NamespacedName{Namespace: namespace, Name: name})
			}
		}
	}
	slices.SortFunc(targets, func(a, b types.NamespacedName) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(targets), nil
}

func (s *Store) secret(target types.NamespacedName) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: s.named("backflow-journal-", target)}
}

func (s *Store) named(prefix string, target types.NamespacedName) metav1.ObjectMeta {
	sum := sha256.Sum256([]byte(target.String()))
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: prefix + hex.EncodeToString(sum[:10])}
}
