package admission

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	retryutil "k8s.io/client-go/util/retry"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/relist"
)

// The keys of the Secret, beside its certificates.
const (
	reviewTokenKey = "review-token"
	peerTokenKey   = "replica-token"
	// replicasKey has the address of each replica on a line.
	replicasKey = "replicas"
)

// credentials is what all replicas have in common.
type credentials struct {
	identity
	// The review token is in the webhook's configuration, where more people can read it.
	reviewToken, peerToken string
}

func sameToken(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (s *Server) watchSecret(ctx context.Context) {
	name := fields.OneTermEqualSelector("metadata.name", s.options.Name)
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: relist.AfterBreak(cache.NewListWatchFromClient(s.client.CoreV1().RESTClient(), "secrets", s.options.Namespace, name)),
		ObjectType:    &corev1.Secret{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { s.secretChanged.raise() },
			UpdateFunc: func(_, _ any) { s.secretChanged.raise() },
			DeleteFunc: func(any) { s.secretChanged.raise() },
		},
	})
	informer.RunWithContext(ctx)
}

// share completes the Secret, and takes the credentials and the other replicas from it.
func (s *Server) share(ctx context.Context) error {
	o := s.options
	data, err := s.editSecret(ctx, func(data map[string][]byte) error {
		for _, key := range []string{reviewTokenKey, peerTokenKey} {
			if len(data[key]) == 0 {
				data[key] = []byte(strings.ToLower(rand.Text())) // as the path to a Service must be
			}
		}
		editReplicas(data, s.peers.roster)
		if o.CertDir != "" {
			return nil
		}
		return rotate(data, o.host(), s.credentials.Load() == nil, time.Now())
	})
	if err != nil {
		return fmt.Errorf("keeping the Secret %s/%s: %w", o.Namespace, o.Name, err)
	}
	c := &credentials{reviewToken: string(data[reviewTokenKey]), peerToken: string(data[peerTokenKey])}
	if o.CertDir != "" {
		c.identity, err = readIdentity(o.CertDir, o.host())
	} else if c.identity, err = issuedIdentity(data); err != nil {
		err = fmt.Errorf("the certificate in the Secret %s/%s: %w; empty the Secret", o.Namespace, o.Name, err)
	}
	if err == nil { // or else the last good ones serve on
		old := s.credentials.Swap(c)
		if old == nil || old.reviewToken != c.reviewToken || !bytes.Equal(old.bundle, c.bundle) {
			defer s.credentialsChanged.raise()
		}
	}
	if s.credentials.Load() != nil {
		s.peers.connect(strings.Fields(string(data[replicasKey])))
		s.connected.Store(true)
	}
	return err
}

// leave takes this replica out of the Secret.
func (s *Server) leave(ctx context.Context) error {
	if s.peers.self == "" {
		return nil
	}
	_, err := s.editSecret(ctx, func(data map[string][]byte) error {
		editReplicas(data, s.peers.others)
		return nil
	})
	return err
}

func editReplicas(data map[string][]byte, edit func([]string) []string) {
	if replicas := edit(strings.Fields(string(data[replicasKey]))); len(replicas) > 0 {
		data[replicasKey] = []byte(strings.Join(slices.Sorted(slices.Values(replicas)), "\n"))
	} else {
		delete(data, replicasKey)
	}
}

// editSecret writes only if the edit changes something. The chart creates the
// Secret, and lets the operator update just that one.
func (s *Server) editSecret(ctx context.Context, edit func(map[string][]byte) error) (data map[string][]byte, err error) {
	secrets := s.client.CoreV1().Secrets(s.options.Namespace)
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retryutil.OnError(retryutil.DefaultRetry, raced, func() error {
		secret, err := secrets.Get(ctx, s.options.Name, metav1.GetOptions{})
		missing := apierrors.IsNotFound(err)
		if missing {
			secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
				Name: s.options.Name, Annotations: map[string]string{v1alpha1.IgnoreAnnotation: "true"},
			}}
		} else if err != nil {
			return err
		}
		data = map[string][]byte{}
		maps.Copy(data, secret.Data)
		if err := edit(data); err != nil || maps.EqualFunc(data, secret.Data, bytes.Equal) {
			return err
		}
		if secret.Data = data; missing {
			_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
		} else {
			_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		return err
	})
	return data, err
}
