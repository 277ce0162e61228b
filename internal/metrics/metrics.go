// Package metrics holds the operator's Prometheus series. No label carries
// the name of a mirrored object.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/model"
)

// Metrics is safe for concurrent use.
type Metrics struct {
	// Workers counts the running branch workers.
	Workers prometheus.Gauge

	dropped, commits, gaps       *prometheus.CounterVec
	unmirrored, kept             *prometheus.CounterVec
	applies, repairs, withheld   *prometheus.CounterVec
	latency, appliedLatency      *prometheus.HistogramVec
	heldEdits, retainedDocuments *prometheus.GaugeVec
	pending                      *prometheus.GaugeVec

	pushFailures, fetchFailures *prometheus.CounterVec
	appliersHeld, retainedBytes *prometheus.GaugeVec

	targetState, applierState, branchState, branchServed *prometheus.GaugeVec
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

		dropped: counter("git_writes_dropped_total", "Edits of a GitTarget that did not reach Git as they were made. A discard is not counted. "+
			"The reason is render_fidelity_pending, render_fidelity_diverged, retained_bytes, refused or expired.", "reason"),
		commits: counter("backflow_commits_total", "Pushed commits that changed a GitTarget's folder."),
		gaps:    counter("backflow_history_gaps_total", "Times that a GitTarget's edits could not be replayed, or its cluster was restored."),
		applies: counter("backflow_applies_total", "Requests to a GitTarget's applier that have ended. "+
			"The purpose is refresh, repair or catch_up, and the outcome done, failed or unanswered.", "purpose", "outcome"),
		repairs: counter("backflow_repairs_total", "Applies that were asked for because the applier overwrote an edit of a GitTarget."),
		withheld: counter("backflow_withheld_writes_total",
			"Changes to a GitTarget's objects that were taken for its applier's, and not mirrored. The reason is applied, overwrite (it undid an edit), "+
				"ambiguous (a person may have made it, so it waits) or cascade (a deletion while the applier was missing, which waits too).", "reason"),
		unmirrored: counter("backflow_unmirrored_edits_total", "People's edits of a GitTarget's objects that Helm or another applier manages."),
		kept:       counter("backflow_kept_edits_total", "Writes and dry runs of a GitTarget's applier in which an edit was kept."),
		latency: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "backflow_edit_to_push_seconds", Help: "Time from seeing an edit of a GitTarget to having pushed it, the commit window included.",
			Buckets: []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 900},
		}, labels()),
		appliedLatency: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "backflow_edit_to_applied_seconds", Help: "Time from seeing an edit of a GitTarget until its applier has applied the commit.",
			Buckets: []float64{.25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600},
		}, labels()),
		heldEdits: gauge("backflow_held_edits", "Edits of a GitTarget that wait for a snapshot, or for a deletion to be checked."),
		pending: gauge("backflow_pending_changes", "Changes of a GitTarget that are not on the branch yet. "+
			"With the reason Held, Unpushed or InReview they are on their way; with any other in status.pending they wait for a decision.", "reason"),
		retainedDocuments: gauge("backflow_retained_documents", "Documents of a GitTarget that are kept although their objects are gone."),

		pushFailures:  counter("backflow_push_failures_total", "Pushes to a GitBranch that failed or got no answer."),
		fetchFailures: counter("backflow_fetch_failures_total", "Fetches of a GitBranch that failed."),
		appliersHeld: gauge("appliers_held", "Appliers of a GitBranch that are not being asked to apply. "+
			"The reason is initial_snapshots, folder_missing or worker_replaced.", "reason"),
		retainedBytes: gauge("backflow_retained_bytes", "Memory taken by a GitBranch's held and unpushed edits."),

		targetState: gauge("backflow_target_state", "1 for the state that a GitTarget is in, and 0 for the others: "+
			"ready, progressing, retrying, stalled or suspended.", "state"),
		applierState: gauge("backflow_applier_state", "1 for the state that a GitTarget's applier is in, and 0 for the others: "+
			"applied, progressing, waiting (suspended, rolled back, in a sync window or left to a person's sync), failing or stalled.", "state"),
		branchState: gauge("backflow_branch_state", "1 for the state that a GitBranch is in, and 0 for the others: "+
			"ready, progressing, retrying, stalled or suspended.", "state"),
		branchServed: gauge("backflow_branch_served", "1 if this shard's selector matches a GitBranch, and 0 if not."),
	}
}

func labelsOf(name types.NamespacedName) prometheus.Labels {
	return prometheus.Labels{"namespace": name.Namespace, "name": name.Name}
}

// Target is the series of one GitTarget.
type Target struct {
	Commits, HistoryGaps         prometheus.Counter
	Unmirrored, Kept             prometheus.Counter
	Latency, AppliedLatency      prometheus.Observer
	HeldEdits, RetainedDocuments prometheus.Gauge
	Dropped                      map[model.DropReason]prometheus.Counter
	Withheld                     map[model.Suspect]prometheus.Counter
	applies                      *prometheus.CounterVec
	repairs                      prometheus.Counter
	pending                      map[model.Reason]prometheus.Gauge
}

// SetPending shows how many changes are pending for each reason. One that counts lacks has none.
func (t Target) SetPending(counts map[model.Reason]int) {
	for reason, gauge := range t.pending {
		gauge.Set(float64(counts[reason]))
	}
}

// CountAnswer counts a request to the target's applier.
func (t Target) CountAnswer(purpose model.Purpose, outcome model.AskOutcome) {
	t.applies.WithLabelValues(string(purpose), string(outcome)).Inc()
	if purpose == model.ToRepair {
		t.repairs.Inc()
	}
}

// Target returns a GitTarget's series, starting them at zero if they are new.
func (m *Metrics) Target(name types.NamespacedName) Target {
	labels := labelsOf(name)
	t := Target{
		Commits: m.commits.With(labels), HistoryGaps: m.gaps.With(labels), Latency: m.latency.With(labels), Unmirrored: m.unmirrored.With(labels),
		Kept: m.kept.With(labels), AppliedLatency: m.appliedLatency.With(labels),
		HeldEdits: m.heldEdits.With(labels), RetainedDocuments: m.retainedDocuments.With(labels),
		repairs: m.repairs.With(labels), applies: m.applies.MustCurryWith(labels),
		Dropped: map[model.DropReason]prometheus.Counter{}, Withheld: map[model.Suspect]prometheus.Counter{},
		pending: map[model.Reason]prometheus.Gauge{},
	}
	for _, reason := range model.Reasons() {
		t.pending[reason] = m.pending.WithLabelValues(name.Namespace, name.Name, string(reason))
	}
	for _, reason := range []model.Suspect{model.SuspectApplied, model.SuspectOverwrite, model.SuspectAmbiguous, model.SuspectCascade} {
		t.Withheld[reason] = m.withheld.WithLabelValues(name.Namespace, name.Name, string(reason))
	}
	for _, purpose := range []model.Purpose{model.ToRefresh, model.ToRepair, model.ToCatchUp} {
		for _, outcome := range []model.AskOutcome{model.AskDone, model.AskFailed, model.AskUnanswered} {
			t.applies.WithLabelValues(string(purpose), string(outcome))
		}
	}
	for _, reason := range []model.DropReason{model.DropPending, model.DropDiverged, model.DropBytes, model.DropRefused, model.DropExpired} {
		t.Dropped[reason] = m.dropped.WithLabelValues(name.Namespace, name.Name, string(reason))
	}
	return t
}

// ForgetTarget removes the series of a GitTarget that is gone.
func (m *Metrics) ForgetTarget(name types.NamespacedName) {
	forget(name, m.dropped.MetricVec, m.commits.MetricVec, m.latency.MetricVec, m.heldEdits.MetricVec, m.retainedDocuments.MetricVec,
		m.applies.MetricVec, m.repairs.MetricVec, m.withheld.MetricVec, m.targetState.MetricVec, m.pending.MetricVec, m.gaps.MetricVec,
		m.unmirrored.MetricVec, m.kept.MetricVec, m.appliedLatency.MetricVec, m.applierState.MetricVec)
}

// Branch is the series of one GitBranch.
type Branch struct {
	PushFailures, FetchFailures prometheus.Counter
	RetainedBytes               prometheus.Gauge
	AppliersHeld                map[model.HoldReason]prometheus.Gauge
}

// Branch returns a GitBranch's series, starting them at zero if they are new.
func (m *Metrics) Branch(name types.NamespacedName) Branch {
	held := map[model.HoldReason]prometheus.Gauge{}
	for _, reason := range []model.HoldReason{model.HoldSnapshots, model.HoldFolder, model.HoldReplaced} {
		held[reason] = m.appliersHeld.WithLabelValues(name.Namespace, name.Name, string(reason))
	}
	labels := labelsOf(name)
	return Branch{
		PushFailures: m.pushFailures.With(labels), FetchFailures: m.fetchFailures.With(labels),
		RetainedBytes: m.retainedBytes.With(labels), AppliersHeld: held,
	}
}

// ForgetBranch removes the series of a GitBranch that is gone, or is another shard's.
func (m *Metrics) ForgetBranch(name types.NamespacedName) {
	forget(name, m.pushFailures.MetricVec, m.fetchFailures.MetricVec, m.appliersHeld.MetricVec, m.retainedBytes.MetricVec, m.branchState.MetricVec)
}

func forget(name types.NamespacedName, vectors ...*prometheus.MetricVec) {
	for _, vector := range vectors {
		vector.DeletePartialMatch(labelsOf(name))
	}
}
