package mirror_test

import (
	"slices"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// answer ends the fetch or push under way.
func (s *session) answer(c *command) bool {
	if c.verb != "fetched" && c.verb != "pushed" {
		return false
	}
	job := &s.job
	if c.flag("stale") {
		job = &s.void
	}
	request := *job
	*job = nil
	fetch, fetching := request.(model.Fetch)
	publish, publishing := request.(model.Publish)
	switch {
	case c.verb == "fetched" && fetching:
		in := s.fetched(c, fetch)
		in.Pause = c.duration(c.option("pause", "0s"))
		s.step(in)
	case c.verb == "pushed" && publishing:
		in := s.published(c, publish)
		in.Pause, in.Rest = c.duration(c.option("pause", "0s")), c.duration(c.option("rest", "0s"))
		if s.settings.Proposing.Enabled() {
			s.proposed(c, publish, &in)
		} else if in.Outcome == model.PushAccepted && job == &s.job {
			for _, made := range in.Commits {
				for _, id := range s.commits[made.Revision].touched {
					delete(s.missing, id)
				}
			}
			if s.head = in.Head; !c.flag("bare") {
				in.Folders = s.folders()
			}
		}
		s.step(in)
	default:
		s.t.Fatalf("%s: the machine asked for %T, after:\n%s", c.verb, request, s.out.String())
	}
	return true
}

func (s *session) newRevision(c commit) model.Revision {
	revision := model.Revision("c" + strconv.Itoa(len(s.commits)+1))
	s.commits[revision] = c
	return revision
}

func (s *session) fetched(c *command, request model.Fetch) model.Fetched {
	if c.flag("failed") {
		return model.Fetched{Job: request.Job, Err: errScripted}
	}
	in := model.Fetched{Job: request.Job, Landed: model.Revision(c.option("contains", "")), Rewritten: c.flag("rewritten"), Reviews: s.reviews(c)}
	in.Retry = c.duration(c.option("retry", "0s"))
	if in.Landed != "" {
		s.head = in.Landed
	}
	if in.Rewritten {
		s.head = ""
	}
	if touched := model.TargetID(c.option("touched", "")); touched != "" {
		in.Touched = map[model.TargetID][]object.ID{touched: idsOf(c.list("removed"))}
		s.head = s.newRevision(commit{parent: s.head, touched: []model.TargetID{touched}, foreign: true})
		if delete(s.missing, touched); c.flag("broken") {
			in.Broken = append(in.Broken, touched)
		}
	}
	if c.flag("moved") || in.Rewritten && s.head == "" {
		s.head = s.newRevision(commit{parent: s.head, foreign: true})
	}
	for _, id := range c.list("missing") {
		s.missing[model.TargetID(id)] = true
	}
	if !c.flag("bare") {
		in.Folders, in.Standings = s.folders(), s.standings(request)
	}
	in.Head, in.History = s.head, map[model.TargetID][]model.Logged{}
	in.Astray = slices.DeleteFunc(slices.Clone(request.Moves), func(m model.Move) bool {
		return slices.Contains(s.history(s.head), m.To) && (m.From == "" || slices.Contains(s.history(m.To), m.From))
	})
	for _, covered := range c.list("covered") {
		kind, versions, _ := strings.Cut(covered, "@")
		first, last, _ := strings.Cut(versions, "..")
		source := s.source(kind)
		in.History[source.Target] = append(in.History[source.Target], model.Logged{Own: true, Covers: []model.Coverage{{Source: source, First: first, Last: last}}})
	}
	for _, id := range idsOf(c.list("lacked")) {
		target := s.source(id.Kind).Target
		in.History[target] = append(in.History[target], model.Logged{Removed: []object.ID{id}})
	}
	return in
}

func (s *session) published(c *command, request model.Publish) model.Published {
	in := model.Published{Job: request.Job, Head: s.head}
	switch {
	case c.flag("behind"):
		in.Outcome = model.PushBehind
		return in
	case c.flag("failed"):
		in.Outcome, in.Err = model.PushFailed, errScripted
		return in
	case c.flag("rejected"):
		in.Outcome, in.Err = model.PushRejected, errScripted
	case c.flag("unknown"):
		in.Outcome, in.Err = model.PushUnknown, errScripted
	}
	f := findings{
		refused: idsOf(c.list("refused")), diverged: idsOf(c.list("diverged")), absent: idsOf(c.list("absent")),
		replaced: c.list("replaced"), unchanged: c.flag("unchanged"), broken: c.flag("broken"), gone: c.flag("gone"),
		conflicts: idsOf(c.list("conflict")), drift: idsOf(c.list("drift")), ahead: c.flag("ahead"), elsewhere: c.flag("elsewhere"),
		keeper: c.list("keeper"), added: c.flag("added"),
		secrets: idsOf(c.list("secret")), unproven: idsOf(c.list("unproven")), outstanding: c.flag("outstanding"),
	}
	for _, check := range request.Checks {
		if in.Outcome == model.PushAccepted {
			id := objectsOf(check)[0]
			found := model.Finding{InGit: slices.Contains(s.inGit, id), Theirs: s.theirs[id], Unapplied: s.theirs[id] == "unapplied"}
			found.Lacking = !found.InGit && found.Theirs != "unreadable"
			if found.Missing = found.Theirs == "missing"; found.Theirs == "removed" {
				found = model.Finding{Removed: &model.Problem{Object: id}}
			}
			in.Findings = append(in.Findings, found)
		}
	}
	for _, asked := range request.Commits {
		var result model.CommitResult
		made := commit{parent: in.Head}
		for _, w := range asked.Writes {
			v := f.verdict(w, asked.Isolate)
			if v.Conflict {
				v.Theirs = s.theirs[w.Edit.ID]
			}
			if result.Verdicts = append(result.Verdicts, v); v.Changed {
				made.touched = append(made.touched, w.Target)
			}
		}
		if len(made.touched) > 0 {
			result.Revision = s.newRevision(made)
			in.Head = result.Revision
		}
		in.Commits = append(in.Commits, result)
	}
	return in
}

// findings are what a script says that a push found in the folder.
type findings struct {
	refused, diverged, absent, conflicts, drift, secrets, unproven []object.ID
	replaced, keeper                                               []string
	unchanged, broken, gone, ahead, elsewhere, outstanding, added  bool
}

func (f findings) verdict(w model.Write, isolate bool) model.Verdict {
	if f.gone {
		return model.Verdict{Diverged: []model.Problem{{Lacks: model.LacksPath}}}
	}
	if f.broken {
		return model.Verdict{Diverged: []model.Problem{{}}}
	}
	if len(f.keeper) > 0 {
		return model.Verdict{Elsewhere: true, Unmirrored: true, Keeper: f.keeper[0]}
	}
	if f.elsewhere {
		return model.Verdict{Elsewhere: true, Changed: !f.unchanged}
	}
	if f.added {
		return model.Verdict{Changed: true, Added: 1}
	}
	var v model.Verdict
	ids := objectsOf(w)
	switch {
	case w.Edit != nil && slices.Contains(f.conflicts, w.Edit.ID):
		return model.Verdict{Conflict: true}
	case w.Edit != nil && slices.Contains(f.secrets, w.Edit.ID):
		return model.Verdict{Doubts: []model.Doubt{{Reason: model.ReasonPossibleSecret, Problem: model.Problem{Object: w.Edit.ID}}}}
	case w.Edit != nil:
		v.Replaced = f.replaced
	case w.Snapshot != nil:
		v.Absent = slices.DeleteFunc(slices.Clone(f.absent), func(id object.ID) bool { return id.Kind != kindOf(w.Collection) })
		v.Documents, v.Ahead, v.Unproven, v.Outstanding = len(ids)+len(v.Absent), f.ahead, f.unproven, f.outstanding
		for _, o := range w.Snapshot.Objects {
			if slices.Contains(f.drift, o.ID) {
				v.Doubts = append(v.Doubts, model.Doubt{Reason: model.ReasonDrift, Problem: model.Problem{Object: o.ID}, Deltas: o.DeltasAt(nil, []object.Path{{{Key: "data"}, {Key: "x"}}})})
			}
		}
	}
	for _, id := range ids {
		switch {
		case slices.Contains(f.refused, id) && !w.Spared[id].Whole():
			problem := model.Problem{Object: id}
			if id.IsSecret() {
				problem.Lacks = model.LacksApply
			}
			v.Refused = append(v.Refused, problem)
		case slices.Contains(f.diverged, id):
			v.Diverged = append(v.Diverged, model.Problem{Object: id})
		default:
			v.Changed = !f.unchanged && (w.Snapshot == nil || isolate || len(f.diverged) == 0)
			if v.Changed && w.Snapshot != nil && len(w.Spared[id].Fields) == 0 {
				v.Written = append(v.Written, id)
			}
		}
	}
	return v
}

func objectsOf(w model.Write) []object.ID {
	ids, states := slices.Clone(w.Sweep), w.Restate
	if w.Edit != nil {
		return []object.ID{w.Edit.ID}
	} else if w.Snapshot != nil {
		states = w.Snapshot.Objects
	}
	for _, o := range states {
		ids = append(ids, o.ID)
	}
	return ids
}
