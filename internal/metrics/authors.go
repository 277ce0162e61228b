package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"backflow.dev/backflow/internal/author"
)

// Authors is the series of the webhook.
type Authors struct {
	// Reviews counts those that were believed.
	Reviews      prometheus.Counter
	attributions *prometheus.CounterVec
}

// NewAuthors registers the series, at zero.
func NewAuthors(registerer prometheus.Registerer) Authors {
	factory := promauto.With(registerer)
	a := Authors{
		Reviews: factory.NewCounter(prometheus.CounterOpts{
			Name: "backflow_reviews_total", Help: "Admission reviews that this replica took from the API server.",
		}),
		attributions: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "backflow_attributions_total", Help: "Edits whose author was looked for. The outcome is named, unseen (the webhook missed the write) " +
				"or ambiguous (several users attempted it).",
		}, []string{"outcome"}),
	}
	for _, outcome := range []author.Outcome{author.Named, author.Unseen, author.Ambiguous} {
		a.attributions.WithLabelValues(string(outcome))
	}
	return a
}

// CountAttribution counts one edit.
func (a Authors) CountAttribution(outcome author.Outcome) {
	a.attributions.WithLabelValues(string(outcome)).Inc()
}
