package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/message"
	"backflow.dev/backflow/internal/model"
)

// publish makes the commits on the tip and pushes them.
func (w *writer) publish(ctx context.Context, j job) model.Published {
	result := model.Published{Job: j.publish.Job}
	for _, commit := range j.publish.Commits {
		made, err := w.commit(ctx, j, commit)
		if err != nil {
			for id := range w.folders {
				w.closeFolder(id) // it may hold half a plan
			}
			w.at = w.tip.Commit
			result.Outcome, result.Err = model.PushFailed, err
			return result
		}
		result.Commits = append(result.Commits, made)
	}
	result.Head = revision(w.at)

	if result.Err = w.mandate.Err(); result.Err == nil {
		result.Err = w.repo.Push(ctx, w.tip, w.at)
	}
	switch {
	case result.Err == nil:
		w.tip = gitrepo.Tip{Commit: w.at, Exists: !w.at.IsZero()}
	case errors.Is(result.Err, gitrepo.ErrMoved):
		result.Outcome = model.PushBehind
	case errors.Is(result.Err, gitrepo.ErrUnknownOutcome):
		result.Outcome = model.PushUnknown
	default:
		result.Outcome = model.PushFailed
	}
	if w.moveFolders(w.tip.Commit); result.Err == nil {
		result.Folders = w.openAppliedFolders(j)
	}
	return result
}

func (w *writer) commit(ctx context.Context, j job, commit model.Commit) (_ model.CommitResult, err error) {
	defer w.containPanic(&err)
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
	described.Covers = commit.Held(result.Verdicts)

	var changes []gitrepo.Change
	changedBy := map[model.TargetID][]string{}
	for _, id := range described.Targets {
		plan, err := w.folders[id].TakePlan()
		if err != nil {
			return result, err
		}
		changes, described.Objects = append(changes, plan.Files...), append(described.Objects, plan.Objects...)
		for _, change := range plan.Files {
			changedBy[id] = append(changedBy[id], change.Path)
		}
	}
	if len(changes) > 0 {
		if w.at, err = w.repo.Commit(w.at, changes, w.commitInfo(j.branch, described)); err != nil {
			return result, err
		}
		result.Revision = revision(w.at)
	}
	return result, w.syncOwn(changedBy)
}

// syncOwn moves the folders to a commit that was just made. Each knows its own
// changes already.
func (w *writer) syncOwn(changedBy map[model.TargetID][]string) error {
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

func (w *writer) write(ctx context.Context, j job, commit model.Commit) ([]model.Verdict, error) {
	var (
		verdicts  []model.Verdict
		snapshots []folder.Snapshot
	)
	for _, write := range commit.Writes {
		switch f := w.folders[write.Target]; {
		case write.Edit != nil && write.Edit.ID.IsSecret():
			past, err := w.past(ctx, j, write.Target, j.appliers[j.targets[write.Target].Folder.Applier].Applied)
			if err != nil {
				return nil, err
			}
			verdicts = append(verdicts, f.EditSecret(*write.Edit, past, write.Outdated))
		case write.Edit != nil:
			verdicts = append(verdicts, f.Edit(*write.Edit))
		case write.Snapshot != nil:
			c, _ := j.targets[write.Target].collection(write.Collection)
			snapshots = append(snapshots, folder.Snapshot{Scope: c.FolderScope(), Contents: *write.Snapshot})
		default:
			verdicts = append(verdicts, f.Remove(write.Sweep))
		}
	}
	if len(snapshots) == 0 {
		return verdicts, nil
	}
	id := commit.Writes[0].Target
	past, err := w.past(ctx, j, id, commit.Applied)
	if err != nil {
		return nil, err
	}
	return w.folders[id].Snapshots(snapshots, commit.Isolate, past), nil
}

func describe(commit model.Commit) message.Commit {
	c := message.Commit{Cause: message.Edit, Author: commit.Author, Given: commit.Message}
	for _, write := range commit.Writes {
		if !slices.Contains(c.Targets, write.Target) {
			c.Targets = append(c.Targets, write.Target)
		}
		switch {
		case write.Snapshot != nil:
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
