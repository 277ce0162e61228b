package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/coverage"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/provider"
	"backflow.dev/backflow/internal/worker"
)

// maxListed bounds the lists in a status.
const maxListed = 20

// notMirroring fills in the status of a target that is in no worker. Its
// pending changes stay as they were last seen, since the journal still has them.
func notMirroring(target *v1alpha1.GitTarget, why outcome) outcome {
	status := &target.Status
	status.HeldEdits, status.PendingPrune = 0, nil
	// What is queued is still pushed, and nothing would take it off the list then.
	listed := len(status.Pending)
	status.Pending = slices.DeleteFunc(status.Pending, func(c v1alpha1.PendingChange) bool { return model.Reason(c.Reason) == model.ReasonUnpushed })
	status.PendingChanges -= int32(listed - len(status.Pending))
	unknown := why
	unknown.phase = progressing
	setCondition(&status.ReconcileStatus, target.Generation, why.condition(v1alpha1.ConditionStreamsRunning))
	setCondition(&status.ReconcileStatus, target.Generation, unknown.condition(v1alpha1.ConditionRenderMatchesLive))
	setApplied(target, unknown)
	turnDownDecision(target, why)
	return why
}

// targetReport is all that is known of a target that is in a worker.
type targetReport struct {
	target     *v1alpha1.GitTarget
	status     worker.TargetStatus
	unresolved []outcome
	// denied is what "*" passes over.
	denied []provider.Denial
	// outage says why the cluster cannot be read, if it cannot.
	outage *outcome
	// advice is added to the message of a target that is ready.
	advice string
	// pause says why the branch is paused, if it is.
	pause outcome
}

// write fills in the target's status, and returns what Ready should say.
func (r targetReport) write() outcome {
	from, to := r.status, &r.target.Status
	to.HeldEdits = int32(from.Held)
	// Until the snapshots are in, the last process's figures are the better ones.
	if from.Gate != model.GatePending || len(from.Listing) == 0 && from.Objects > 0 {
		to.Objects = int32(from.Objects)
	}
	// An earlier process's commit stands for now, unless the folder may be another.
	if from.Repointed || to.ObservedGeneration != r.target.Generation {
		to.LastCommit = ""
	}
	to.LastCommit = cmp.Or(string(from.LastCommit), to.LastCommit)
	if len(from.Drops) > 0 {
		to.Dropped = drops(from.Drops)
	}
	if from.Gate != model.GatePending {
		to.RetainedDocuments, to.Refused = int32(from.RetainedDocuments), refusals(from.Refusals)
	}
	to.PendingPrune = pendingPrune(from.PendingPrune)
	setPending(r.target, from.Pending)

	streams, render := r.streams(), r.render()
	setCondition(&to.ReconcileStatus, r.target.Generation, streams.condition(v1alpha1.ConditionStreamsRunning))
	setCondition(&to.ReconcileStatus, r.target.Generation, render.condition(v1alpha1.ConditionRenderMatchesLive))
	applied := appliedOutcome(coverage.ApplierOf(r.target), from.Apply)
	if to.Applier != nil && (applied.reason == v1alpha1.ReasonApplierNotFound || applied.reason == v1alpha1.ReasonApplierMismatch) {
		applied.message += ". It was found applying the folder; if nothing will apply that again, delete the GitTarget and create it anew"
	}
	setApplied(r.target, applied)
	if a := from.Apply; a != nil && (a.Commit != "" || a.Phase == model.ApplyObstructed) {
		to.LastAppliedCommit = string(a.Commit)
	}
	overall := r.overall(streams, render, applied)
	if overall.phase == ready {
		// An earlier process may have pushed again after its last status write.
		to.LastCommit = cmp.Or(string(from.LastCommit), string(from.FirstHead), to.LastCommit)
	}
	return overall
}

func (r targetReport) overall(streams, render, applied outcome) outcome {
	s := r.status
	switch {
	case r.target.Spec.Suspend:
		return streams
	case s.Paused:
		return r.pause
	case s.FetchErr != nil || s.PushErr != nil:
		return gitFailure(s.FetchErr, s.PushErr)
	case s.Stalled && s.Apply != nil && s.Apply.Phase == model.ApplyObstructed && s.Apply.Obstacle.Kind != model.ApplierSuspended:
		render.message = applied.message + ". Mend that first, since its variables may explain this: " + render.message
		return render
	case s.Stalled:
		return render
	case streams.phase != ready:
		return streams
	case r.awaitsRender() && applied.failing():
		return applied
	case s.CatchingUp:
		return because(progressing, v1alpha1.ReasonProgressing, "Pushing a snapshot")
	}
	if why, found := unencrypted(s.Refusals); found {
		return why
	}
	message := "Mirroring into " + r.target.Spec.Path
	if waiting := r.target.Status.WaitingChanges; waiting > 0 {
		message += fmt.Sprintf("; changes that wait for a decision: %d (see backflow pending)", waiting)
	}
	if s.Gate == model.GateDiverged {
		message += fmt.Sprintf("; diverging objects left out: %d (see RenderMatchesLive)", len(s.Divergences))
	}
	if len(s.Refusals) > 0 {
		message += fmt.Sprintf("; objects refused: %d (see status.refused)", len(s.Refusals))
	}
	if len(s.ChartFaults) > 0 {
		message += fmt.Sprintf("; charts whose edits wait: %d (see RenderMatchesLive)", len(s.ChartFaults))
	}
	if r.target.Status.Applier != nil && applied.reason == v1alpha1.ReasonApplierNotAllowed {
		message += "; " + applied.message
	} else if applied.failing() {
		message += "; it is not being applied (see Applied)"
	}
	if s.JournalErr != nil {
		message += "; the journal is incomplete, so a restart may miss deletions and pending changes: " + s.JournalErr.Error()
	}
	if s.SweepErr != nil {
		message += "; a document is kept until its object is known to be gone: " + s.SweepErr.Error()
	}
	if kinds := leftOut(r.target.Status.Rendered); len(kinds) > 0 {
		message += fmt.Sprintf("; kinds left out: %d (see StreamsRunning)", len(kinds))
	}
	if len(r.denied) > 0 {
		message += fmt.Sprintf("; types that may not be read: %d (see StreamsRunning)", len(r.denied))
	}
	if r.advice != "" {
		message += ". " + r.advice
	}
	if sweep := r.target.Status.PendingPrune; sweep != nil {
		message += ". " + pruneAdvice(sweep)
	}
	if s.JournalErr != nil || s.SweepErr != nil || r.advice != "" || len(s.ChartFaults) > 0 {
		return because(ready, v1alpha1.ReasonSucceededWithNote, "%s", message)
	}
	return because(ready, v1alpha1.ReasonSucceeded, "%s", message)
}

func (r targetReport) streams() outcome {
	problems := slices.Clone(r.unresolved)
	for _, f := range r.status.Failing {
		problems = append(problems, because(retrying, v1alpha1.ReasonStreamFailed, "%s: %v", f.Collection, f.Err))
	}
	switch {
	case r.target.Spec.Suspend:
		return because(suspended, v1alpha1.ReasonSuspended, "Nothing is watched while spec.suspend is set")
	case r.outage != nil:
		return *r.outage
	case len(problems) > 0:
		worst := slices.MaxFunc(problems, func(a, b outcome) int { return cmp.Compare(a.phase, b.phase) })
		worst.message = summarize(problems, func(o outcome) string { return o.message })
		return worst
	case len(r.status.Listing) > 0:
		return because(progressing, v1alpha1.ReasonProgressing, "Listing %s",
			summarize(r.status.Listing, func(id model.CollectionID) string { return string(id) }))
	case len(r.denied) > 0:
		var missing []string
		for _, denial := range r.denied {
			missing = append(missing, denial.String())
		}
		return because(ready, v1alpha1.ReasonSucceededWithNote,
			`Every collection is being watched. To have "*" stand for more types, let the operator %s`, strings.Join(missing, ", "))
	case len(leftOut(r.target.Status.Rendered)) > 0:
		return because(ready, v1alpha1.ReasonSucceededWithNote,
			"What the folder renders is being watched, except for %s", strings.Join(leftOut(r.target.Status.Rendered), "; "))
	default:
		return because(ready, v1alpha1.ReasonSucceeded, "Every collection is being watched")
	}
}

func (r targetReport) awaitsRender() bool {
	return len(r.target.Spec.Collections) == 0 && r.target.Status.Rendered == nil
}

func (r targetReport) render() outcome {
	divergences := slices.Compact(slices.Clone(r.status.Divergences))
	switch {
	case r.target.Spec.Suspend:
		return because(progressing, v1alpha1.ReasonSuspended, "Nothing is measured while spec.suspend is set")
	case r.status.Gate == model.GatePending:
		return because(progressing, v1alpha1.ReasonProgressing, "Edits are held until every snapshot is in Git")
	case r.status.Gate == model.GateOpen && len(r.status.ChartFaults) > 0:
		return because(retrying, v1alpha1.ReasonChartFailed, "%s", summarize(r.status.ChartFaults, model.Problem.String))
	case r.status.Gate == model.GateOpen:
		return because(ready, v1alpha1.ReasonSucceeded, "The folder accounts for every live value")
	case divergences[0].Lacks == model.LacksFolder:
		return because(stalled, v1alpha1.ReasonPathConflict, "%s", divergences[0])
	case divergences[0].Object == object.ID{}:
		return because(stalled, v1alpha1.ReasonInvalidFolder, "%s", summarize(divergences, model.Problem.String))
	default:
		return because(stalled, v1alpha1.ReasonDiverged, "%s", summarize(divergences, model.Problem.String))
	}
}

func refusals(problems []model.Problem) []v1alpha1.Refusal {
	var list []v1alpha1.Refusal
	for _, p := range problems[:min(len(problems), maxListed)] {
		list = append(list, v1alpha1.Refusal{
			Object: p.Object.String(), File: truncate(p.File, maxEventBytes), Line: int32(p.Line), Reason: truncate(p.Reason, maxEventBytes),
		})
	}
	return list
}

func drops(tallies []worker.Drops) []v1alpha1.Drops {
	var list []v1alpha1.Drops
	for _, d := range tallies {
		list = append(list, v1alpha1.Drops{
			Reason: string(d.Reason), Edits: int64(d.Edits), Deletions: int64(d.Deletions), LastTime: metav1.NewTime(d.Last).Rfc3339Copy(),
		})
	}
	return list
}

func pendingPrune(p model.PendingPrune) *v1alpha1.PendingPrune {
	if len(p.Objects) == 0 {
		return nil
	}
	sweep := &v1alpha1.PendingPrune{Digest: p.Digest, Documents: int32(len(p.Objects))}
	for _, id := range p.Objects[:min(len(p.Objects), maxListed)] {
		sweep.Objects = append(sweep.Objects, id.String())
	}
	return sweep
}

func pruneAdvice(p *v1alpha1.PendingPrune) string {
	return fmt.Sprintf("A sweep of %d documents waits; to approve it, annotate the GitTarget with %s=%s",
		p.Documents, v1alpha1.ConfirmPruneAnnotation, p.Digest)
}
