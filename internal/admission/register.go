package admission

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// inheritance is how long a new leader goes on covering what the last one did,
// since its own targets take a moment to start.
const inheritance = 30 * time.Second

// Lead has this replica give the verdicts, and keeps the API server calling the
// webhooks for what the targets cover, until ctx ends. Only the leader may run it.
func (s *Server) Lead(ctx context.Context) error {
	s.leads.Store(true)
	api := s.client.AdmissionregistrationV1()
	validating := &registration[registrationv1.ValidatingWebhookConfiguration, registrationv1.ValidatingWebhook]{
		api: api.ValidatingWebhookConfigurations(), blank: registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: s.options.Name}},
		webhooks: func(c *registrationv1.ValidatingWebhookConfiguration) *[]registrationv1.ValidatingWebhook {
			return &c.Webhooks
		},
		covers: func(w registrationv1.ValidatingWebhook) []Scope { return scopesOf(w.NamespaceSelector, w.Rules) },
		build:  observers,
	}
	mutating := &registration[registrationv1.MutatingWebhookConfiguration, registrationv1.MutatingWebhook]{
		api: api.MutatingWebhookConfigurations(), blank: registrationv1.MutatingWebhookConfiguration{ObjectMeta: validating.blank.ObjectMeta},
		webhooks: func(c *registrationv1.MutatingWebhookConfiguration) *[]registrationv1.MutatingWebhook {
			return &c.Webhooks
		},
		covers: func(w registrationv1.MutatingWebhook) []Scope { return scopesOf(w.NamespaceSelector, w.Rules) },
		build:  keepers,
	}
	s.repeat(ctx, func(ctx context.Context) error {
		c := s.credentials.Load()
		if c == nil {
			return nil
		}
		mirrored, kept := s.options.Targets.scopes()
		err := validating.update(ctx, s.options.Name, mirrored, s.clientConfig(c, reviewPath))
		if s.options.KeepEdits {
			err = errors.Join(err, mutating.update(ctx, s.options.Name, kept, s.clientConfig(c, keepPath)))
		}
		return err
	}, s.credentialsChanged, s.options.Targets.changed)
	return nil
}

func (s *Server) clientConfig(c *credentials, path string) registrationv1.WebhookClientConfig {
	config := registrationv1.WebhookClientConfig{CABundle: c.bundle}
	if o := s.options; o.URL != nil {
		config.URL = new(o.URL.JoinPath(path, c.reviewToken).String())
	} else {
		config.Service = &registrationv1.ServiceReference{Namespace: o.Namespace, Name: o.Name, Path: new(path + c.reviewToken)}
	}
	return config
}

// registration keeps one of the two webhook configurations, whose types have nothing in common.
type registration[Configuration, Webhook any] struct {
	api interface {
		Get(context.Context, string, metav1.GetOptions) (*Configuration, error)
		Create(context.Context, *Configuration, metav1.CreateOptions) (*Configuration, error)
		Update(context.Context, *Configuration, metav1.UpdateOptions) (*Configuration, error)
	}
	// blank has only the name.
	blank    Configuration
	webhooks func(*Configuration) *[]Webhook
	covers   func(Webhook) []Scope
	build    func([]Scope, registrationv1.WebhookClientConfig) []Webhook

	inherited     []Scope
	inheritsUntil time.Time
	// wrote is what was last sent, and stored what the server made of it. Some
	// clusters amend every webhook, which must not be undone over and over.
	wrote, stored []Webhook
}

func (r *registration[Configuration, Webhook]) update(ctx context.Context, name string, scopes []Scope, client registrationv1.WebhookClientConfig) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("keeping the %s %s: %w", reflect.TypeFor[Configuration]().Name(), name, err)
		}
	}()
	live, err := r.api.Get(ctx, name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		live = new(r.blank)
	} else if err != nil {
		return err
	}
	if r.inheritsUntil.IsZero() {
		r.inheritsUntil = time.Now().Add(inheritance)
		for _, w := range *r.webhooks(live) {
			r.inherited = append(r.inherited, r.covers(w)...)
		}
	} else if time.Now().After(r.inheritsUntil) {
		r.inherited = nil
	}
	want := r.build(append(scopes, r.inherited...), client)
	if reflect.DeepEqual(want, r.wrote) && reflect.DeepEqual(*r.webhooks(live), r.stored) {
		return nil
	}
	if *r.webhooks(live) = want; missing {
		live, err = r.api.Create(ctx, live, metav1.CreateOptions{})
	} else {
		live, err = r.api.Update(ctx, live, metav1.UpdateOptions{})
	}
	if err == nil {
		r.wrote, r.stored = want, *r.webhooks(live)
	}
	return err
}
