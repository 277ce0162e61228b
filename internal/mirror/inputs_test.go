package mirror_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/applier/tools"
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

// stateOf is an object of a target without an applier. Each version has another value.
func (s *session) stateOf(name string, version int) *object.Object {
	id := idOf(name)
	state, err := object.Decode(typeOf(id.Kind), fmt.Appendf(nil,
		`{"metadata": {"name": %q, "resourceVersion": "%d"}, "data": {"x": "%[2]d"}}`, id.Name, version))
	s.check(err)
	return state
}

func typeOf(kind string) *object.Type {
	return &object.Type{Version: "v1", Kind: kind, Tools: tools.All()}
}

// plainEdit creates, edits or deletes an object of a target without an applier.
func (s *session) plainEdit(verb, name string, version int) object.Edit {
	var before, after *object.Object
	if verb != "create" {
		before = s.stateOf(name, cmp.Or(s.versions[name], 1))
	}
	if delete(s.versions, name); verb != "delete" {
		after, s.versions[name] = s.stateOf(name, version), version
	}
	edit, _ := s.rules.Edit(before, after)
	edit.ID, edit.ResourceVersion = idOf(name), strconv.Itoa(version)
	return edit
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
		author, check := object.Author{Name: c.option("by", "")}, model.Check(c.number(c.option("check", "0")))
		author.User = c.option("user", "")
		manager := c.option("manager", "kubectl")
		for _, word := range c.rest() {
			name, version := s.versioned(c, word)
			edit := s.plainEdit(c.verb, name, version)
			if edit.Author = author; edit.After != nil {
				edit.Manager = manager
			}
			in := s.edited(edit)
			in.Check = check
			s.step(in)
		}
	case "checked":
		s.step(model.Checked{Cascade: c.flag("cascade"), Source: s.source(c.word()), Check: model.Check(c.number(c.word()))})
	case "save":
		author, target, message := object.Author{Name: c.option("by", "")}, model.TargetID(c.word()), c.word()
		s.step(model.Save{ID: model.SaveID(message), Target: target, Author: author, Message: message})
	case "listed":
		s.listed(c)
	case "replayed":
		s.replay(c)
	case "delivered":
		for ; len(s.unseen) > 0; s.unseen = s.unseen[1:] {
			s.step(s.unseen[0])
		}
	case "relisting":
		s.step(model.Relisting{Source: s.source(c.word())})
	case "restored":
		s.version = 1
		s.step(model.Rewound{Source: s.source(c.word())})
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
			s.t.Fatalf("no direct read is under way, after:\n%s", s.out.String())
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
	in.Managed = map[object.ID]bool{}
	for _, id := range idsOf(c.list("managed")) {
		in.Managed[id] = true
	}
	generations := s.generations[in.Source]
	if c.flag("stale") {
		generations = generations[:len(generations)-1]
	}
	if len(in.Vanished) > 0 {
		s.version++
	}
	in.Type = typeOf(kindOf(in.Collection))
	in.Generation, in.Position = generations[len(generations)-1], s.position()
	in.Contents.Unmirrored = idsOf(c.list("unmirrored"))
	in.Contents.Objects = s.liveStates(kindOf(in.Collection))
	for _, name := range c.rest() {
		in.Contents.Objects = append(in.Contents.Objects, s.stateOf(name, cmp.Or(s.versions[name], 1)))
	}
	s.step(in)
}
