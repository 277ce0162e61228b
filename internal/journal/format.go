package journal

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// format numbers the stored form, which is gzipped lines of JSON: a header, and
// then the entries in any order. It outlives releases, so it shares no type
// with the rest of the program. Format 1 is the [cursor].
const format = 2

type header struct {
	Format      int                                    `json:"format"`
	Owner       string                                 `json:"owner"`
	Fingerprint string                                 `json:"fingerprint"`
	Since       string                                 `json:"since,omitempty"`
	Base        string                                 `json:"base,omitempty"`
	Foreign     bool                                   `json:"foreign,omitempty"`
	Agreements  map[model.CollectionID]model.Agreement `json:"agreements,omitempty"`
	Unproven    []unproven                             `json:"unproven,omitempty"`
	Applier     string                                 `json:"applier,omitempty"`
	Recent      []string                               `json:"recent,omitempty"`
	Unsettled   bool                                   `json:"unsettled,omitempty"`
	Cursors     map[string]position                    `json:"cursors,omitempty"`
	Prunable    []identity                             `json:"prunable,omitempty"`
	Removals    []removal                              `json:"removals,omitempty"`
	Proposals   []proposal                             `json:"proposals,omitempty"`
	// Entries counts the lines that follow, since data that is cut between two gzip members is still valid gzip.
	Entries int `json:"entries"`
}

type position struct {
	Version string `json:"version"`
	Lineage string `json:"lineage"`
}

// identity is an object's group, kind, namespace and name.
type identity [4]string

type unproven struct {
	Collection model.CollectionID `json:"collection"`
	Object     identity           `json:"object"`
	Paths      [][]step           `json:"paths"`
}

type removal struct {
	Collection model.CollectionID `json:"collection"`
	Object     identity           `json:"object"`
	At         time.Time          `json:"at"`
}

type proposal struct {
	Branch string     `json:"branch"`
	Owner  author     `json:"owner,omitzero"`
	Number int        `json:"number,omitempty"`
	URL    string     `json:"url,omitempty"`
	Stale  bool       `json:"stale,omitempty"`
	Head   string     `json:"head,omitempty"`
	Shared bool       `json:"shared,omitempty"`
	Left   []identity `json:"left,omitempty"`
}

type entry struct {
	// Place orders the entries.
	Place      int       `json:"place"`
	Collection string    `json:"collection"`
	Object     identity  `json:"object"`
	Op         string    `json:"op"`
	Version    string    `json:"version,omitempty"`
	Previous   position  `json:"previous,omitzero"`
	Actor      string    `json:"actor,omitempty"`
	Author     author    `json:"author,omitzero"`
	Manager    string    `json:"manager,omitempty"`
	Arrived    time.Time `json:"arrived,omitzero"`
	Time       time.Time `json:"time,omitzero"`
	Stage      string    `json:"stage"`
	Reason     string    `json:"reason,omitempty"`
	Problem    problem   `json:"problem,omitzero"`
	Deltas     []delta   `json:"deltas,omitempty"`
	// Created and the values of a delta are JSON inside a string, so that they come back byte for byte.
	Created     string `json:"created,omitempty"`
	Overwritten []int  `json:"overwritten,omitempty"`
	Contested   bool   `json:"contested,omitempty"`
	Incomplete  bool   `json:"incomplete,omitempty"`
	Remade      bool   `json:"remade,omitempty"`
	Rival       bool   `json:"rival,omitempty"`
	Theirs      string `json:"theirs,omitempty"`
	Round       int    `json:"round,omitempty"`

	Proposal string    `json:"proposal,omitempty"`
	Proposed time.Time `json:"proposed,omitzero"`
	Left     string    `json:"left,omitempty"`
	Message  string    `json:"message,omitempty"`
}

type author struct {
	Name  string `json:"name,omitempty"`
	Email string `json:"email,omitempty"`
	User  string `json:"user,omitempty"`
}

type problem struct {
	Object identity `json:"object,omitzero"`
	File   string   `json:"file,omitempty"`
	Line   int      `json:"line,omitempty"`
	Reason string   `json:"reason,omitempty"`
	Lacks  string   `json:"lacks,omitempty"`
}

type delta struct {
	Path  []step `json:"path"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
	Order bool   `json:"order,omitempty"`
	Depth int    `json:"depth,omitempty"`
	Unit  int    `json:"unit,omitempty"`
	Index int    `json:"index,omitempty"`
	Taken bool   `json:"taken,omitempty"`
}

type step struct {
	Key  string     `json:"key,omitempty"`
	Item []mergeKey `json:"item,omitempty"`
}

type mergeKey struct {
	Name    string `json:"name"`
	Value   any    `json:"value"`
	Default bool   `json:"default,omitempty"`
}

func lacks() []string {
	return []string{model.LacksNothing: "", model.LacksKeys: "Keys", model.LacksApply: "Apply", model.LacksChart: "Chart", model.LacksHome: "Home", model.LacksFolder: "Folder", model.LacksPath: "Path"}
}

func storePosition(p model.Position) position { return position{p.Version, p.Lineage} }

func (p position) load() model.Position {
	return model.Position{Version: p.Version, Lineage: p.Lineage}
}

func storeID(id object.ID) identity { return identity{id.Group, id.Kind, id.Namespace, id.Name} }

func (i identity) load() object.ID {
	return object.ID{Group: i[0], Kind: i[1], Namespace: i[2], Name: i[3]}
}

func storeEntry(place int, e model.Entry) entry {
	if e.Object.IsSecret() {
		e.Deltas, e.Created = nil, nil
	}
	p := e.Problem
	return entry{
		Place: place, Collection: string(e.Collection), Object: storeID(e.Object), Op: string(e.Op),
		Version: e.Version, Previous: storePosition(e.Previous),
		Actor: string(e.Actor), Author: author{e.Author.Name, e.Author.Email, e.Author.User}, Manager: e.Manager,
		Arrived: e.Arrived, Time: e.Time, Stage: string(e.Stage), Reason: string(e.Reason),
		Problem: problem{storeID(p.Object), p.File, p.Line, p.Reason, lacks()[p.Lacks]},
		Deltas:  convert(e.Deltas, storeDelta), Created: string(e.Created), Overwritten: e.Overwritten, Contested: e.Contested,
		Incomplete: e.Incomplete, Remade: e.Remade, Rival: e.Rival, Theirs: string(e.Theirs), Round: e.Round,
		Proposal: e.Proposal, Proposed: e.Proposed, Message: e.Message, Left: e.Left,
	}
}

func (e entry) load() model.Entry {
	p := e.Problem
	return model.Entry{
		Collection: model.CollectionID(e.Collection), Object: e.Object.load(), Op: model.Op(e.Op),
		Version: e.Version, Previous: e.Previous.load(),
		Actor: model.Actor(e.Actor), Author: object.Author{Name: e.Author.Name, Email: e.Author.Email, User: e.Author.User},
		Manager: e.Manager, Arrived: e.Arrived, Time: e.Time, Stage: model.Stage(e.Stage), Reason: model.Reason(e.Reason),
		Problem: model.Problem{
			Object: p.Object.load(), File: p.File, Line: p.Line, Reason: p.Reason, Lacks: model.Lack(slices.Index(lacks(), p.Lacks)),
		},
		Deltas: convert(e.Deltas, delta.load), Created: loadJSON(e.Created), Overwritten: e.Overwritten, Contested: e.Contested,
		Incomplete: e.Incomplete, Remade: e.Remade, Rival: e.Rival, Theirs: model.Digest(e.Theirs), Round: e.Round,
		Proposal: e.Proposal, Proposed: e.Proposed, Message: e.Message, Left: e.Left,
	}
}

func storeProposal(p model.Proposal) proposal {
	return proposal{p.Branch, author{p.Owner.Name, p.Owner.Email, p.Owner.User}, p.Number, p.URL, p.Stale, string(p.Head), p.Shared, convert(p.Left, storeID)}
}

func (p proposal) load() model.Proposal {
	owner := object.Author{Name: p.Owner.Name, Email: p.Owner.Email, User: p.Owner.User}
	return model.Proposal{
		Branch: p.Branch, Owner: owner, Number: p.Number, URL: p.URL, Stale: p.Stale, Head: model.Revision(p.Head), Shared: p.Shared,
		Left: convert(p.Left, identity.load),
	}
}

func storeRemoval(r model.Removal) removal { return removal{r.Collection, storeID(r.Object), r.At} }

func (r removal) load() model.Removal {
	return model.Removal{Collection: r.Collection, Object: r.Object.load(), At: r.At}
}

func storeUnproven(all map[model.CollectionID]model.Unproven) (stored []unproven) {
	for _, c := range slices.Sorted(maps.Keys(all)) {
		for _, id := range slices.SortedFunc(maps.Keys(all[c]), object.ID.Compare) {
			stored = append(stored, unproven{c, storeID(id), convert(all[c][id], storePath)})
		}
	}
	return stored
}

func loadUnproven(stored []unproven) map[model.CollectionID]model.Unproven {
	if len(stored) == 0 {
		return nil
	}
	all := map[model.CollectionID]model.Unproven{}
	for _, u := range stored {
		if all[u.Collection] == nil {
			all[u.Collection] = model.Unproven{}
		}
		all[u.Collection][u.Object.load()] = convert(u.Paths, loadPath)
	}
	return all
}

func storePath(p object.Path) []step {
	return convert(p, func(s object.Step) step { return step{s.Key, convert(s.Item, storeMergeKey)} })
}

func loadPath(steps []step) object.Path {
	return convert(steps, func(s step) object.Step { return object.Step{Key: s.Key, Item: convert(s.Item, mergeKey.load)} })
}

func storeDelta(d object.Delta) delta {
	return delta{storePath(d.Path), string(d.From), string(d.To), d.Order, d.Depth, d.Unit, d.Index, d.Taken}
}

func (d delta) load() object.Delta {
	return object.Delta{
		Path: loadPath(d.Path), From: loadJSON(d.From), To: loadJSON(d.To), Order: d.Order, Depth: d.Depth, Unit: d.Unit, Index: d.Index, Taken: d.Taken,
	}
}

func storeMergeKey(k object.MergeKey) mergeKey {
	// The exponent keeps a whole float64 from coming back as an int64.
	if f, ok := k.Value.(float64); ok {
		k.Value = json.Number(strconv.FormatFloat(f, 'e', -1, 64))
	}
	return mergeKey{k.Name, k.Value, k.Default}
}

func (k mergeKey) load() object.MergeKey {
	return object.MergeKey{Name: k.Name, Value: k.Value, Default: k.Default}
}

func loadJSON(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}

// check refuses what the rest of the program could not act on. Its errors
// quote nothing, because they are shown in status.
func (e entry) check() error {
	switch {
	case !oneOf(e.Op, model.Update, model.Create, model.Delete, model.Restate, model.Sweep):
		return errors.New("its operation is unknown")
	case !oneOf(e.Stage, model.StageStored, model.StageUnconfirmed, model.StageHeld, model.StageQueued,
		model.StageProposed, model.StageWaiting, model.StageDiscarded, model.StagePushed):
		return errors.New("its stage is unknown")
	case !oneOf(e.Actor, "", model.Person, model.Applier, model.Controller, model.Stranger, model.Unknown):
		return errors.New("its actor is unknown")
	case !oneOf(e.Reason, append(model.Reasons(), "")...) || !oneOf(e.Problem.Lacks, lacks()...):
		return errors.New("its reason is unknown")
	case slices.ContainsFunc(e.Overwritten, func(i int) bool { return i < 0 || i > len(e.Deltas) }):
		return errors.New("it names a field that it does not have")
	case !absentOrJSON(e.Created) || e.Created != "" && e.Created[0] != '{':
		return errors.New("its object is not JSON")
	}
	for _, d := range e.Deltas {
		switch {
		case len(d.Path) > 0 && len(d.Path[0].Item) > 0 || min(d.Depth, d.Unit, d.Index) < 0 || max(d.Depth, d.Unit) > len(d.Path):
			return errors.New("a path is out of range")
		case !absentOrJSON(d.From) || !absentOrJSON(d.To):
			return errors.New("a value is not JSON")
		}
	}
	return nil
}

func oneOf[T ~string](text string, known ...T) bool { return slices.Contains(known, T(text)) }

func absentOrJSON(text string) bool { return text == "" || json.Valid([]byte(text)) }

func retype[B, A ~string](from []A) []B { return convert(from, func(a A) B { return B(a) }) }

// convert gives nil for an empty slice.
func convert[A, B any](from []A, f func(A) B) []B {
	to := slices.Grow([]B(nil), len(from))
	for _, a := range from {
		to = append(to, f(a))
	}
	return to
}
