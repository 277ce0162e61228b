package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/go-logr/logr"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/reach"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/source/remote"
)

// job is a fetch or a push, with the configuration that it was asked under.
type job struct {
	fetch   *model.Fetch
	publish *model.Publish
	branch  Branch
	// followed is the branch as appliers know it.
	followed applier.Branch
	targets  map[model.TargetID]*Target
	// byApplier has the targets of each applier.
	byApplier map[object.Applier][]model.TargetID
	// complete is set if targets has all that are expected.
	complete bool
	// appliers are as they were last read.
	appliers map[object.Applier]applier.State
	links    kustomize.Links
	// contexts are the last in which an applier was known to build each folder.
	contexts map[model.TargetID]*render.Context
	// rivals are the objects of which the worker asks whether they have documents.
	rivals map[model.TargetID][]object.ID
	// stamps are those on the rivals, in order.
	stamps map[model.TargetID][]object.Applier
	// readPresent is nil unless an applier of the commits substitutes Secrets. Present is its result.
	readPresent func(context.Context) (map[model.TargetID]*render.Context, error)
	present     map[model.TargetID]*render.Context
	// sideCovers is nil unless the commits are added to a side branch, and then has what that covers already.
	// If it is shared, a reviewer's commit may contest any edit.
	sideCovers []model.Coverage
	sideShared bool
	// storeJournals returns once those that the machine has saved are stored, or cannot be just now.
	storeJournals func(context.Context) bool
}

func (w *worker) job(fetch *model.Fetch, publish *model.Publish) *job {
	n := len(w.targets)
	j := &job{
		fetch: fetch, publish: publish, branch: w.branch, followed: w.followed(false), links: w.links,
		targets: make(map[model.TargetID]*Target, n), appliers: make(map[object.Applier]applier.State, len(w.followers)),
		contexts: make(map[model.TargetID]*render.Context, n), rivals: map[model.TargetID][]object.ID{}, storeJournals: w.journals.flush,
		stamps: map[model.TargetID][]object.Applier{}, byApplier: make(map[object.Applier][]model.TargetID, n),
	}
	for id, f := range w.followers {
		j.appliers[id] = f.state
	}
	for id, t := range w.targets {
		j.targets[id], j.contexts[id] = t.Target, t.context
		j.byApplier[t.Folder.Applier] = append(j.byApplier[t.Folder.Applier], id)
		if ids := t.rivals.ids(); len(ids) > 0 {
			j.rivals[id] = ids
			j.stamps[id] = slices.SortedFunc(maps.Keys(t.rivals.stamps()), func(a, b object.Applier) int { return cmp.Compare(a.String(), b.String()) })
		}
	}
	j.complete = !slices.ContainsFunc(w.expected, func(id model.TargetID) bool { return w.targets[id] == nil })
	if publish != nil {
		j.readPresent = w.presentReader(publish.Commits)
	}
	return j
}

// writer is the one owner of a branch's repository and folders.
type writer struct {
	// jobs never has more than one: the machine waits for each answer.
	jobs    chan *job
	stop    context.CancelFunc
	mandate context.Context
	log     logr.Logger
	// clearUnsigned returns an error if the branch must not get an unsigned commit.
	clearUnsigned func(context.Context) error
	verifiers     verifierSearch
	renderer      child.Renderer
	fetcher       *remote.Fetcher
	outside       outside
	// home chooses the target of a new object. At a start it waits until all targets are set, so that none is
	// overlooked.
	home func(*Target, *object.Object) folder.Home

	repo *gitrepo.Repo
	pace *pace
	// verified is the remote whose credentials were last found able to push.
	verified gitrepo.Remote
	tip      gitrepo.Tip
	// folders are indexed at the commit at, which is the tip between jobs.
	folders map[model.TargetID]*folder.Folder
	at      gitrepo.Hash
	// neighbours and reach are at that commit too, while any folder is open.
	neighbours *kustomize.Neighbours
	reach      *reach.Index
	declared   reach.Reader
	sharer
	// links are the last that the worker was given.
	links kustomize.Links
	// doubts are those of the closed folders.
	doubts map[model.TargetID]folder.Doubts
	// pathConflict has the targets that were last found to share a file with an older one.
	pathConflict map[model.TargetID]bool
	// surveys are those of the last fetch.
	surveys map[object.Applier]survey

	reviews reviews
	sides   map[string]side
}

func (w *worker) replaceWriter(predecessor <-chan struct{}) {
	if w.writer != nil {
		w.writer.stop()
	}
	ctx, cancel := context.WithCancel(w.ctx)
	wr := &writer{
		jobs: make(chan *job, 1), stop: cancel, mandate: w.options.Mandate, log: w.log,
		clearUnsigned: w.clearUnsigned, verifiers: verifierSearch{find: w.options.Verifier},
		repo: gitrepo.New(w.branch.Remote), pace: w.pace, declared: w.options.Declared,
		folders: map[model.TargetID]*folder.Folder{}, doubts: map[model.TargetID]folder.Doubts{},
		sides: map[string]side{}, renderer: w.options.Renders.Renderer(ctx), fetcher: w.options.Remotes.Fetcher(ctx, w.branch.Remote),
		outside: outside{installer: w.options.Installer, cluster: w.options.Releases, touched: map[model.TargetID][]object.ID{}},
	}
	wr.pathConflict, wr.home = map[model.TargetID]bool{}, func(t *Target, o *object.Object) folder.Home {
		select {
		case <-w.options.Started:
		case <-ctx.Done():
		}
		return w.peers.home(t, o, true)
	}
	wr.sharer = sharer{name: w.branch.Name, readings: w.readings, reading: w.reading, stopped: ctx.Done(), refused: map[model.TargetID]refusal{}}
	w.writer = wr
	go func() {
		defer wr.repo.Close()
		if predecessor != nil {
			<-predecessor
		}
		for changed := wr.readings.nextChange(); ; {
			select {
			case j := <-wr.jobs:
				if result := wr.do(ctx, j); ctx.Err() == nil {
					if j.fetch != nil {
						w.noteBranch(wr)
					}
					w.noteHoldings(wr.holdings(j))
					w.deliver(ctx, result)
					wr.offer()
				}
			case <-changed:
				changed = wr.readings.nextChange()
				wr.offer()
				w.retryRefused(wr)
			case <-ctx.Done():
				return
			}
		}
	}()
}

// noteBranch runs on a writer's goroutine. It brings the loop what a fetch has shown of how appliers see the branch.
func (w *worker) noteBranch(wr *writer) {
	elsewhere, links := wr.repo.HeadIsElsewhere(), wr.newLinks()
	_ = w.do(func() { // a worker that has stopped follows nothing
		if w.writer != wr {
			return
		}
		if elsewhere != w.headIsElsewhere {
			w.noteHead(elsewhere)
		}
		if links != nil {
			w.links = links
			w.reviewRoots()
		}
	})
}

func (w *writer) do(ctx context.Context, j *job) model.Input {
	if j.readPresent != nil {
		var err error
		if j.present, err = j.readPresent(ctx); err != nil {
			return model.Published{Job: j.publish.Job, Outcome: model.PushFailed, Err: err}
		}
	}
	w.repo.SetRemote(j.branch.Remote)
	w.fetcher.SetHome(j.branch.Remote)
	if w.configureFolders(j); w.tip.Exists {
		w.openAppliedFolders(j)
	}
	defer func() { w.repo.Keep(w.anchors()...) }()
	switch {
	case j.publish != nil && w.isOutdated(j):
		return model.Published{Job: j.publish.Job, Outcome: model.PushBehind, Err: errOutdated}
	case j.publish != nil && j.publish.Propose != nil:
		return w.paced(j, w.propose(ctx, j))
	case j.publish != nil:
		return w.paced(j, w.publish(ctx, j))
	}
	reviews, reviewErr := w.review(ctx, j)
	fetched, err := w.fetch(ctx, j)
	fetched.Job, fetched.Err, fetched.Reviews, fetched.ReviewErr = j.fetch.Job, err, reviews, reviewErr
	fetched.Pause = w.repo.Pause()
	return fetched
}

// fetch changes the writer's tip only if it succeeds as a whole.
func (w *writer) fetch(ctx context.Context, j *job) (model.Fetched, error) {
	var result model.Fetched
	fetch := w.repo.Fetch
	if j.fetch.Raced {
		fetch = w.repo.FetchRival
	}
	tip, err := fetch(ctx)
	w.noteFetch(j, tip.Commit, err)
	if err == nil && !tip.Exists && j.branch.PullRequests != nil {
		err = errNoBase(j.branch.Remote.Branch)
	}
	if err == nil && w.verified != j.branch.Remote {
		err = w.repo.CheckPush(ctx)
	}
	if err != nil {
		return result, err
	}
	w.verified = j.branch.Remote
	if tip.Exists {
		result.Head = revision(tip.Commit)
	}
	gaps := map[model.TargetID]gap{}
	for id, since := range j.fetch.Recover {
		if !tip.Exists || hashOf(since) == tip.Commit {
			continue
		}
		if gaps[id], err = w.readGap(ctx, j, id, tip.Commit); err != nil {
			return result, err
		}
	}
	if result.Astray, err = w.astray(ctx, tip.Commit, j.fetch.Moves); err != nil {
		return result, err
	}

	ours := w.tip
	if tip != w.tip {
		landed, err := w.firstContained(ctx, tip.Commit, j.fetch.Doubtful)
		if err != nil {
			return result, err
		}
		if !landed.IsZero() {
			result.Landed, ours = revision(landed), gitrepo.Tip{Commit: landed, Exists: true}
		}
		if ours.Exists {
			contained, err := w.repo.Contains(ctx, tip.Commit, ours.Commit)
			if err != nil {
				return result, err
			}
			result.Rewritten = !contained
		}
	}
	surveys, err := w.survey(ctx, j, tip, result.Rewritten)
	if err != nil {
		return result, err
	}
	var tips []gitrepo.LogEntry
	complete := false
	if len(j.appliers) > 0 && ours.Exists && !result.Rewritten {
		if tips, complete, err = w.between(ctx, ours.Commit, tip.Commit); err != nil {
			return result, err
		}
	}
	w.moveFolders(ours.Commit)
	result.Touched, w.tip, w.surveys = w.follow(j, tips, complete, tip.Commit), tip, surveys
	w.poll(j)
	w.outside.addTo(result.Touched)
	for id := range j.targets {
		// Nothing tells what the commits have done to a folder that is not open.
		if _, told := result.Touched[id]; !told && w.folders[id] == nil && ours.Exists && ours != tip {
			result.Touched[id] = []object.ID{{}}
		}
	}
	w.reviewPathConflicts(j, result.Touched)
	result.Folders = w.openAppliedFolders(j)
	result.Retry = w.releaseRetry()
	result.Standings, result.History = w.standings(j), map[model.TargetID][]model.Logged{}
	for id, g := range gaps {
		result.History[id] = w.history(j, id, g)
	}
	result.Documents = map[model.Source]int{}
	for id := range result.Touched {
		if f := w.folders[id]; f != nil && (f.Broken() != nil || w.pathConflict[id]) {
			result.Broken = append(result.Broken, id)
		} else if f != nil {
			for _, c := range j.targets[id].Collections {
				result.Documents[model.Source{Target: id, Collection: c.Scope.ID()}] = f.Count(c.FolderScope())
			}
		}
	}
	return result, nil
}

func (w *writer) firstContained(ctx context.Context, tip gitrepo.Hash, doubtful []model.Revision) (gitrepo.Hash, error) {
	for _, candidate := range slices.Backward(doubtful) {
		commit, err := gitrepo.ParseHash(string(candidate))
		if err != nil {
			return gitrepo.Hash{}, err
		}
		if contained, err := w.repo.Contains(ctx, tip, commit); contained || err != nil {
			return commit, err
		}
	}
	return gitrepo.Hash{}, nil
}

func revision(commit gitrepo.Hash) model.Revision {
	if commit.IsZero() {
		return ""
	}
	return model.Revision(commit.String())
}
