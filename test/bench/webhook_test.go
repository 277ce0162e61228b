package bench

import (
	"slices"
	"testing"
	"time"

	"backflow.dev/backflow/test/scenario"
)

// BenchmarkWebhook compares a person's edit that both webhooks are registered for with one in a namespace
// that they do not cover. The commit window outlasts the run, so that no commit competes for the processor.
func BenchmarkWebhook(b *testing.B) {
	for _, reviewer := range []string{"leader", "standby"} {
		b.Run("reviewer="+reviewer, func(b *testing.B) {
			stage := scenario.NewStage(b)
			covered, free := stage.Scenario(b), stage.Scenario(b)
			for _, s := range []*scenario.Scenario{covered, free} {
				s.Create("%s", configMap(0, ""))
			}
			service := covered.NewService()
			args := []string{"--leader-elect", "--webhook-url", service.URL}
			operator, address := covered.RunWebhook(args...)
			covered.Mirror("{interval: 1h, commit: {window: 1h, maxWait: 1h}}", "applier: {kind: Kustomization, name: shop}")
			if standby, other := covered.RunWebhook(args...); reviewer == "standby" {
				operator, address = standby, other
			}
			service.Route(address)
			name := "ConfigMap/" + nameOf(0)
			covered.WaitReviewed(name, operator)

			write := func(s *scenario.Scenario, round int) time.Duration {
				start := time.Now()
				s.Patch(name, "metadata: {labels: {round: r%d}}", round)
				return time.Since(start)
			}
			var with, without []time.Duration
			reviews := covered.Total("backflow_reviews_total", nil, operator)
			for b.Loop() {
				for range 500 {
					with, without = append(with, write(covered, len(with))), append(without, write(free, len(without)))
				}
			}
			if reviews = covered.Total("backflow_reviews_total", nil, operator) - reviews; int(reviews) < len(with) {
				b.Fatalf("%v of %d writes were reviewed", reviews, len(with))
			}
			p99 := func(times []time.Duration) float64 {
				return slices.Sorted(slices.Values(times))[len(times)*99/100].Seconds() * 1000
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMilliseconds(without), "plain-ms")
			b.ReportMetric(medianMilliseconds(with)-medianMilliseconds(without), "added-ms")
			b.ReportMetric(p99(with)-p99(without), "added-p99-ms")
		})
	}
}
