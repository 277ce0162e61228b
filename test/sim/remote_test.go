package sim

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

type commit struct {
	parent int
	tree   tree
	covers []model.Coverage
	// edits has a bit for each resourceVersion that changed a file, here or earlier.
	edits [maxVersion/64 + 1]uint64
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
}

func (r *remote) tree() *tree { return &r.commits[r.tip].tree }

func (r *remote) add(c *commit) int {
	r.commits = append(r.commits, c)
	return len(r.commits) - 1
}

func (r *remote) childOf(parent int) *commit {
	return &commit{parent: parent, tree: r.commits[parent].tree, edits: r.commits[parent].edits}
}

func (r *remote) contains(ancestor int) bool {
	c := r.tip
	for c > ancestor {
		c = r.commits[c].parent
	}
	return c == ancestor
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
	// doubled is a resourceVersion that it commits for the second time.
	doubled int
}

// job is the fetch or push under way.
type job struct {
	fetch  *model.Fetch
	push   *push
	result model.Input
}

// plan makes the commits of a push on the last known tip.
func (w *world) plan(request model.Publish) *push {
	r := &w.remote
	p := &push{request: request, base: w.known, head: w.known}
	for _, planned := range request.Commits {
		c := r.childOf(p.head)
		result := model.CommitResult{Verdicts: c.tree.commit(&w.cluster, planned, w.pastOf(planned, p.head))}
		for i, v := range result.Verdicts {
			if edit := planned.Writes[i].Edit; v.Changed && edit != nil && edit.ResourceVersion != "" {
				version := number(edit.ResourceVersion)
				if c.edits[version/64]&(1<<(version%64)) != 0 {
					p.doubled = version
				}
				c.edits[version/64] |= 1 << (version % 64)
			}
		}
		if slices.ContainsFunc(result.Verdicts, func(v model.Verdict) bool { return v.Changed }) {
			c.covers, c.inner = planned.Held(result.Verdicts), true
			p.head = r.add(c)
			result.Revision = revision(p.head)
		}
		p.results = append(p.results, result)
	}
	r.commits[p.head].inner = false
	return p
}

// advanceJob carries out the fetch or push under way, or delivers its result.
func (w *world) advanceJob() bool {
	switch j := w.job; {
	case j.result != nil:
		w.job = job{}
		if in, ok := j.result.(model.Published); ok && in.Outcome == model.PushAccepted {
			w.known = j.push.head
		}
		w.step(j.result)
	case j.fetch != nil:
		w.job.result = w.fetch(j.fetch)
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
	in.Added = map[model.TargetID][]object.ID{}
	for _, doubtful := range request.Doubtful {
		if r.contains(number(doubtful)) {
			in.Landed, w.known = doubtful, number(doubtful)
		}
	}
	if w.fetched {
		in.Touched, in.Rewritten = r.tree().touched(&r.commits[w.known].tree), !r.contains(w.known)
	}
	for t := range tenant(numTargets) {
		if _, touched := in.Touched[t.id()]; touched && r.tree().broken[t] {
			in.Broken = append(in.Broken, t.id())
		}
	}
	for t := range tenant(numTargets) {
		since, asked := request.Recover[t.id()]
		for c := r.tip; asked && c != 0 && c != number(since); c = r.commits[c].parent {
			for _, covered := range r.commits[c].covers {
				if covered.Target == t.id() {
					in.Covered = append(in.Covered, covered)
				}
			}
			if made := r.commits[c]; made.foreign && since != "" {
				in.Added[t.id()] = append(in.Added[t.id()], r.commits[made.parent].tree.touched(&made.tree)[t.id()]...)
			}
		}
	}
	w.known, w.fetched = r.tip, true
	return in
}

func (w *world) push(p *push) model.Published {
	in := model.Published{Job: p.request.Job, Head: revision(p.head), Commits: p.results, Folders: w.folders(p.head)}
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
	case !w.accept(p):
		in.Outcome, in.Commits = model.PushBehind, nil
	}
	return in
}

// accept moves the branch if that needs no force.
func (w *world) accept(p *push) bool {
	if p.base != w.remote.tip {
		return false
	}
	if p.doubled != 0 {
		violate("the edit at version %d was committed twice", p.doubled)
	}
	w.remote.move(p.head)
	if w.trace != nil {
		w.note("remote: at %d: %v", p.head, w.remote.tree())
	}
	if w.referee != nil {
		w.referee.accepted(p)
	}
	return true
}

func (w *world) completeLatePush() {
	if late := w.remote.late; len(late) > 0 {
		w.note("remote: a push completes late")
		if w.accept(late[w.rand.IntN(len(late))]) && w.referee != nil {
			w.referee.landedLate()
		}
	}
}

func (w *world) toggleOutage() { w.outage = !w.outage }

func (w *world) foreignCommit(parent int, change func(*tree)) {
	c := w.remote.childOf(parent)
	change(&c.tree)
	if c.foreign = true; w.referee != nil {
		w.referee.foreignCommit(w.remote.tree(), &c.tree)
	}
	w.remote.move(w.remote.add(c))
	if w.trace != nil {
		w.note("remote: foreign commit %d on %d: %v", w.remote.tip, parent, &c.tree)
	}
}

// foreignEdit adds, changes or removes a document.
func (w *world) foreignEdit() {
	w.foreignCommit(w.remote.tip, func(t *tree) {
		o := w.someThing()
		switch d := &t.documents[o]; {
		case t.missing[o.tenant()]:
		case !d.exists:
			*d = document{exists: true, fields: w.someFields(), foreignFields: [2]bool{true, true}}
			w.oracle.excuse(o)
		case w.chance(30):
			*d = document{foreignRemoval: true}
		default:
			d.fields[1], d.foreignFields[1] = w.someFields()[1], true
		}
	})
}

func (w *world) toggleToken() {
	w.foreignCommit(w.remote.tip, func(t *tree) {
		d := &t.documents[w.someThing()]
		if d.token = d.exists && !d.token; d.token && d.fields[0] != 0 {
			d.fields[0], d.foreignFields[0] = 0, true
		}
	})
}

func (w *world) toggleLock() {
	w.foreignCommit(w.remote.tip, func(t *tree) {
		d := &t.documents[w.someThing()]
		d.locked = !d.locked
	})
}

func (w *world) breakFolder() {
	w.foreignCommit(w.remote.tip, func(t *tree) { t.broken[w.someTenant()] = true })
}

func (w *world) fixFolders() {
	w.foreignCommit(w.remote.tip, func(t *tree) {
		t.broken = [numTargets]bool{}
		for o := range t.documents {
			t.documents[o].token, t.documents[o].locked = false, false
		}
	})
}

// forcePush replaces the branch by one that leaves it before the last known tip.
func (w *world) forcePush() {
	if !w.fetched || w.known == 0 {
		return
	}
	fork := w.remote.commits[w.known].parent
	for fork != 0 && (w.remote.commits[fork].inner || w.chance(50)) {
		fork = w.remote.commits[fork].parent
	}
	if fork == 0 && len(w.appliers) > 0 {
		fork = 1
	}
	w.foreignCommit(fork, func(*tree) {})
	for o := range thing(numObjects) {
		w.oracle.excuse(o)
	}
}
