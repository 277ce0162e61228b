package mirror_test

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

var errScripted = errors.New("scripted failure")

// session plays the machine's surroundings, as far as a script tells it to.
type session struct {
	t   *testing.T
	out strings.Builder
	now time.Time

	machine  *mirror.Machine
	settings model.Settings
	targets  map[model.TargetID]model.SetTarget
	journals map[model.TargetID]model.Journal

	// generations are those of each source's requests for a snapshot.
	generations map[model.Source][]model.Generation
	reads       []model.Confirm
	version     int
	// versions are those of the objects of targets without an applier.
	versions map[string]int
	// shown has the changes as the last pending command listed them.
	shown []model.Change
	// unread are requests for a version, which are answered at once.
	unread []model.ReadVersion

	job      model.Effect
	void     model.Effect
	head     model.Revision
	commits  map[model.Revision]commit
	missing  map[model.TargetID]bool
	requests []pullRequest
	// inGit are the objects whose waiting edits Git has.
	inGit []object.ID
	// theirs has what Git has changed in the place of each object's edits.
	theirs map[object.ID]model.Digest

	// objects and edits are those of the targets that have an applier.
	rules    *object.Rules
	accounts actor.Accounts
	appliers map[string]*scriptedApplier
	objects  map[object.ID]*liveObject
	edits    []model.Edited
	// unseen are the edits that the stream has yet to deliver.
	unseen      []model.Edited
	watchedFrom map[model.Source]model.Position

	// quiet hides effects during a set-up. The others add saved journals, the values that edits write, and what snapshots
	// are compared with, and how long edits took to be applied.
	quiet, showJournals, showValues, showBases, showApplied bool
	// unchecked spares a long test the check of the invariants after each step.
	unchecked bool
}

func newSession(t *testing.T) *session {
	s := &session{
		t: t, now: time.Unix(0, 0),
		settings: model.Settings{Window: 2 * time.Second, MaxWait: 30 * time.Second, Interval: time.Hour, ByteLimit: 1 << 20},
		targets:  map[model.TargetID]model.SetTarget{},
		journals: map[model.TargetID]model.Journal{}, versions: map[string]int{},
		generations: map[model.Source][]model.Generation{},
		theirs:      map[object.ID]model.Digest{},
		commits:     map[model.Revision]commit{},
		missing:     map[model.TargetID]bool{},
		appliers:    map[string]*scriptedApplier{},
		objects:     map[object.ID]*liveObject{},
		watchedFrom: map[model.Source]model.Position{},
	}
	rules, err := object.NewRules(object.Ignore{})
	s.check(err)
	s.machine, s.rules = mirror.New(s.settings), rules
	return s
}

func (s *session) run(c *command) {
	if !s.operate(c) && !s.stream(c) && !s.answer(c) && !s.actAsApplier(c) {
		s.t.Fatalf("unknown command %q", c.verb)
	}
	if len(c.words)+len(c.options) > 0 {
		s.t.Fatalf("%s: cannot use %v %v", c.verb, c.words, c.options)
	}
}

func (s *session) do(line string) { s.run(parse(s.t, strings.Fields(line))) }

func (s *session) step(in model.Input) {
	for _, effect := range s.machine.Step(s.now, in) {
		switch e := effect.(type) {
		case model.Watch:
			s.generations[e.Source] = append(s.generations[e.Source], e.Generation)
			s.watchedFrom[e.Source] = e.From
		case model.Ask:
			s.applier(e.Applier.Name).ask = e
		case model.AskRelease:
			releases := s.applier(e.Applier.Name).releases
			releases[e.Release.Name] = [2]model.AskRelease{e, releases[e.Release.Name][0]}
		case model.Inspect:
			s.applier(e.Applier.Name).inspect = e
		case model.TakeSnapshot:
			s.generations[e.Source] = append(s.generations[e.Source], e.Generation)
		case model.Confirm:
			s.reads = append(s.reads, e)
		case model.ReadVersion:
			s.unread = append(s.unread, e)
			continue
		case model.Fetch, model.Publish:
			s.job = e
		case model.SaveJournal:
			s.journals[e.Target] = e.Journal
		}
		s.printEffect(effect)
	}
	if !s.unchecked {
		s.check(s.machine.Check())
	}
	if request, pushing := s.job.(model.Publish); pushing && len(request.Commits) == 0 {
		s.do("pushed")
	}
	if len(s.unread) > 0 {
		request := s.unread[0]
		s.unread = s.unread[1:]
		s.step(model.VersionRead{Source: request.Source, Generation: request.Generation, Version: s.position().Version})
	}
}

// operate carries out what a user or the operator does.
func (s *session) operate(c *command) bool {
	switch c.verb {
	case "branch":
		s.configure(c)
	case "target":
		s.setTarget(c)
	case "given":
		s.given(c)
	case "remove":
		s.step(model.RemoveTarget{AtOnce: c.flag("atOnce"), Target: model.TargetID(c.word())})
	case "reconcile":
		id := model.TargetID(c.word())
		s.step(model.Resnapshot{Target: id, Collections: s.targets[id].Collections, Requested: true})
	case "approve":
		in := s.targets[model.TargetID(c.word())]
		status, _ := s.machine.Target(in.Target)
		in.Policy.PruneDigest = status.PendingPrune.Digest
		s.targets[in.Target] = in
		s.step(in)
	case "inGit":
		s.inGit = idsOf(c.rest())
	case "theirs":
		id := idsOf([]string{c.word()})[0]
		s.theirs[id] = model.Digest(c.word())
	case "pending":
		s.printPending(model.TargetID(c.word()))
	case "decide":
		s.decide(c)
	case "expect":
		var in model.Expect
		for _, id := range c.rest() {
			in.Targets = append(in.Targets, model.TargetID(id))
		}
		s.step(in)
	case "refresh":
		s.step(model.Refresh{})
	case "repoint":
		s.void, s.job, s.head = s.job, nil, ""
		s.step(model.Repoint{})
	case "shutdown":
		s.step(model.Shutdown{})
	case "abandon":
		s.step(model.Abandon{})
	case "restart":
		s.machine, s.job, s.reads = mirror.New(s.settings), nil, nil
		for _, id := range slices.Sorted(maps.Keys(s.targets)) {
			s.do("target " + string(id) + " " + strings.Join(c.list(string(id)), " "))
		}
	case "wait":
		s.wait(c.duration(c.word()))
	case "show":
		s.showJournals, s.showValues, s.showBases, s.showApplied = c.flag("journal"), c.flag("values"), c.flag("bases"), c.flag("applied")
	case "status":
		s.printStatus(c.word())
	default:
		return false
	}
	return true
}

// decide takes "cm/a" for the ID that was last shown for that object, if there is one.
func (s *session) decide(c *command) {
	in := model.Decide{Discard: c.word() == "discard", Target: model.TargetID(c.word())}
	for _, word := range c.rest() {
		if i := slices.IndexFunc(s.shown, func(shown model.Change) bool { return name(shown.Object) == word }); i >= 0 {
			word = s.shown[i].ID
		} else if status, _ := s.machine.Target(in.Target); word == "all" {
			word = status.Pending.Digest
		}
		in.Names = append(in.Names, word)
	}
	s.step(in)
}

func (s *session) configure(c *command) {
	to := &s.settings
	to.Window = c.duration(c.option("window", to.Window.String()))
	to.MaxWait = c.duration(c.option("maxWait", to.MaxWait.String()))
	to.Interval = c.duration(c.option("interval", to.Interval.String()))
	if room := c.option("room", ""); room != "" {
		// An update takes about 600 bytes, and a deletion 500.
		to.ByteLimit = int64(600*c.number(room) + 300)
	}
	if keepLiveFor := c.option("pullRequests", ""); keepLiveFor == "none" {
		to.Proposing = model.Proposing{}
	} else if keepLiveFor != "" {
		to.Proposing = model.Proposing{BranchPrefix: "b/", KeepLiveFor: c.duration(keepLiveFor)}
	}
	to.Paused = c.flag("suspended")
	s.step(model.Configure{Settings: *to})
}

func (s *session) setTarget(c *command) {
	id := model.TargetID(c.word())
	in, known := s.targets[id]
	if !known {
		in = model.SetTarget{Target: id, Rules: s.rules, Policy: model.Policy{MaxPrunePercent: 50, HoldTimeout: 10 * time.Minute, PendingTimeout: 168 * time.Hour}}
	}
	moved := c.flag("moved")
	in.Policy.Suspended, in.Journal = c.flag("suspended"), s.journals[id]
	in.Policy.KeepEdits = !c.flag("noKeeping")
	in.Policy.Isolate = c.flag("isolate") || in.Policy.Isolate
	if policy := c.option("catchUp", ""); policy != "" {
		in.Policy.CatchUp = model.CatchUpNever + model.CatchUp(slices.Index([]string{"Never", "IfAutomated", "Always"}, policy))
	}
	in.Policy.PruneDelay = c.duration(c.option("delay", in.Policy.PruneDelay.String()))
	in.Policy.HoldTimeout = c.duration(c.option("holdTimeout", in.Policy.HoldTimeout.String()))
	in.Policy.PendingTimeout = c.duration(c.option("pendingTimeout", in.Policy.PendingTimeout.String()))
	in.Policy.MaxPrunePercent = c.number(c.option("maxPercent", strconv.Itoa(in.Policy.MaxPrunePercent)))
	in.Editors = append(in.Editors, c.list("editors")...)
	if managers := c.list("ignoring"); len(managers) > 0 {
		var err error
		in.Rules, err = object.NewRules(object.Ignore{Managers: managers})
		s.check(err)
	}
	if in.Policy.OtherCluster = c.flag("otherCluster"); in.Policy.OtherCluster {
		in.Journal = in.Journal.InAnotherCluster()
	}
	if mode := c.option("prune", ""); mode != "" {
		in.Policy.Prune = model.PruneMode(slices.Index([]string{"OnEvent", "Never", "Always", "Confirm"}, mode))
	}
	if names := c.rest(); len(names) > 0 {
		in.Collections = nil
		for _, name := range names {
			in.Collections = append(in.Collections, model.CollectionID(name))
		}
	}
	if name := c.option("applier", ""); name == "none" {
		in.Applier = object.Applier{}
	} else if name != "" {
		s.cover(&in, name)
	}
	s.targets[id] = in
	in.Moved = moved
	s.step(in)
}

// given sets up a target whose folder matches the cluster.
func (s *session) given(c *command) {
	s.quiet = true
	id := model.TargetID(c.words[0])
	s.setTarget(c)
	if a := s.targets[id].Applier; !a.IsZero() {
		s.do(a.Name + " reports")
	}
	for _, collection := range s.targets[id].Collections {
		s.do("listed " + string(collection))
	}
	for s.job != nil {
		if _, fetching := s.job.(model.Fetch); fetching {
			s.do("fetched")
		} else {
			s.do("pushed unchanged")
		}
	}
	s.wait(time.Second)
	s.quiet = false
}

// wait ticks only when the machine asks, so a missing deadline shows.
func (s *session) wait(d time.Duration) {
	end := s.now.Add(d)
	for next := s.machine.Deadline(); !next.IsZero() && !next.After(end); next = s.machine.Deadline() {
		s.now = next
		s.step(model.Tick{})
	}
	s.now = end
}
