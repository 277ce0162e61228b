package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/scenario"
)

// BenchmarkWebhook compares a write that the webhook reviews with one in a
// namespace that it does not cover. No selector admits the object, so that no
// commit competes with the writes for the processor.
func BenchmarkWebhook(b *testing.B) {
	for _, replicas := range []int{1, 2} {
		b.Run(fmt.Sprintf("replicas=%d", replicas), func(b *testing.B) {
			stage := scenario.NewStage(b)
			covered, free := stage.Scenario(b), stage.Scenario(b)
			for _, s := range []*scenario.Scenario{covered, free} {
				s.Create("%s", configMap(0, ""))
			}
			var operators []*cluster.Operator
			for range replicas {
				operator, _ := covered.RunWebhook("--leader-elect")
				operators = append(operators, operator)
			}
			covered.Mirror("{interval: 1h}", "collections: [{resources: [configmaps], labelSelector: {matchLabels: {tier: none}}}]")
			name := "ConfigMap/" + nameOf(0)
			covered.WaitReviewed(name, operators...)

			write := func(s *scenario.Scenario, round int) time.Duration {
				start := time.Now()
				s.Patch(name, "metadata: {labels: {round: r%d}}", round)
				return time.Since(start)
			}
			var with, without []time.Duration
			reviews := covered.Total("backflow_reviews_total", nil, operators...)
			for b.Loop() {
				for range 500 {
					with, without = append(with, write(covered, len(with))), append(without, write(free, len(without)))
				}
			}
			if reviews = covered.Total("backflow_reviews_total", nil, operators...) - reviews; int(reviews) < len(with) {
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
