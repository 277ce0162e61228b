// Package metrics holds the operator's Prometheus series. No label carries
// the name of a mirrored object.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/mirror"
)

// Metrics is safe for concurrent use.
type Metrics struct {
	// Workers counts the running branch workers.
	Workers prometheus.Gauge

	dropped, commits             *prometheus.CounterVec
	latency                      *prometheus.HistogramVec
	heldEdits, retainedDocuments *prometheus.GaugeVec

	pushFailures, fetchFailures *prometheus.CounterVec
	appliersHeld, retainedBytes *prometheus.GaugeVec
}

// New registers the series.
func New(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	labels := func(more ...string) []string { return append([]string{"namespace", "name"}, more...) }
	counter := func(name, help string, more ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels(more...))
	}
	gauge := func(name, help string, more ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels(more...))
	}
	return &Metrics{
		Workers: factory.NewGauge(prometheus.GaugeOpts{Name: "backflow_workers", Help: "Branch workers that are running."}),

		dropped: counter("git_writes_dropped_total", "Edits of a GitTarget that did not reach Git as they were made.", "reason"),
		commits: counter("backflow_commits_total", "Pushed commits that changed a GitTarget's folder."),
		latency: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "backflow_edit_to_push_seconds", Help: "Time from seeing an edit of a GitTarget to having pushed it.",
			Buckets: []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 900},
		}, labels()),
		heldEdits:         gauge("backflow_held_edits", "Edits of a GitTarget that wait for a snapshot."),
		retainedDocuments: gauge("backflow_retained_documents", "Documents of a GitTarget that are kept although their objects are gone."),

		pushFailures:  counter("backflow_push_failures_total", "Pushes to a GitBranch that failed or got no answer."),
		fetchFailures: counter("backflow_fetch_failures_total", "Fetches of a GitBranch that failed."),
		appliersHeld:  gauge("appliers_held", "Appliers of a GitBranch that are not being asked to apply.", "reason"),
		retainedBytes: gauge("backflow_retained_bytes", "Memory taken by a GitBranch's held and unpushed edits."),
	}
}

func labelsOf(name types.NamespacedName) prometheus.Labels {
	return prometheus.Labels{"namespace": name.Namespace, "name": name.Name}
}

// Target is the series of one GitTarget.
type Target struct {
	Commits                      prometheus.Counter
	Latency                      prometheus.Observer
	HeldEdits, RetainedDocuments prometheus.Gauge
	Dropped                      map[mirror.DropReason]prometheus.Counter
}

// Target returns a GitTarget's series, starting them at zero if they are new.
func (m *Metrics) Target(name types.NamespacedName) Target {
	labels := labelsOf(name)
	t := Target{
		Commits: m.commits.With(labels), Latency: m.latency.With(labels),
		HeldEdits: m.heldEdits.With(labels), RetainedDocuments: m.retainedDocuments.With(labels),
		Dropped: map[mirror.DropReason]prometheus.Counter{},
	}
	for _, reason := range []mirror.DropReason{mirror.DropPending, mirror.DropDiverged, mirror.DropBytes, mirror.DropRefused} {
		t.Dropped[reason] = m.dropped.WithLabelValues(name.Namespace, name.Name, string(reason))
	}
	return t
}

// ForgetTarget removes the series of a GitTarget that is gone.
func (m *Metrics) ForgetTarget(name types.NamespacedName) {
	forget(name, m.dropped.MetricVec, m.commits.MetricVec, m.latency.MetricVec, m.heldEdits.MetricVec, m.retainedDocuments.MetricVec)
}

// Branch is the series of one GitBranch.
type Branch struct {
	PushFailures, FetchFailures prometheus.Counter
	RetainedBytes               prometheus.Gauge
}

// Branch returns a GitBranch's series, starting them at zero if they are new.
func (m *Metrics) Branch(name types.NamespacedName) Branch {
	for _, reason := range []string{"initial_snapshots", "folder_missing", "worker_replaced"} {
		m.appliersHeld.WithLabelValues(name.Namespace, name.Name, reason)
	}
	labels := labelsOf(name)
	return Branch{
		PushFailures: m.pushFailures.With(labels), FetchFailures: m.fetchFailures.With(labels),
		RetainedBytes: m.retainedBytes.With(labels),
	}
}

// ForgetBranch removes the series of a GitBranch that is gone.
func (m *Metrics) ForgetBranch(name types.NamespacedName) {
	forget(name, m.pushFailures.MetricVec, m.fetchFailures.MetricVec, m.appliersHeld.MetricVec, m.retainedBytes.MetricVec)
}

func forget(name types.NamespacedName, vectors ...*prometheus.MetricVec) {
	for _, vector := range vectors {
		vector.DeletePartialMatch(labelsOf(name))
	}
}
