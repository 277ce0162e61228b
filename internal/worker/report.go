package worker

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"backflow.dev/backflow/internal/credential"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/pending"
	"backflow.dev/backflow/internal/render"
)

const (
	// A change of status is announced after statusDelay, so that it takes its
	// consequences along, and no more often than statusInterval.
	statusDelay    = 50 * time.Millisecond
	statusInterval = time.Second
)

// statusFeed paces the announcements of a worker's status.
type statusFeed struct {
	staleSince, announced time.Time
	branch                BranchStatus
}

func (f *statusFeed) touch() {
	if f.staleSince.IsZero() {
		f.staleSince = time.Now()
	}
}

// dueAt is zero if nothing can have changed.
func (f *statusFeed) dueAt() time.Time {
	if f.staleSince.IsZero() {
		return time.Time{}
	}
	due, earliest := f.staleSince.Add(statusDelay), f.announced.Add(statusInterval)
	if due.Before(earliest) {
		return earliest
	}
	return due
}

// publishStatus announces each status that differs from the one last read.
func (w *worker) publishStatus() {
	w.status.staleSince = time.Time{}
	if last := w.status.branch; !reflect.DeepEqual(w.readBranch(), last) {
		w.status.announced = time.Now()
		w.options.Observer.BranchChanged(w.branch.Name)
	}
	for id, t := range w.targets {
		w.tellDrops(t)
		last := t.lastRead
		if status, running := w.readTarget(id); running && !reflect.DeepEqual(status, last) {
			w.status.announced = time.Now()
			w.options.Observer.TargetChanged(t.Name)
		}
	}
}

func (w *worker) readBranch() BranchStatus {
	status := w.machine.Branch()
	status.PushErr = cmp.Or(w.missingKey(), status.PushErr)
	w.metrics.RetainedBytes.Set(float64(status.RetainedBytes))
	status.RetainedBytes = 0 // it moves with every edit, and only the metric shows it
	w.status.branch = status
	return status
}

func (w *worker) readTarget(id model.TargetID) (TargetStatus, bool) {
	machine, running := w.machine.Target(id)
	if !running {
		return TargetStatus{}, false
	}
	branch := w.machine.Branch()
	t := w.targets[id]
	w.showWebhooks(t, machine, branch)
	t.conceal(&machine)
	if t.firstHead == "" && machine.Gate == model.GateOpen {
		t.firstHead = branch.Head
	}
	status := TargetStatus{
		TargetStatus: machine, FirstHead: t.firstHead, Repointed: t.repointed, Drops: t.drops, JournalErr: cmp.Or(w.journals.failure(t.Name), t.damage),
		Paused: w.branch.Settings.Paused, FetchErr: branch.FetchErr, PushErr: cmp.Or(w.missingKey(), branch.PushErr),
		Applier: t.search.found, ChartFaults: t.rivals.faults, Contents: t.rivals.contents, Introduced: w.peers.get(t.Name).introduced,
	}
	for c, sub := range t.subscriptions {
		status.Objects += max(0, sub.Objects()-t.rivals.unmirrored(c))
	}
	t.metrics.HeldEdits.Set(float64(status.Held))
	t.metrics.SetPending(status.Pending.Counts)
	t.metrics.RetainedDocuments.Set(float64(status.RetainedDocuments))
	t.lastRead = status
	return status, true
}

// conceal takes the values of secret variables out of the names in a status.
func (t *target) conceal(s *model.TargetStatus) {
	for _, problems := range [][]model.Problem{s.Refusals, s.Divergences} {
		for i := range problems {
			problems[i].Object = t.context.Conceal(problems[i].Object)
		}
	}
	for i := range s.Pending.Changes {
		t.concealChange(&s.Pending.Changes[i])
	}
	lists := [][]object.ID{s.PendingPrune.Objects}
	if s.Apply != nil {
		lists = append(lists, s.Apply.Objects)
	}
	for _, ids := range lists {
		for i := range ids {
			ids[i] = t.context.Conceal(ids[i])
		}
	}
}

func (t *target) concealChange(c *model.Change) {
	for _, known := range []*render.Context{t.context, t.present} {
		c.Object, c.Problem.Object = known.Conceal(c.Object), known.Conceal(c.Problem.Object)
		tells := func(field string) bool {
			_, secret := known.SecretIn(field, "")
			return secret || credential.HasShape(field)
		}
		c.Fields, c.Added = slices.DeleteFunc(c.Fields, tells), slices.DeleteFunc(c.Added, tells)
	}
}

// reportResult counts each failure of Git, and logs it unless it is a repeat.
func (w *worker) reportResult(in model.Input) {
	known := w.machine.Branch()
	switch result := in.(type) {
	case model.Fetched:
		if result.Err != nil {
			w.metrics.FetchFailures.Inc()
			w.logFailure("Cannot fetch; edits are retained", result.Err, known.FetchErr)
		} else if result.ReviewErr != nil {
			w.logFailure("Cannot use the Git host's API; edits are retained", result.ReviewErr, known.PushErr)
		}
	case model.Published:
		if p := result.Proposed; p.Lacking != nil && w.targets[p.Target] != nil {
			t := w.targets[p.Target]
			w.options.Observer.Warn(t.Name, t.UID, "PullRequestIncomplete", fmt.Sprintf("%s is open, but: %v", p.URL, p.Lacking))
		}
		if result.Outcome != model.PushAccepted && result.Outcome != model.PushBehind {
			w.metrics.PushFailures.Inc()
			w.logFailure("Cannot push; edits are retained", result.Err, known.PushErr)
		}
	}
}

func (w *worker) logFailure(message string, err, previous error) {
	if previous == nil || previous.Error() != err.Error() {
		w.log.Error(err, message)
	}
}

func (w *worker) reportHold(h model.Held) {
	w.countHold(w.followers[h.Applier], h.Reason)
	if h.Reason == "" {
		w.log.Info("The applier is no longer held", "applier", h.Applier.String())
	} else {
		w.log.Info("Holding the applier", "applier", h.Applier.String(), "reason", string(h.Reason), "target", string(h.Target))
	}
}

func (w *worker) countHold(f *follower, reason model.HoldReason) {
	if f.held != "" {
		w.metrics.AppliersHeld[f.held].Dec()
	}
	if f.held = reason; reason != "" {
		w.metrics.AppliersHeld[reason].Inc()
	}
}

func (w *worker) reportWithheld(e model.Withheld) {
	t := w.targets[e.Target]
	e.Object = t.context.Conceal(e.Object)
	t.metrics.Withheld[e.Reason].Inc()
	log := t.log.WithValues("object", e.Object.String(), "reason", string(e.Reason))
	switch e.Reason {
	case model.SuspectApplied:
		log.V(1).Info("Withheld a write of the applier")
	case model.SuspectOverwrite:
		log.Info("The applier overwrote an edit, which will be put back")
	case model.SuspectAmbiguous:
		w.options.Observer.Warn(t.Name, t.UID, "ChangeWithheld", fmt.Sprintf(
			"A change to %s cannot be told from one by %s, so Git stays as it is; see backflow pending", e.Object, t.Folder.Applier))
	case model.SuspectCascade:
		w.options.Observer.Warn(t.Name, t.UID, "DeletionWithheld", fmt.Sprintf(
			"%s was deleted while its applier was missing or elsewhere, so its document stays; see backflow pending", e.Object))
	}
}

func (w *worker) reportWaiting(e model.Waiting) {
	t := w.targets[e.Target]
	t.concealChange(&e.Change)
	t.log.Info("A change waits for a decision", "object", e.Change.Object.String(), "reason", string(e.Change.Reason), "id", e.Change.ID)
	// A sweep has one Event for all of its documents.
	if e.Change.Op != model.Sweep || e.Change.Reason != model.ReasonMassDeletion {
		w.options.Observer.Warn(t.Name, t.UID, "Waiting", pending.Describe(t.Name, e.Change))
	}
	w.tellOutcome(t, e.Object, corev1.EventTypeWarning, "Waiting", string(e.Change.Reason)+": "+pending.Message(t.Name, e.Change))
}

// tellOutcome puts an Event on an edited object, which may be nil. One whose name has a
// Secret's value gets none, nor does an Event, since a target may mirror those too.
func (w *worker) tellOutcome(t *target, o *object.Object, eventType, reason, note string) {
	if o != nil && !t.Cluster.Remote && t.context.Conceal(o.ID) == o.ID && o.ID.Kind != "Event" {
		w.options.Observer.Outcome(o, eventType, reason, note)
	}
}

func (w *worker) reportCommit(c model.Committed) {
	t := w.targets[c.Target]
	t.metrics.Commits.Inc()
	for _, wait := range c.Waits {
		t.metrics.Latency.Observe(wait.Seconds())
	}
	t.log.Info("Pushed a commit", "commit", string(c.Revision), "edits", len(c.Waits))
	for _, o := range c.Objects {
		w.tellOutcome(t, o, corev1.EventTypeNormal, "Committed", fmt.Sprintf("Committed as %s on %s, by GitTarget %s", c.Revision, w.branch.Remote.Branch, t.Name))
	}
	if len(c.Replaced) > 0 {
		w.options.Observer.Warn(t.Name, t.UID, "GitChangeReplaced",
			fmt.Sprintf("Commit %.7s replaced a change made in Git: %s", c.Revision, strings.Join(c.Replaced, "; ")))
	}
}

func (w *worker) reportReview(r model.Reviewed) {
	t := w.targets[r.Target]
	t.log.Info("A pull request has changed", "url", r.URL, "state", string(r.State))
	reason, note := "Proposed", "Proposed in %s for %s, by GitTarget %s"
	switch r.State {
	case model.ReviewMerged:
		reason, note = "Committed", "Merged from %s into %s, for GitTarget %s"
		if r.Amended {
			note += ". A reviewer may have changed it or taken it out, and Git has the last word"
		}
	case model.ReviewClosed:
		w.reportGivenUp(t, r.GivenUp, "NotMirrored", fmt.Sprintf("%s was closed, so the change will not reach %s; GitTarget %s has discarded it", r.URL, w.branch.Remote.Branch, t.Name))
		return
	}
	for _, o := range r.Objects {
		w.tellOutcome(t, o, corev1.EventTypeNormal, reason, fmt.Sprintf(note, r.URL, w.branch.Remote.Branch, t.Name))
	}
}

func (w *worker) reportGivenUp(t *target, all []model.GivenUp, reason, note string) {
	for _, g := range all {
		t.concealChange(&g.Change)
		w.tellOutcome(t, g.Object, corev1.EventTypeWarning, reason, note+". "+pending.Remains(g.Change, t.Folder.Applier))
	}
}
