package sim

import (
	"errors"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

var errDeclined = errors.New("pre-receive hook declined")

type commit struct {
	parent int
	tree   tree
	covers []model.Coverage
	// version is the cluster's when a foreign one was made.
	version int
	// inner commits were never the tip.
	inner           bool
	pushed, foreign bool
}

// remote is a Git host. A commit's index is its revision, and zero is none.
type remote struct {
	commits []*commit
	tip     int
	// late pushes were given up by the client, and may yet complete.
	late []*push
	// hook rejects a commit that has the forbidden value, and protected rejects every commit.
	hook, protected bool
}

func (r *remote) tree() *tree { return &r.commits[r.tip].tree }

func (r *remote) add(c *commit) int {
	r.commits = append(r.commits, c)
	return len(r.commits) - 1
}

func (r *remote) childOf(parent int) *commit {
	return &commit{parent: parent, tree: r.commits[parent].tree}
}

func (r *remote) contains(ancestor int) bool {
	c := r.tip
	for c > ancestor {
		c = r.commits[c].parent
	}
	return c == ancestor
}

// since returns the commits from an ancestor to a tip, or nil if it is none.
func (r *remote) since(ancestor, tip int) []int {
	commits := []int{tip}
	for ; tip > ancestor; tip = r.commits[tip].parent {
		commits = append(commits, r.commits[tip].parent)
	}
	if slices.Reverse(commits); tip != ancestor {
		return nil
	}
	return commits
}

func (r *remote) move(tip int) {
	if tip != r.tip {
		r.tip, r.late = tip, nil
	}
	for c := tip; !r.commits[c].pushed; c = r.commits[c].parent {
		r.commits[c].pushed = true
	}
}

// push is one attempt to publish.
type push struct {
	request    model.Publish
	base, head int
	results    []model.CommitResult
	// writers has, for each commit asked for, the writes that changed each part.
	writers  []*writers
	findings []model.Finding
	// fault is the promise that it breaks if the host accepts it.
	fault violation
	// version is the cluster's when it was planned.
	version int
	proposing
}

// job is the fetch or push under way.
type job struct {
	fetch  *model.Fetch
	push   *push
	result model.Input
}

// plan makes the commits of a push on the last known tip.
func (w *world) plan(request model.Publish) *push {
	if request.Propose != nil {
		w.addOnly[request.Propose.Branch] = w.addOnly[request.Propose.Branch] || request.Propose.AddOnly
		return w.planSide(request)
	}
	p := w.planOn(w.known, request, func(*model.Write) bool { return false })
	if w.forge != nil && p.head != p.base {
		violate("a commit is made for a branch that takes only pull requests")
	}
	return p
}

func (w *world) planOn(base int, request model.Publish, skips func(*model.Write) bool) *push {
	r := &w.remote
	p := &push{request: request, base: base, head: base, version: w.cluster.version()}
	for _, planned := range request.Commits {
		c := r.childOf(p.head)
		f := &folder{w: w, tree: &c.tree, commit: planned, parent: p.head}
		result := model.CommitResult{Verdicts: f.writeAll(skips)}
		if planned.Trial {
			f.itemize(result.Verdicts)
		} else if !c.tree.sameFiles(&r.commits[p.head].tree) {
			c.covers, c.inner = planned.Covers(result.Verdicts), true
			p.head = r.add(c)
			result.Revision = revision(p.head)
		}
		p.results, p.writers = append(p.results, result), append(p.writers, &f.writers)
	}
	if p.head != p.base {
		r.commits[p.head].inner = false
	}
	for _, check := range request.Checks {
		p.findings = append(p.findings, w.compare(check, p.head))
	}
	return p
}

// advanceJob carries out the fetch or push under way, or delivers its result.
func (w *world) advanceJob() bool {
	switch j := w.job; {
	case j.result != nil:
		w.job = job{}
		if in, ok := j.result.(model.Published); ok && in.Outcome == model.PushAccepted {
			w.known = number(in.Head)
		}
		w.step(j.result)
	case j.fetch != nil:
		w.job.result = w.fetch(j.fetch)
	case j.push != nil && j.push.is != nil:
		w.job.result = w.propose(j.push)
	case j.push != nil:
		w.job.result = w.push(j.push)
	default:
		return false
	}
	return true
}

func (w *world) gitFails() bool {
	fails := w.outage || w.chance(w.gitFaults)
	w.gitFailed = w.gitFailed || fails
	return fails
}

func (w *world) fetch(request *model.Fetch) model.Fetched {
	r := &w.remote
	if w.gitFails() {
		return model.Fetched{Job: request.Job, Err: errInjected}
	}
	in := model.Fetched{Job: request.Job, Head: revision(r.tip), Folders: w.folders(r.tip), Standings: w.standings(request)}
	in.Reviews, in.ReviewErr = w.reviews(request.Proposals)
	for _, doubtful := range request.Doubtful {
		if r.contains(number(doubtful)) {
			in.Landed, w.known = doubtful, max(w.known, number(doubtful))
		}
	}
	if w.fetched && w.known != r.tip {
		in.Touched, in.Rewritten = r.touchedSince(w.known), !r.contains(w.known)
	}
	for t := range tenant(numTargets) {
		if _, touched := in.Touched[t.id()]; touched && r.tree().broken[t] {
			in.Broken = append(in.Broken, t.id())
		}
	}
	in.Documents = map[model.Source]int{}
	for id := range in.Touched {
		for i, s := range tenantOf(id).slots() {
			in.Documents[model.Source{Target: id, Collection: s.collection(w.specs[tenantOf(id)].renamed[i])}] = r.tree().count(s)
		}
	}
	in.Astray = slices.DeleteFunc(slices.Clone(request.Moves), func(m model.Move) bool {
		return r.contains(number(m.To)) && (m.From == "" || r.contains(number(m.From)) && number(m.From) <= number(m.To))
	})
	if len(request.Recover) > 0 {
		in.History = map[model.TargetID][]model.Logged{}
	}
	for id, since := range request.Recover {
		in.History[id] = w.history(tenantOf(id), number(since))
	}
	w.known, w.fetched = r.tip, true
	return in
}

// touchedSince returns the targets whose folders have changed since a former tip,
// each with the documents that any commit in between removed.
func (r *remote) touchedSince(known int) map[model.TargetID][]object.ID {
	commits := r.since(known, r.tip)
	if commits == nil {
		commits = []int{known, r.tip}
	}
	touched := map[model.TargetID][]object.ID{}
	for i, c := range commits[1:] {
		was, is := &r.commits[commits[i]].tree, &r.commits[c].tree
		for t := range tenant(numTargets) {
			if !is.sameFolder(was, t) {
				touched[t.id()] = append(touched[t.id()], is.removedFrom(was, t)...)
			}
		}
	}
	return touched
}

// history returns the commits after one that changed a target's folder, newest first.
func (w *world) history(t tenant, since int) (log []model.Logged) {
	r := &w.remote
	if !r.contains(since) {
		log, since = append(log, model.Logged{Removed: []object.ID{{}}}), 0
	}
	for c := r.tip; c != since; c = r.commits[c].parent {
		made, was := r.commits[c], &r.commits[r.commits[c].parent].tree
		if made.tree.sameFolder(was, t) {
			continue
		}
		logged := model.Logged{Own: !made.foreign || len(made.covers) > 0, Covers: slices.DeleteFunc(slices.Clone(made.covers), func(c model.Coverage) bool { return c.Target != t.id() })}
		if len(logged.Covers) == 0 && len(w.appliers) > 0 {
			logged.Removed = made.tree.removedFrom(was, t)
		}
		log = append(log, logged)
	}
	return log
}

func (w *world) push(p *push) model.Published {
	in := model.Published{Job: p.request.Job, Head: revision(p.head), Commits: p.results}
	switch fails := w.gitFails(); {
	case fails && w.chance(35):
		in.Outcome, in.Err, in.Commits = model.PushFailed, errInjected, nil
	case fails:
		in.Outcome, in.Err = model.PushUnknown, errInjected
		if w.chance(40) {
			w.accept(p)
		} else if p.head != p.base && p.base == w.remote.tip {
			w.remote.late = append(w.remote.late, p)
		}
	case p.base != w.remote.tip:
		in.Outcome, in.Commits = model.PushBehind, nil
	case !w.accept(p):
		in.Outcome, in.Err, w.gitFailed = model.PushRejected, errDeclined, true
		w.referee.rejected(p)
		for _, check := range p.request.Checks {
			in.Findings = append(in.Findings, w.compare(check, p.base))
		}
	default:
		in.Findings, in.Folders = p.findings, w.folders(p.head)
	}
	return in
}

// objectsTo reports whether the host's hook finds the forbidden value in any commit of a push.
func (r *remote) objectsTo(p *push) bool {
	for c := p.head; r.hook && !r.commits[c].pushed; c = r.commits[c].parent {
		if slices.ContainsFunc(r.commits[c].tree.documents[:], func(d document) bool { return d.fields[1] == forbidden }) {
			return true
		}
	}
	return false
}

// accept moves the branch, if that needs no force and the host does not object.
func (w *world) accept(p *push) bool {
	r := &w.remote
	if p.base != r.tip || r.protected && p.head != p.base || r.objectsTo(p) {
		return false
	}
	r.move(p.head)
	if w.trace != nil {
		w.note("remote: at %d: %v", p.head, r.tree())
	}
	w.referee.accepted(p)
	return true
}

func (w *world) completeLatePush() {
	if late := w.remote.late; len(late) > 0 {
		w.note("remote: a push completes late")
		w.accept(oneOf(w, late...))
	}
}

func (w *world) toggleOutage() { w.outage = !w.outage }

// toggleProtection has the host reject every commit for a while.
func (w *world) toggleProtection() {
	w.remote.protected = !w.remote.protected
	w.note("remote: rejects everything: %t", w.remote.protected)
}

// removeHook lets the forbidden value in from now on.
func (w *world) removeHook() {
	if w.remote.hook && w.chance(30) {
		w.remote.hook = false
		w.note("remote: the hook is removed")
	}
}

// differences returns the objects whose documents differ between two commits.
func (r *remote) differences(one, other int) []thing {
	return slices.DeleteFunc(slices.Clone(allThings[:]), func(o thing) bool {
		return r.commits[one].tree.documents[o].body == r.commits[other].tree.documents[o].body
	})
}
