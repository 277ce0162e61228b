package sim

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// past is what an applier may have put into the cluster, as the folder side is told.
type past struct {
	// stages are the applied commit, and each later one before the tip that changed the folder.
	stages []stage
	// known is false if no commit is known to be applied.
	known     bool
	inventory map[object.ID]bool
	prunes    bool
	strays    bool
}

type stage struct {
	*tree
	// mirrored is set if the next change was ours, so that the cluster had moved on.
	mirrored bool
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

func (w *world) pastOf(planned model.Commit, tip int) *past {
	if len(w.appliers) == 0 || len(planned.Writes) == 0 {
		return nil
	}
	t := tenantOf(planned.Writes[0].Target)
	a, r := w.applierOf(t), &w.remote
	p := &past{inventory: w.observed[a.tenants[0]].Inventory, prunes: a.prunes, strays: !a.flux()}
	if planned.Applied == "" {
		return p
	}
	for i, c := range r.since(number(planned.Applied), tip) {
		if p.known = true; i == 0 {
			continue
		}
		if before := &r.commits[r.commits[c].parent].tree; before.differs(&r.commits[c].tree, t) {
			p.stages = append(p.stages, stage{before, !r.commits[c].foreign})
		}
	}
	return p
}

// last returns the latest stage whose document of an object passes a test.
func (p *past) last(o thing, test func(document) bool) (stage, bool) {
	for _, s := range slices.Backward(p.stages) {
		if d := s.documents[o]; d.exists && test(d) {
			return s, true
		}
	}
	return stage{}, false
}

// lands reports whether a live value that the tip lacks is taken for a person's.
func (p *past) lands(o thing, live state, f int) bool {
	byPerson := live.entries[tool].empty() || live.fields[f] != 0 && !live.entries[tool].owns[f]
	if s, rendered := p.last(o, func(d document) bool { return d.fields[f] == live.fields[f] }); rendered {
		return s.mirrored && byPerson
	}
	return p.known || byPerson
}

// snapshotApplied leaves in place every value that the applier has yet to replace.
func (t *tree) snapshotApplied(c *cluster, p *past, s slot, contents *model.Contents, v *model.Verdict) {
	for _, o := range s.things() {
		d, live := t.documents[o], listed(contents, o)
		if d.exists {
			v.Documents++
		}
		switch {
		case live != nil:
			t.spare(p, o, c.stateOf(live), v)
		case !d.exists:
		case p.inventory[o.id()] && !slices.ContainsFunc(p.stages, func(s stage) bool { return !s.documents[o].exists }):
			v.Absent = append(v.Absent, o.id())
		default:
			v.Ahead = v.Ahead || !p.known || len(p.stages) > 0
		}
	}
}

func (t *tree) spare(p *past, o thing, live state, v *model.Verdict) {
	d, adopted := t.documents[o], !live.entries[tool].empty()
	if holder, held := p.last(o, func(document) bool { return true }); !d.exists && (adopted || held && !holder.mirrored) {
		v.Kept, v.Ahead = append(v.Kept, o.id()), v.Ahead || held && p.prunes && (p.inventory[o.id()] || p.strays && adopted)
		return
	}
	written, kept := d, false
	for f, value := range live.fields {
		if !d.exists || d.fields[f] != value && p.lands(o, live, f) {
			written.take(live, f)
		}
		kept = kept || written.fields[f] != value
	}
	if kept {
		v.Kept = append(v.Kept, o.id())
	}
	if written != d && d.locked {
		v.Refused, written = append(v.Refused, problem(o, "locked")...), d
	}
	t.documents[o], v.Ahead = written, v.Ahead || kept || !adopted && written.exists
}

// prunesFrom reports whether a new folder would have the applier delete something.
func (p *past) prunesFrom(t *tree, owner tenant) bool {
	for o := range thing(numObjects) {
		if o.tenant() == owner && p.prunes && p.inventory[o.id()] && !t.documents[o].exists {
			return true
		}
	}
	return false
}

func (w *world) folders(commit int) map[model.TargetID]bool {
	folders := map[model.TargetID]bool{}
	for t := range tenant(w.tenants) {
		if w.applierOf(t) != nil {
			folders[t.id()] = !w.remote.commits[commit].tree.missing[t]
		}
	}
	return folders
}

func (w *world) standings(request *model.Fetch) map[object.Applier]model.Standing {
	r, standings := &w.remote, map[object.Applier]model.Standing{}
	locate := func(revision model.Revision) (l model.Location) {
		l.OnBranch = revision != "" && r.contains(number(revision))
		for _, head := range request.Heads {
			if l.OnBranch && r.since(number(head), number(revision)) != nil {
				l.After = head
			}
		}
		return l
	}
	for id, revisions := range request.Locate {
		s := model.Standing{Fetched: locate(revisions.Fetched), Applied: locate(revisions.Applied)}
		s.Changed = !s.Applied.OnBranch
		for i, c := range r.since(number(revisions.Applied), r.tip) {
			if i > 0 && w.applierNamed(id).differ(r.commits[c].parent, c) {
				s.Changed, s.Foreign = true, s.Foreign || r.commits[c].foreign
			}
		}
		standings[id] = s
	}
	return standings
}

// differ reports whether the applier builds two commits differently.
func (a *applier) differ(one, other int) bool {
	x, y := &a.w.remote.commits[one].tree, &a.w.remote.commits[other].tree
	return slices.ContainsFunc(a.tenants, func(t tenant) bool { return x.differs(y, t) })
}

func (t *tree) differs(other *tree, owner tenant) bool {
	for o := range thing(numObjects) {
		if d, e := t.documents[o], other.documents[o]; o.tenant() == owner && (d.exists != e.exists || d.fields != e.fields) {
			return true
		}
	}
	return t.broken[owner] != other.broken[owner] || t.missing[owner] != other.missing[owner]
}
