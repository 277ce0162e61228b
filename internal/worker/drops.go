package worker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"backflow.dev/backflow/internal/model"
)

// Drops counts the edits of a target that were dropped for one reason.
type Drops struct {
	Reason           model.DropReason
	Edits, Deletions int
	Last             time.Time
}

// tally returns a new slice, as the old one may be part of a status.
func tally(tallies []Drops, d model.Dropped) []Drops {
	tallies = slices.Clone(tallies)
	i := slices.IndexFunc(tallies, func(t Drops) bool { return t.Reason == d.Reason })
	if i < 0 {
		i, tallies = len(tallies), append(tallies, Drops{Reason: d.Reason})
	}
	tallies[i].Edits += d.Edits
	tallies[i].Deletions += d.Deletions
	tallies[i].Last = time.Now()
	return tallies
}

func (w *worker) countDrop(d model.Dropped) {
	t := w.targets[d.Target]
	t.metrics.Dropped[d.Reason].Add(float64(d.Edits))
	first := !slices.ContainsFunc(t.drops, func(earlier Drops) bool {
		return earlier.Reason == d.Reason && time.Since(earlier.Last) < statusInterval
	})
	t.drops = tally(t.drops, d)
	if d.Problem != nil {
		problem := *d.Problem
		problem.Object = t.context.Conceal(problem.Object)
		t.log.Info("Refused an edit", "problem", problem.String())
		w.options.Observer.Warn(t.Name, t.UID, "EditRefused", problem.String())
		return
	}
	for _, o := range d.Objects {
		w.tellOutcome(t, o, corev1.EventTypeWarning, "NotMirrored", fmt.Sprintf(
			"An edit was dropped (%s), and is not in Git; run `backflow status -n %s %s`", d.Reason, t.Name.Namespace, t.Name.Name))
	}
	// A stalled target drops edit by edit, so a run of drops is told with the status.
	if t.untold = tally(t.untold, d); first {
		w.tellDrops(t)
	}
}

func (w *worker) tellDrops(t *target) {
	for _, d := range t.untold {
		t.log.Info("Dropped edits", "reason", string(d.Reason), "edits", d.Edits, "deletions", d.Deletions)
		sequel := "the target's next snapshot brings to Git what is still live of them"
		if d.Reason == model.DropExpired {
			sequel = "they had waited past spec.fidelity.pendingTimeout, and were no longer live"
		}
		w.options.Observer.Warn(t.Name, t.UID, "EditsDropped", fmt.Sprintf(
			"Edits dropped: %d, deletions among them: %d (%s); %s", d.Edits, d.Deletions, d.Reason, sequel))
	}
	t.untold = nil
}

// reportLeft tells what is pending of a target that has stopped. Unless a later start takes that up, it is dropped.
func (w *worker) reportLeft(t *target, left []model.Change) {
	w.tellDrops(t)
	if len(left) == 0 {
		return
	}
	if !t.deleted {
		t.log.Info("Stopping with changes that are not pushed; the target's next start takes them up", "changes", len(left))
		return
	}
	var names []string
	for _, c := range left {
		t.concealChange(&c)
		if c.Reason != model.ReasonRefused { // that was counted when it was refused
			t.metrics.Dropped[model.DropPending].Inc()
		}
		t.log.Info("Dropped a change, since the GitTarget was deleted",
			"object", c.Object.String(), "reason", string(c.Reason), "author", c.Author.User, "fields", c.Fields)
		names = append(names, fmt.Sprintf("%s (%s)", c.Object, c.Reason))
	}
	w.options.Observer.Warn(t.Name, t.UID, "EditsDropped",
		"The GitTarget was deleted, so its pending changes are dropped; make again any that is neither live nor in Git: "+strings.Join(names, ", "))
}
