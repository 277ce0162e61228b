package main

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// clientOf returns the client of a user whose login carries an email address.
func (w *world) clientOf(user string) (client.Client, error) {
	config := rest.CopyConfig(w.cluster.Config)
	config.Impersonate = rest.ImpersonationConfig{
		UserName: user, Groups: []string{"system:masters"},
		Extra: map[string][]string{"backflow.dev/email": {user + "@example.org"}},
	}
	return client.New(config, client.Options{Scheme: w.client.Scheme(), FieldOwner: "demo", FieldValidation: "Strict"})
}

// awaitReviews waits until the API server tells the operator who writes to the
// objects. It tries with writes that change nothing.
func (d *demo) awaitReviews(ctx context.Context, objects ...client.Object) error {
	reviews := func() (float64, error) {
		count, _, err := d.operator.Metric(ctx, "backflow_reviews_total", nil)
		return count, err
	}
	for _, o := range objects {
		before, err := reviews()
		if err != nil {
			return err
		}
		if err := d.await(ctx, "the webhook", func(ctx context.Context) (bool, error) {
			if err := d.client.Patch(ctx, o, client.RawPatch(types.MergePatchType, []byte("{}"))); err != nil {
				return false, err
			}
			after, err := reviews()
			return after > before, err
		}); err != nil {
			return err
		}
	}
	return nil
}
