package webhook

import (
	"context"
	"fmt"
	"reflect"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/internal/author"
)

// inheritance is how long a new leader goes on covering what the last one did,
// since its own streams take a moment to start.
const inheritance = 30 * time.Second

// registration keeps the ValidatingWebhookConfiguration.
type registration struct {
	*Server
	inherited     []author.Scope
	inheritsUntil time.Time
	// wrote is what was last sent, and stored what the server made of it. Some
	// clusters amend every webhook, which must not be undone over and over.
	wrote, stored []registrationv1.ValidatingWebhook
}

// Register keeps the API server calling the webhook for what the ledger covers,
// until ctx ends. Only the leader may run it.
func (s *Server) Register(ctx context.Context) error {
	r := &registration{Server: s}
	s.repeat(ctx, r.update, s.credentialsChanged, s.options.Ledger.ScopesChanged())
	return nil
}

func (r *registration) update(ctx context.Context) error {
	c := r.credentials.Load()
	if c == nil {
		return nil
	}
	if err := r.write(ctx, r.clientConfig(c)); err != nil {
		return fmt.Errorf("keeping the ValidatingWebhookConfiguration %s: %w", r.options.Name, err)
	}
	return nil
}

func (r *registration) clientConfig(c *credentials) registrationv1.WebhookClientConfig {
	config, path := registrationv1.WebhookClientConfig{CABundle: c.bundle}, reviewPath+c.reviewToken
	if o := r.options; o.URL != nil {
		config.URL = new(o.URL.JoinPath(path).String())
	} else {
		config.Service = &registrationv1.ServiceReference{Namespace: o.Namespace, Name: o.Name, Path: &path}
	}
	return config
}

func (r *registration) write(ctx context.Context, client registrationv1.WebhookClientConfig) error {
	api := r.client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	live, err := api.Get(ctx, r.options.Name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		live = &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: r.options.Name}}
	} else if err != nil {
		return err
	}
	if r.inheritsUntil.IsZero() {
		r.inherited, r.inheritsUntil = scopesOf(live.Webhooks), time.Now().Add(inheritance)
	} else if time.Now().After(r.inheritsUntil) {
		r.inherited = nil
	}
	want := webhooks(append(r.options.Ledger.Scopes(), r.inherited...), client)
	if reflect.DeepEqual(want, r.wrote) && reflect.DeepEqual(live.Webhooks, r.stored) {
		return nil
	}
	if live.Webhooks = want; missing {
		live, err = api.Create(ctx, live, metav1.CreateOptions{})
	} else {
		live, err = api.Update(ctx, live, metav1.UpdateOptions{})
	}
	if err == nil {
		r.wrote, r.stored = want, live.Webhooks
	}
	return err
}
