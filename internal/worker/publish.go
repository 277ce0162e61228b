package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/message"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/snapshot"
)

// publish makes the commits on the tip and pushes them.
func (w *writer) publish(ctx context.Context, j *job) model.Published {
	result := model.Published{Job: j.publish.Job}
	if result.Commits, result.Findings, result.Err = w.plan(ctx, j); result.Err != nil {
		return model.Published{Job: result.Job, Outcome: model.PushFailed, Err: result.Err}
	}
	result.Head = revision(w.at)
	if result.Err = w.mayPush(ctx, j, w.at != w.tip.Commit); result.Err == nil {
		result.Err = w.repo.Push(ctx, w.tip, w.at)
	}
	if result.Outcome = outcomeOf(result.Err); result.Err == nil {
		w.tip = gitrepo.Tip{Commit: w.at, Exists: !w.at.IsZero()}
		w.latest, w.unoffered = w.at, true
	}
	switch w.moveFolders(w.tip.Commit); result.Outcome {
	case model.PushAccepted:
		result.Folders = w.openAppliedFolders(j)
	case model.PushRejected:
		result.Findings, _ = w.check(j) // without answers, they are asked again
	default:
		result.Findings = nil // the answers are about commits that the branch may lack
	}
	return result
}

// mayPush returns why nothing may be pushed just now, or no commit.
func (w *writer) mayPush(ctx context.Context, j *job, commits bool) (err error) {
	if j.branch.Signer == nil && commits {
		if err = w.clearUnsigned(ctx); err == nil {
			err = w.verifiers.clear(ctx, j.followed)
		}
	}
	return cmp.Or(w.mandate.Err(), err)
}

func outcomeOf(err error) model.PushOutcome {
	switch {
	case err == nil:
		return model.PushAccepted
	case errors.Is(err, gitrepo.ErrMoved):
		return model.PushBehind
	case errors.Is(err, gitrepo.ErrUnknownOutcome):
		return model.PushUnknown
	case errors.Is(err, gitrepo.ErrRefused):
		return model.PushRejected
	default:
		return model.PushFailed
	}
}

// plan makes the commits, and then answers the checks.
func (w *writer) plan(ctx context.Context, j *job) (commits []model.CommitResult, findings []model.Finding, err error) {
	defer func() {
		if err != nil {
			for id := range w.folders {
				w.closeFolder(id) // it may hold half a plan
			}
			w.at = w.tip.Commit
		}
	}()
	defer w.containPanic(&err)
	for _, commit := range j.publish.Commits {
		made, err := w.commit(ctx, j, commit)
		if err != nil {
			return nil, nil, err
		}
		commits = append(commits, made)
	}
	findings, err = w.check(j)
	return commits, findings, err
}

func (w *writer) check(j *job) (findings []model.Finding, err error) {
	defer w.containPanic(&err)
	for _, check := range j.publish.Checks {
		if err := w.openFolder(j, check.Target); err != nil {
			return nil, err
		}
		findings = append(findings, w.folders[check.Target].Compare(check))
	}
	return findings, nil
}

func (w *writer) commit(ctx context.Context, j *job, commit model.Commit) (_ model.CommitResult, err error) {
	described := describe(commit)
	for _, id := range described.Targets {
		if err := w.openFolder(j, id); err != nil {
			return model.CommitResult{}, err
		}
	}
	var result model.CommitResult
	if result.Verdicts, err = w.write(ctx, j, commit); err != nil {
		return result, err
	}
	described.Covers = commit.Covers(result.Verdicts)

	var changes []gitrepo.Change
	changedBy := map[model.TargetID][]string{}
	for _, id := range described.Targets {
		plan, err := w.folders[id].TakePlan()
		if err != nil {
			return result, err
		}
		if changes == nil && described.Objects == nil {
			changes, described.Objects = plan.Files, plan.Objects // a copy would add to the peak of a large snapshot
		} else {
			changes, described.Objects = append(changes, plan.Files...), append(described.Objects, plan.Objects...)
		}
		for _, change := range plan.Files {
			changedBy[id] = append(changedBy[id], change.Path)
		}
	}
	for i, write := range commit.Writes {
		if write.Snapshot != nil {
			result.Verdicts[i].Written = written(write.Snapshot.Objects, described.Objects)
		}
	}
	if len(changes) > 0 {
		if w.at, err = w.repo.Commit(w.at, changes, w.commitInfo(j.branch, described)); err != nil {
			return result, err
		}
		result.Revision = revision(w.at)
	}
	if err = w.syncOwn(changedBy); commit.Trial {
		result.Revision = ""
		w.moveFolders(w.tip.Commit)
	}
	return result, err
}

// written returns those of some objects whose documents a commit changes.
func written(objects []*object.Object, changes []folder.ObjectChange) (ids []object.ID) {
	changed := make(map[object.ID]bool, len(changes))
	for _, change := range changes {
		changed[change.ID] = true
	}
	ids = slices.Grow(ids, min(len(objects), len(changes)))
	for _, o := range objects {
		if changed[o.ID] {
			ids = append(ids, o.ID)
		}
	}
	return ids
}

// syncOwn moves the folders to a commit that was just made. Each knows its own
// changes already.
func (w *writer) syncOwn(changedBy map[model.TargetID][]string) error {
	if err := w.moveNeighbours(slices.Concat(slices.Collect(maps.Values(changedBy))...)); err != nil {
		return err
	}
	for id, f := range w.folders {
		var others []string
		for writer, paths := range changedBy {
			if writer != id {
				others = append(others, paths...)
			}
		}
		if _, err := f.Sync(w.files(), others); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) write(ctx context.Context, j *job, commit model.Commit) ([]model.Verdict, error) {
	var (
		verdicts  []model.Verdict
		snapshots []snapshot.Snapshot
		failed    error
	)
	conflicts := map[model.TargetID]*model.Problem{}
	for _, write := range commit.Writes {
		var (
			past *snapshot.Past
			err  error
		)
		if _, known := conflicts[write.Target]; !known {
			conflicts[write.Target] = w.conflict(j, write.Target)
		}
		switch {
		case conflicts[write.Target] != nil:
			verdicts = append(verdicts, model.Verdict{Diverged: []model.Problem{*conflicts[write.Target]}})
			continue
		case j.sideCovers != nil && write.IsOn(j.sideCovers):
			verdicts = append(verdicts, model.Verdict{})
			continue
		case write.Snapshot != nil:
			c, _ := j.targets[write.Target].collection(write.Collection)
			snapshots = append(snapshots, snapshot.Snapshot{
				Scope: c.FolderScope(), Contents: *write.Snapshot, Agreement: write.Agreement, Unproven: write.Unproven, Spared: write.Spared,
				Trial: commit.Trial,
			})
			continue
		case write.Edit != nil && write.Edit.ID.IsSecret():
			past, err = w.past(ctx, j, write.Target, j.appliers[j.targets[write.Target].Folder.Applier].Applied, false)
		case len(write.Restate) > 0:
			past, err = w.pastOf(ctx, j, commit, &failed)
		}
		if err != nil {
			return nil, err
		}
		write.Uncontested = write.Uncontested && !j.sideShared
		var removed model.Digest
		if j.publish.Propose != nil && write.Edit != nil && write.Edit.After == nil {
			removed = w.folders[write.Target].Digest(write.Edit.ID)
		}
		v := snapshot.NewPlanner(w.folders[write.Target], past).Write(write)
		v.Theirs = cmp.Or(v.Theirs, removed)
		verdicts = append(verdicts, v)
	}
	if len(snapshots) == 0 {
		return verdicts, failed
	}
	past, err := w.pastOf(ctx, j, commit, &failed)
	if err != nil {
		return nil, err
	}
	verdicts = snapshot.NewPlanner(w.folders[commit.Writes[0].Target], past).Snapshots(snapshots, commit.Isolate)
	return verdicts, failed
}

func describe(commit model.Commit) message.Commit {
	c := message.Commit{Cause: message.Edit, Author: commit.Author, Given: commit.Message}
	for _, write := range commit.Writes {
		if !slices.Contains(c.Targets, write.Target) {
			c.Targets = append(c.Targets, write.Target)
		}
		switch {
		case write.Snapshot != nil || len(write.Restate) > 0 || commit.Listed:
			c.Cause = message.Snapshot
		case write.Edit == nil:
			c.Cause = message.Sweep
		case write.Edit.Manager != "" && !slices.Contains(c.Managers, write.Edit.Manager):
			c.Managers = append(c.Managers, write.Edit.Manager)
		}
	}
	return c
}

func (w *writer) commitInfo(b Branch, c message.Commit) gitrepo.CommitInfo {
	text, err := message.Write(c, b.Template)
	if err != nil {
		w.log.Error(err, "The message template failed on a commit, which gets the built-in message")
	}
	now, author := time.Now(), cmp.Or(c.Author, b.Committer)
	return gitrepo.CommitInfo{
		Author:    gitrepo.Signature{Name: author.Name, Email: author.Email, When: now},
		Committer: gitrepo.Signature{Name: b.Committer.Name, Email: b.Committer.Email, When: now},
		Message:   text,
		Signer:    b.Signer,
	}
}
