package provider

import (
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedauthorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"backflow.dev/backflow/internal/watch"
)

const verdictLifetime = 2 * time.Minute

// Denial is a permission that the credentials lack.
type Denial struct {
	Verb     string
	Resource watch.Resource
}

// String returns words such as "list deployments.apps".
func (d Denial) String() string { return d.Verb + " " + d.Resource.String() }

// verdicts are the server's words on what may be read, so that "*" starts no stream that could only fail.
type verdicts map[watch.Scope]verdict

type verdict struct {
	missingVerb string
	at          time.Time
}

// missingVerb is empty if a scope may be mirrored. Without an answer the last
// verdict stands, and without that too, it is left to the stream to find out.
func (v verdicts) missingVerb(ctx context.Context, reviews typedauthorizationv1.SelfSubjectAccessReviewInterface, scope watch.Scope, recheck bool) string {
	last := v[scope]
	if !recheck && time.Since(last.at) < verdictLifetime {
		return last.missingVerb
	}

	found := verdict{at: time.Now()}
	for _, verb := range []string{"list", "watch", "get"} {
		review, err := reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: verb, Group: scope.Resource.Group, Resource: scope.Resource.Resource, Namespace: scope.Namespace,
			},
		}}, metav1.CreateOptions{})
		if err != nil {
			return last.missingVerb
		}
		if !review.Status.Allowed {
			found.missingVerb = verb
			break
		}
	}
	v[scope] = found
	return found.missingVerb
}
