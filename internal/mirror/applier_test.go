package mirror_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// firstCommit is where a branch with an applier starts.
const firstCommit model.Revision = "c0"

// scriptedApplier is what an applier would say if it were read now.
type scriptedApplier struct {
	id    object.Applier
	state model.ApplierState
	// barred are the targets that it does not consent to, and left those whose folders it does not apply.
	barred, left []string
	// ask and inspect are the last requests.
	ask     model.Ask
	inspect model.Inspect
	// releases has the last request to each, and the one before.
	releases map[string][2]model.AskRelease
	// changes makes each UID, spec and run differ from the last.
	changes int
}

func isApplier(name string) bool {
	return strings.HasPrefix(name, "flux") || strings.HasPrefix(name, "argo")
}

func (s *session) applier(name string) *scriptedApplier {
	if s.appliers[name] == nil {
		a := &scriptedApplier{id: object.Applier{Tool: argotool.Tool, Namespace: "system", Name: name}, releases: map[string][2]model.AskRelease{}}
		a.state = model.ApplierState{
			UID: name, Automated: true, Prunes: true,
			Fetched: firstCommit, Applied: firstCommit, Inventory: map[object.ID]bool{},
		}
		if strings.HasPrefix(name, "flux") {
			a.id.Tool, a.state.Source = fluxtool.Tool, "repository"
		}
		s.appliers[name] = a
	}
	return s.appliers[name]
}

// cover has an applier apply the objects a and b of each of a target's collections.
func (s *session) cover(in *model.SetTarget, name string) {
	a := s.applier(name)
	in.Applier, a.state.Inventory = a.id, maps.Clone(a.state.Inventory)
	if s.head == "" {
		s.head = firstCommit
	}
	for _, collection := range in.Collections {
		for _, name := range []string{"a", "b"} {
			id := idOf(string(collection) + "/" + name)
			a.state.Inventory[id], s.objects[id] = true, appliedLongAgo(id, a.id)
		}
	}
}

// actAsApplier carries out a line that starts with an applier's name.
func (s *session) actAsApplier(c *command) bool {
	if !isApplier(c.verb) {
		return false
	}
	a := s.applier(c.verb)
	switch verb := c.word(); verb {
	case "writes":
		s.write(c, a.id)
	case "tries":
		s.try(c, a.id)
	case "reports":
		s.report(c, a)
	case "answers":
		in := model.Answered{Applier: a.id, Job: a.ask.Job, Outcome: model.AskOutcome(c.word())}
		if in.Job == 0 {
			s.t.Fatalf("%s was not asked, after:\n%s", c.verb, s.out.String())
		}
		if in.Outcome == model.AskFailed || in.Outcome == model.AskUnanswered {
			in.Err = errScripted
		}
		if c.flag("stale") {
			in.Job--
		} else {
			a.ask = model.Ask{}
		}
		s.report(c, a)
		s.step(in)
	case "inspected":
		s.inspected(c, a)
	case "delegates":
		release := c.word()
		for _, id := range idsOf(c.rest()) {
			s.objects[id].release = release
		}
	case "relays":
		s.relay(c, a)
	default:
		s.t.Fatalf("an applier cannot do %q", verb)
	}
	return true
}

// relay answers a request to a release.
func (s *session) relay(c *command, a *scriptedApplier) {
	requests := a.releases[c.word()]
	request := requests[0]
	if c.flag("stale") {
		request = requests[1]
	}
	phase, known := map[string]model.ApplyPhase{
		"done": 0, "failing": model.ApplyFailing, "suspended": model.ApplyObstructed, "frozen": model.ApplyFrozen, "manual": model.ApplyForeign,
	}[c.word()]
	if request.Job == 0 || !known {
		s.t.Fatalf("the release was not asked, or cannot answer so, after:\n%s", s.out.String())
	}
	s.report(c, a)
	s.step(model.ReleaseAnswered{Applier: a.id, Release: request.Release, Job: request.Job, Hindrance: model.Hindrance{Phase: phase}})
}

func (s *session) inspected(c *command, a *scriptedApplier) {
	request := a.inspect
	if request.Job == 0 {
		s.t.Fatalf("%s is not being inspected, after:\n%s", c.verb, s.out.String())
	}
	in := model.Inspected{Applier: a.id, Job: request.Job}
	if c.flag("stale") {
		in.Job--
	} else {
		a.inspect = model.Inspect{}
	}
	if slices.Contains(c.words, "unreadable") {
		in.Err = errScripted
	}
	s.report(c, a)
	s.step(in)
}

func (s *session) report(c *command, a *scriptedApplier) {
	if c.flag("unreadable") {
		s.step(model.Observed{Applier: a.id, Err: errScripted})
		return
	}
	a.change(c)
	in := model.Observed{Applier: a.id, State: a.state, Targets: map[model.TargetID]*model.Obstacle{}}
	for id, target := range s.targets {
		if target.Applier != a.id {
			continue
		}
		if in.Targets[id] = nil; slices.Contains(a.barred, string(id)) {
			in.Targets[id] = &model.Obstacle{Kind: model.ApplierNotAllowed}
		} else if slices.Contains(a.left, string(id)) {
			in.Targets[id] = &model.Obstacle{Kind: model.ApplierMismatch}
		}
	}
	s.step(in)
}

func (a *scriptedApplier) change(c *command) {
	a.changes++
	state, fresh := &a.state, strconv.Itoa(a.changes)
	obstruct := func(kind model.ObstacleKind) { state.Obstacle = &model.Obstacle{Kind: kind} }
	changes := map[string]func(){
		"running":      func() { state.Run = fresh },
		"idle":         func() { state.Run = "" },
		"synced":       func() { state.Run, state.Completed, state.Drifted, state.RolledBack = "", fresh, false, false },
		"drifted":      func() { state.Drifted = true },
		"failing":      func() { state.Failure = "scripted failure" },
		"healthy":      func() { state.Failure, state.Obstacle = "", nil },
		"suspended":    func() { obstruct(model.ApplierSuspended) },
		"forbidden":    func() { obstruct(model.ApplierForbidden) },
		"deleted":      func() { obstruct(model.ApplierNotFound); state.UID = "" },
		"recreated":    func() { state.UID, state.Obstacle, state.Applied, state.Inventory = fresh, nil, "", nil },
		"reconfigured": func() { state.Spec = fresh },
		"manual":       func() { state.Automated = false },
		"noPrune":      func() { state.Prunes = false },
		"prunesStrays": func() { state.PrunesStrays = true },
		"frozen":       func() { state.Freeze = "a deny window" },
		"thawed":       func() { state.Freeze = "" },
		"rolledBack":   func() { state.Run, state.Completed, state.RolledBack = "", fresh, true },
		"mismatched":   func() { obstruct(model.ApplierMismatch) },
		"forces":       func() { state.Forces = true },
	}
	for _, word := range c.rest() {
		if changes[word] == nil {
			c.t.Fatalf("an applier cannot be %q", word)
		}
		changes[word]()
	}
	if applied := model.Revision(c.option("applied", "")); applied != "" {
		state.Fetched, state.Applied = applied, applied
	}
	state.Fetched = model.Revision(c.option("fetched", string(state.Fetched)))
	state.Applying = model.Revision(c.option("applying", string(state.Applying)))
	for _, listed := range c.list("recent") {
		state.Recent = append(slices.Clone(state.Recent), model.Revision(listed))
	}
	state.Source = c.option("source", state.Source)
	if _, given := c.options["barring"]; given {
		a.barred = c.list("barring")
	}
	if _, given := c.options["leaving"]; given {
		a.left = c.list("leaving")
	}
	if _, given := c.options["inventory"]; given {
		state.Inventory = map[object.ID]bool{}
		for _, id := range idsOf(c.list("inventory")) {
			state.Inventory[id] = true
		}
	}
}

// commit is what the remote knows of one.
type commit struct {
	parent  model.Revision
	touched []model.TargetID
	foreign bool
}

// history returns a commit and its ancestors, newest first.
func (s *session) history(revision model.Revision) (revisions []model.Revision) {
	for ; revision != ""; revision = s.commits[revision].parent {
		revisions = append(revisions, revision)
	}
	return revisions
}

func (s *session) standings(request model.Fetch) map[object.Applier]model.Standing {
	locate := func(revision model.Revision) model.Location {
		l := model.Location{OnBranch: slices.Contains(s.history(s.head), revision)}
		for _, head := range request.Heads {
			if l.OnBranch && slices.Contains(s.history(revision), head) {
				l.After = head
			}
		}
		return l
	}
	standings := map[object.Applier]model.Standing{}
	for id, reported := range request.Locate {
		found := model.Standing{Fetched: locate(reported.Fetched), Applied: locate(reported.Applied)}
		if !found.Applied.OnBranch {
			found.Touches = []model.Touch{{Built: true}}
		}
		for _, revision := range s.history(s.head) {
			if revision == reported.Applied {
				break
			}
			c := s.commits[revision]
			for _, t := range c.touched {
				found.Touches = append(found.Touches, model.Touch{Marked: !c.foreign, Target: t, Built: s.targets[t].Applier == id})
			}
		}
		standings[id] = found
	}
	return standings
}

func (s *session) folders() map[model.TargetID]bool {
	exists := map[model.TargetID]bool{}
	for id, target := range s.targets {
		if !target.Applier.IsZero() {
			exists[id] = !s.missing[id]
		}
	}
	return exists
}
