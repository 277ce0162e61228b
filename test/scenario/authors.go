package scenario

import (
	"fmt"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/test/cluster"
)

// AsUser returns the scenario with the client of another administrator, who has
// the claims, given as keys and values. All users share one field manager.
func (s *Scenario) AsUser(name string, claimPairs ...string) *Scenario {
	s.T.Helper()
	return s.With(s.ConfigOf(name, claimPairs...))
}

// ConfigOf returns the configuration of the client in [Scenario.AsUser].
func (s *Scenario) ConfigOf(name string, claimPairs ...string) *rest.Config {
	config := rest.CopyConfig(s.Cluster.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: name, Groups: []string{"system:masters"}, Extra: map[string][]string{}}
	for i := 0; i < len(claimPairs); i += 2 {
		config.Impersonate.Extra[claimPairs[i]] = []string{claimPairs[i+1]}
	}
	return config
}

// With returns the scenario with another client.
func (s *Scenario) With(config *rest.Config) *Scenario {
	s.T.Helper()
	other, stage := *s, *s.Stage
	var err error
	stage.Client, err = client.New(config, client.Options{Scheme: s.Client.Scheme(), Mapper: s.Client.RESTMapper(), FieldOwner: "scenario"})
	s.Must(err)
	other.Stage = &stage
	return &other
}

// RunWebhook starts an operator with the webhook on, and returns its address too.
func (s *Scenario) RunWebhook(args ...string) (*cluster.Operator, string) {
	s.T.Helper()
	addresses, err := cluster.FreeAddresses(1)
	s.Must(err)
	return s.RunOperator(append(args, "--webhook-bind-address", addresses[0])...), addresses[0]
}

// WaitReviewed waits until the API server calls one of the operators for writes
// to an object. It tries with writes that change nothing.
func (s *Scenario) WaitReviewed(name string, operators ...*cluster.Operator) {
	s.T.Helper()
	before := s.Total("backflow_reviews_total", nil, operators...)
	s.Eventually(func() error {
		if s.Patch(name, "{}"); s.Total("backflow_reviews_total", nil, operators...) == before {
			return fmt.Errorf("a write to %s was not reviewed", name)
		}
		return nil
	})
}

// Total sums the series with the labels over some operators.
func (s *Scenario) Total(name string, labels map[string]string, operators ...*cluster.Operator) (total float64) {
	s.T.Helper()
	for _, operator := range operators {
		value, _, err := operator.Metric(s.T.Context(), name, labels)
		s.Must(err)
		total += value
	}
	return total
}
