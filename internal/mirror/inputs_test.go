package mirror_test

import (
	"slices"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// idOf reads "cm/a". A collection "cm" or "cm:anything" holds that object.
func idOf(name string) object.ID {
	kind, name, _ := strings.Cut(name, "/")
	return object.ID{Kind: kindOf(kind), Name: name}
}

func kindOf[S ~string](collection S) string {
	kind, _, _ := strings.Cut(string(collection), ":")
	return kind
}

func idsOf(names []string) []object.ID {
	var ids []object.ID
	for _, name := range names {
		ids = append(ids, idOf(name))
	}
	return ids
}

func stateOf(name string, version int) *object.Object {
	return &object.Object{ID: idOf(name), ResourceVersion: strconv.Itoa(version)}
}

func (s *session) source(kind string) model.Source {
	for id, target := range s.targets {
		for _, collection := range target.Collections {
			if kindOf(collection) == kindOf(kind) {
				return model.Source{Target: id, Collection: collection}
			}
		}
	}
	s.t.Fatalf("no target has the collection %q", kind)
	return model.Source{}
}

// versioned reads "cm/a", which takes the next resourceVersion, or "cm/a@7".
func (s *session) versioned(c *command, word string) (name string, version int) {
	name, text, given := strings.Cut(word, "@")
	if version = s.version + 1; given {
		version = c.number(text)
	}
	s.version = max(s.version, version)
	return name, version
}

func (s *session) position() model.Position {
	s.version = max(s.version, 1)
	return model.Position{Version: strconv.Itoa(s.version)}
}

// stream gives the machine news from the cluster.
func (s *session) stream(c *command) bool {
	switch c.verb {
	case "create", "edit", "delete":
		if len(c.words) > 0 && !s.applierOf(c.words[0]).IsZero() {
			s.write(c, object.Applier{})
			break
		}
		author := object.Author{Name: c.option("by", "")}
		for _, word := range c.rest() {
			name, version := s.versioned(c, word)
			edit := object.Edit{ID: idOf(name), ResourceVersion: strconv.Itoa(version), Author: author}
			if c.verb != "create" {
				edit.Before = stateOf(name, version-1)
			}
			if c.verb != "delete" {
				edit.After = stateOf(name, version)
			}
			s.step(model.Edited{Source: s.source(edit.ID.Kind), Edit: edit})
		}
	case "save":
		author, target, message := object.Author{Name: c.option("by", "")}, model.TargetID(c.word()), c.word()
		s.step(model.Save{ID: model.SaveID(message), Target: target, Author: author, Message: message})
	case "listed":
		s.listed(c)
	case "replayed":
		s.replay(c)
	case "relisting":
		s.step(model.Relisting{Source: s.source(c.word())})
	case "failing":
		s.step(model.StreamHealth{Source: s.source(c.word()), Err: errScripted})
	case "bookmark":
		s.version++
		s.step(model.Progressed{Source: s.source(c.word()), Position: s.position()})
	case "overflowed":
		in := model.Overflowed{Source: s.source(c.word()), Edits: c.number(c.option("edits", ""))}
		for _, word := range c.list("deleted") {
			name, version := s.versioned(c, word)
			in.Deletions = append(in.Deletions, model.Deletion{Object: idOf(name), Version: strconv.Itoa(version)})
		}
		s.step(in)
	case "read":
		if len(s.reads) == 0 {
			s.t.Fatal("no direct read is under way")
		}
		request := s.reads[0]
		s.reads = s.reads[1:]
		in := model.Confirmed{
			Source: request.Source, Generation: request.Generation,
			Gone: idsOf(c.list("gone")), Present: idsOf(c.list("present")),
		}
		if len(c.list("failed")) > 0 {
			in.Err = errScripted
		}
		s.step(in)
	default:
		return false
	}
	return true
}

func (s *session) listed(c *command) {
	in := model.Listed{Source: s.source(c.word()), Vanished: idsOf(c.list("vanished"))}
	generations := s.generations[in.Source]
	if c.flag("stale") {
		generations = generations[:len(generations)-1]
	}
	if len(in.Vanished) > 0 {
		s.version++
	}
	in.Generation, in.Position = generations[len(generations)-1], s.position()
	in.Contents.Unmirrored = idsOf(c.list("unmirrored"))
	in.Contents.Objects = s.liveStates(kindOf(in.Collection))
	for _, name := range c.rest() {
		in.Contents.Objects = append(in.Contents.Objects, stateOf(name, s.version))
	}
	s.step(in)
}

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
		s.step(s.fetched(c, fetch))
	case c.verb == "pushed" && publishing:
		in := s.published(c, publish)
		if in.Outcome == model.PushAccepted && job == &s.job {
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
	in := model.Fetched{Job: request.Job, Landed: model.Revision(c.option("contains", "")), Rewritten: c.flag("rewritten")}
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
	for _, covered := range c.list("covered") {
		kind, versions, _ := strings.Cut(covered, "@")
		first, last, _ := strings.Cut(versions, "..")
		in.Covered = append(in.Covered, model.Coverage{Source: s.source(kind), First: first, Last: last})
	}
	in.Head, in.Added = s.head, map[model.TargetID][]object.ID{}
	for _, id := range idsOf(c.list("added")) {
		target := s.source(id.Kind).Target
		in.Added[target] = append(in.Added[target], id)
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
	case c.flag("unknown"):
		in.Outcome, in.Err = model.PushUnknown, errScripted
	}
	f := findings{
		refused: idsOf(c.list("refused")), diverged: idsOf(c.list("diverged")), absent: idsOf(c.list("absent")),
		replaced: c.list("replaced"), unchanged: c.flag("unchanged"), broken: c.flag("broken"),
		kept: idsOf(c.list("kept")), ahead: c.flag("ahead"), elsewhere: c.flag("elsewhere"),
	}
	for _, asked := range request.Commits {
		var result model.CommitResult
		made := commit{parent: in.Head}
		for _, w := range asked.Writes {
			v := f.verdict(w, asked.Isolate)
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
	refused, diverged, absent, kept     []object.ID
	replaced                            []string
	unchanged, broken, ahead, elsewhere bool
}

func (f findings) verdict(w model.Write, isolate bool) model.Verdict {
	if f.broken {
		return model.Verdict{Diverged: []model.Problem{{}}}
	}
	if f.elsewhere {
		return model.Verdict{Elsewhere: true, Changed: !f.unchanged}
	}
	var v model.Verdict
	ids := w.Sweep
	switch {
	case w.Edit != nil:
		ids, v.Replaced = []object.ID{w.Edit.ID}, f.replaced
	case w.Snapshot != nil:
		for _, o := range w.Snapshot.Objects {
			ids = append(ids, o.ID)
		}
		v.Absent = slices.DeleteFunc(slices.Clone(f.absent), func(id object.ID) bool { return id.Kind != kindOf(w.Collection) })
		v.Documents, v.Kept, v.Ahead = len(ids)+len(v.Absent), f.kept, f.ahead
	}
	for _, id := range ids {
		switch {
		case slices.Contains(f.refused, id):
			problem := model.Problem{Object: id}
			if id.IsSecret() {
				problem.Lacks = model.LacksApply
			}
			v.Refused = append(v.Refused, problem)
		case slices.Contains(f.diverged, id):
			v.Diverged = append(v.Diverged, model.Problem{Object: id})
		default:
			v.Changed = !f.unchanged && (w.Snapshot == nil || isolate || len(f.diverged) == 0)
		}
	}
	return v
}
