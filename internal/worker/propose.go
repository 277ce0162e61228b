package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/forge"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/message"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// side is a side branch as it was last fetched or pushed. The zero one is missing.
type side struct {
	head gitrepo.Hash
	// commits are those that the branch lacks, newest first.
	commits []gitrepo.LogEntry
}

// fork returns the commit of the branch that it began from.
func (s side) fork() gitrepo.Hash {
	if len(s.commits) == 0 {
		return s.head
	}
	return s.commits[len(s.commits)-1].Parent
}

// propose makes the commits on a side branch, pushes them, and has the pull request match.
func (w *writer) propose(ctx context.Context, j *job) model.Published {
	result := model.Published{Job: j.publish.Job, Head: revision(w.tip.Commit), Proposed: model.Proposed{Target: j.publish.Propose.Target}}
	result.Err = w.tryToPropose(ctx, j, &result)
	w.moveFolders(w.tip.Commit)
	// Whether a lost push has arrived does not matter, since the next one goes by what the side branch has.
	if result.Outcome = outcomeOf(result.Err); result.Outcome == model.PushUnknown {
		result.Outcome = model.PushFailed
	}
	return result
}

func (w *writer) tryToPropose(ctx context.Context, j *job, result *model.Published) error {
	p, answer := j.publish.Propose, &result.Proposed
	pr, err := w.reviews.look(ctx, j.branch.PullRequests, p.Proposal)
	if err != nil {
		return err
	}
	if pr.State == forge.Merged || pr.State == forge.Closed {
		return errEnded
	}
	if err := w.repo.Push(ctx, w.tip, w.tip.Commit); err != nil {
		return err
	}
	was, err := w.fetchSide(ctx, p.Branch)
	if err != nil {
		return err
	}
	answer.Found = revision(was.head)
	answer.Shared = p.IsMoved(answer.Found) || slices.ContainsFunc(was.commits, func(c gitrepo.LogEntry) bool { return !isMarked(c, j.branch.Committer) })
	is, base, err := w.planSide(ctx, j, was, result)
	if err != nil {
		return err
	}
	changed, err := w.repo.Changed(is.fork(), is.head, ".")
	if err != nil {
		return err
	}
	beyondTip, err := w.repo.Changed(w.tip.Commit, is.head, ".") // somebody may have merged the branch into it
	if err != nil {
		return err
	}
	switch empty := len(changed) == 0 || len(beyondTip) == 0 || p.Empty && !answer.Shared; {
	case pr.State == forge.Open && (answer.Deferred || empty && !result.TookAll()):
		answer.Deferred, answer.State, answer.Number, answer.URL = true, model.ReviewOpen, pr.Number, pr.URL
		return nil
	case answer.Deferred:
		return nil // the proposal ends, and its other edits begin a new one
	case empty:
		return w.withdraw(ctx, j, pr, was)
	}
	if is.head != was.head {
		j.storeJournals(ctx)
		if err := w.mayPush(ctx, j, true); err != nil {
			return err
		}
		answer.Head, answer.Forced = revision(is.head), !was.head.IsZero() && base != was.head
		if err := w.repo.PushSide(ctx, p.Branch, was.head, base, is.head); errors.Is(err, gitrepo.ErrRefused) {
			return fmt.Errorf("%w, as %w", err, ErrSideBranch)
		} else if err != nil {
			return err
		}
	}
	w.sides[p.Branch], answer.Head = is, revision(is.head)
	if is.head != was.head || p.Number == 0 || p.Stale {
		described := describeSide(j, is)
		described.Deletes = result.Deletions(j.publish)
		text := forge.Text{Title: described.Title(), Body: described.Body()}
		if pr.Number != 0 && !describeSide(j, was).Matches(pr.Title) {
			text.Title = pr.Title // somebody has changed it, perhaps to mark a draft
		}
		if pr, answer.Lacking, err = w.reviews.offer(ctx, j, pr, text, is.head, answer.Shared); err != nil {
			return err
		}
	}
	if pr.State != forge.Open {
		return errEnded
	}
	answer.State, answer.Number, answer.URL = model.ReviewOpen, pr.Number, pr.URL
	return nil
}

// ErrSideBranch is added to the error of a push that the host has refused, if that was to a side branch.
var ErrSideBranch = errors.New("set by spec.pullRequest.branchPrefix")

// errEnded makes the machine fetch, which tells it whether the pull request was merged or closed.
var errEnded = fmt.Errorf("the pull request has ended: %w", gitrepo.ErrMoved)

func (w *writer) fetchSide(ctx context.Context, name string) (side, error) {
	head, err := w.repo.FetchSide(ctx, name)
	if known := w.sides[name]; err != nil || known.head == head {
		return known, err
	}
	commits, err := w.repo.Log(ctx, head, w.tip.Commit, maxHistory)
	return side{head, commits}, err
}

// planSide returns the side branch with the commits, and the commit that they were built on.
// It is planned again from the tip if that is allowed and would make a difference.
func (w *writer) planSide(ctx context.Context, j *job, was side, result *model.Published) (is side, base gitrepo.Hash, err error) {
	p, tip := j.publish.Propose, w.tip.Commit
	if err := w.openFolder(j, p.Target); err != nil {
		return is, base, err
	}
	// A folder that does not build would refuse every edit, and so empty the pull request.
	mayReplan := !p.AddOnly && !result.Proposed.Shared && w.folders[p.Target].Broken() == nil
	if is = was; was.head.IsZero() || mayReplan && (p.Stale || was.fork() != tip) {
		is = side{head: tip}
	}
	base, result.Proposed.Replanned = is.head, is.head == tip
	w.moveFolders(base)
	if base == was.head {
		j = new(*j) // the caller may plan again, from the tip
		j.sideCovers, j.sideShared = []model.Coverage{}, result.Proposed.Shared
		for _, c := range was.commits {
			j.sideCovers = append(j.sideCovers, message.Covers(c.Message)...)
		}
	}
	var writes []model.Write
	for _, commit := range j.publish.Commits {
		writes = append(writes, slices.DeleteFunc(slices.Clone(commit.Writes), func(write model.Write) bool { return write.Proposed && base == was.head })...)
	}
	if result.Commits, _, err = w.plan(ctx, j); err != nil {
		return is, base, err
	}
	made, err := w.repo.Log(ctx, w.at, base, len(j.publish.Commits))
	if err != nil {
		return is, base, err
	}
	is = side{w.at, append(made, is.commits...)}
	if err := w.predictMerge(j, writes, is.fork(), result); err != nil {
		return is, base, err
	}
	switch changed, err := w.repo.Changed(was.head, is.head, "."); {
	case base == tip && !slices.ContainsFunc(writes, func(write model.Write) bool { return !result.Proposed.IsNeedless(write) }):
		return side{head: tip}, base, nil
	case err == nil && len(changed) == 0 && was.fork() == is.fork() && len(was.commits) <= len(is.commits):
		return was, base, nil // a push would only restart the checks, and dismiss approvals
	}
	return is, base, nil
}

// predictMerge finds out what a merge would make of the objects of some writes. It moves the folders back to the tip.
func (w *writer) predictMerge(j *job, writes []model.Write, fork gitrepo.Hash, result *model.Published) error {
	id, objects := j.publish.Propose.Target, map[object.ID]*object.Object{}
	for _, write := range writes {
		maps.Copy(objects, write.Objects())
	}
	var digests [3]map[object.ID]model.Digest
	for i, commit := range []gitrepo.Hash{w.at, fork, w.tip.Commit} {
		w.moveFolders(commit)
		if err := w.openFolder(j, id); err != nil {
			return err
		}
		digests[i] = map[object.ID]model.Digest{}
		for o := range objects {
			digests[i][o] = w.folders[id].Digest(o)
		}
	}
	planned, forked, present := digests[0], digests[1], digests[2]
	result.Proposed.Needless = map[object.ID]bool{}
	for o, last := range objects {
		// A Secret is encrypted anew by each write, so only its values can tell.
		result.Proposed.Needless[o] = planned[o] == present[o] ||
			o.IsSecret() && last != nil && w.folders[id].Compare(model.Write{Restate: []*object.Object{last}}).InGit
	}
	result.Proposed.Deferred = result.Strand(j.publish.Commits, func(o object.ID) bool { return planned[o] == forked[o] && planned[o] != present[o] })
	return nil
}

// withdraw closes a pull request that has nothing left, if there is one.
func (w *writer) withdraw(ctx context.Context, j *job, pr forge.PullRequest, was side) error {
	if err := w.mandate.Err(); err != nil {
		return err
	}
	if pr.State == forge.Open {
		if err := w.reviews.forge.Close(ctx, pr.Number); err != nil {
			return apiError(err)
		}
		// A merge may have come first, with the very edits that were taken back.
		if ended, err := w.reviews.forge.Get(ctx, pr.Number); err != nil {
			return apiError(err)
		} else if ended.State != forge.Closed {
			return errEnded
		}
	}
	w.deleteSide(ctx, j.publish.Propose.Branch, was.head)
	return nil
}

// deleteSide leaves a side branch that is no longer at a head, or that the host will not let go.
func (w *writer) deleteSide(ctx context.Context, name string, head gitrepo.Hash) {
	if delete(w.sides, name); head.IsZero() || w.mandate.Err() != nil {
		return
	}
	if err := w.repo.PushSide(ctx, name, head, gitrepo.Hash{}, gitrepo.Hash{}); err != nil && !errors.Is(err, gitrepo.ErrMoved) {
		w.log.Info("Cannot delete a side branch that is no longer needed", "sideBranch", name, "cause", err.Error())
	}
}

// describeSide words a side branch's pull request.
func describeSide(j *job, s side) message.PullRequest {
	p := j.publish.Propose
	t := j.targets[p.Target]
	pr := message.PullRequest{
		Target: p.Target, Cluster: cmp.Or(t.Cluster.Name, t.Cluster.ID), Branch: j.branch.Remote.Branch, Applier: t.Folder.Applier,
	}
	if p.KeptLive {
		pr.KeptFor = j.branch.Settings.Proposing.KeepLiveFor
	}
	for _, c := range slices.Backward(s.commits) {
		if isMarked(c, j.branch.Committer) {
			pr.Commits = append(pr.Commits, message.Authored{Author: c.Author, Message: c.Message})
		}
	}
	return pr
}
