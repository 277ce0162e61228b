package journal

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

var (
	shop = Key{Target: types.NamespacedName{Namespace: "shop", Name: "shop"}, Owner: "owner", Fingerprint: "print"}
	web  = object.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
)

const deployments = "deployments.apps/shop"

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t rapid.TB, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func pack(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.Bytes()
}

func unpack(t *testing.T, data []byte) string {
	r, err := gzip.NewReader(bytes.NewReader(data))
	must(t, err)
	text, err := io.ReadAll(r)
	must(t, err)
	return string(text)
}

// golden is what users have in their clusters. It must open in every later release.
func golden(t testing.TB) string {
	text, err := os.ReadFile("testdata/format2.jsonl")
	must(t, err)
	return string(text)
}

// sample is what golden holds: every field, and every value of each enumeration.
func sample() model.Journal {
	at := time.Date(2026, 3, 4, 5, 6, 7, 8, time.UTC)
	port := object.Path{{Key: "spec"}, {Key: "ports"}, {Item: []object.MergeKey{
		{Name: "port", Value: int64(80)}, {Name: "protocol", Value: "TCP", Default: true},
	}}, {Key: "name"}}
	j := model.Journal{
		Cursors: map[model.CollectionID]model.Position{deployments: {Version: "42", Lineage: "uid"}},
		Since:   "c0ffee", Applier: "applier-uid", Recent: []model.Revision{"c0ffee"}, Prunable: []object.ID{web}, Unsettled: true,
		Entries: []model.Entry{
			{
				Op: model.Update, Stage: model.StagePushed, Version: "41", Previous: model.Position{Version: "40", Lineage: "uid"},
				Actor: model.Person, Author: object.Author{Name: "Ann", Email: "ann@example.org", User: "ann"}, Manager: "kubectl-edit",
				Arrived: at, Time: at.Truncate(time.Second),
				Deltas: []object.Delta{
					{Path: port, To: []byte(`"http"`), Depth: 2, Unit: 3, Index: 1},
					{Path: port[:2], From: []byte(`[1,2]`), To: []byte(`[2,1]`), Order: true},
				},
			},
			{Op: model.Create, Stage: model.StageQueued, Actor: model.Controller, Overwritten: []int{0}, Contested: true, Created: []byte(`{"kind":"Deployment"}`)},
			{Op: model.Delete, Stage: model.StageUnconfirmed, Actor: model.Unknown, Incomplete: true, Theirs: "d1", Round: 2},
			{Op: model.Restate, Stage: model.StageHeld, Actor: model.Applier, Problem: model.Problem{Lacks: model.LacksApply}},
			{Op: model.Sweep, Stage: model.StageDiscarded},
			{Op: model.Update, Stage: model.StageStored, Problem: model.Problem{
				Object: web, File: "web.yaml", Line: 3, Reason: "why", Lacks: model.LacksKeys,
			}},
		},
	}
	for _, reason := range []model.Reason{
		model.ReasonHeld, model.ReasonUnpushed, model.ReasonMassDeletion, model.ReasonConflict, model.ReasonDrift,
		model.ReasonRejected, model.ReasonRefused, model.ReasonUnknownActor, model.ReasonApplierMismatch,
	} {
		j.Entries = append(j.Entries, model.Entry{Op: model.Delete, Stage: model.StageWaiting, Reason: reason})
	}
	for i := range j.Entries {
		j.Entries[i].Collection, j.Entries[i].Object = deployments, web
	}
	return j
}

func TestTheStoredFormat(t *testing.T) {
	got, err := decode(pack(golden(t)), shop)
	must(t, err)
	equal(t, sample(), got)

	data, _, err := encode(sample(), shop, gzip.NewWriter(nil))
	must(t, err)
	equal(t, golden(t), unpack(t, data))
}

func TestProposalsOutlastAChangeOfSpec(t *testing.T) {
	j := model.Journal{
		Cursors:   map[model.CollectionID]model.Position{},
		Proposals: []model.Proposal{{Branch: "backflow/web", Owner: object.Author{User: "ann"}, Number: 7, URL: "https://example.org/7", Head: "c0ffee", Shared: true, Left: []object.ID{web}}},
		Entries: []model.Entry{
			{Object: web, Op: model.Delete, Stage: model.StageProposed, Proposal: "backflow/web", Proposed: time.Unix(1, 0).UTC(), Message: "Retire it"},
			{Object: web, Op: model.Delete, Stage: model.StageQueued, Left: "backflow/web"},
		},
	}
	data, _, err := encode(j, shop, gzip.NewWriter(nil))
	must(t, err)
	got, err := decode(data, shop)
	must(t, err)
	equal(t, j, got)

	changed := shop
	changed.Fingerprint, j.Cursors, j.Proposals[0].Stale = "another", nil, true
	got, err = decode(data, changed)
	must(t, err)
	equal(t, j, got)
}

func TestADamagedJournalIsEmpty(t *testing.T) {
	text := golden(t)
	with := func(old, replacement string) []byte { return pack(strings.Replace(text, old, replacement, 1)) }
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"no data":                {nil, "not gzip"},
		"not packed":             {[]byte(text), "not gzip"},
		"a bomb":                 {bytes.Repeat(pack(strings.Repeat(" ", 1<<20)), 900), "more than 16 MiB"},
		"no header":              {pack("{}\n"), "no header"},
		"a later format":         {with(`"format":2,"owner":"owner"`, `"format":3,"owner":{}`), "format 3"},
		"a missing line":         {with(`"entries":15`, `"entries":16`), "15 entries in place of 16"},
		"a line of junk":         {pack(text + "junk\n"), "line 17"},
		"an operation":           {with(`"Sweep"`, `"Mop"`), "operation"},
		"a stage":                {with(`"Queued"`, `"Lost"`), "stage"},
		"an actor":               {with(`"Person"`, `"Cat"`), "actor"},
		"a reason":               {with(`"Drift"`, `"Whim"`), "reason"},
		"a lack":                 {with(`"Keys"`, `"Luck"`), "reason"},
		"a path into a list":     {with(`{"key":"spec"}`, `{"item":[{"name":"a"}]}`), "range"},
		"a depth past the path":  {with(`"depth":2`, `"depth":5`), "range"},
		"a unit past the path":   {with(`"unit":3`, `"unit":5`), "range"},
		"a negative index":       {with(`"index":1`, `"index":-1`), "range"},
		"an old value":           {with(`"[1,2]"`, `"[1,"`), "not JSON"},
		"a new value":            {with(`"[2,1]"`, `"[2,"`), "not JSON"},
		"an object that is none": {with(`"{\"kind\":\"Deployment\"}"`, `"7"`), "not JSON"},
	} {
		got, err := decode(c.data, shop)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got the error %v", name, err)
		}
		equal(t, model.Journal{}, got)
	}
}

func TestEveryTruncationIsNoticed(t *testing.T) {
	data, _, err := encode(sample(), shop, gzip.NewWriter(nil))
	must(t, err)
	for n := range data {
		if _, err := decode(data[:n], shop); err == nil {
			t.Errorf("%d of %d bytes pass for a journal", n, len(data))
		}
	}
}

func TestASecretsValuesAreNeverEncoded(t *testing.T) {
	kept := model.Entry{Object: object.ID{Kind: "Secret", Name: "db"}, Op: model.Create, Stage: model.StageQueued}
	e := kept
	e.Created = []byte(`{"data":"hunter2"}`)
	e.Deltas = []object.Delta{{Path: object.Path{{Key: "data"}}, To: []byte(`"hunter2"`)}}
	data, _, err := encode(model.Journal{Entries: []model.Entry{e}}, shop, gzip.NewWriter(nil))
	must(t, err)
	if text := unpack(t, data); strings.Contains(text, "hunter2") {
		t.Errorf("the value is in %s", text)
	}
	got, err := decode(data, shop)
	must(t, err)
	equal(t, []model.Entry{kept}, got.Entries)
}

func TestAJournalComesBackAsItWas(t *testing.T) {
	value := rapid.OneOf(
		rapid.String().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil),
	)
	mergeKey := rapid.Custom(func(t *rapid.T) object.MergeKey {
		return object.MergeKey{Name: rapid.String().Draw(t, "name"), Value: value.Draw(t, "value"), Default: rapid.Bool().Draw(t, "default")}
	})
	raw := rapid.SampledFrom([][]byte{nil, []byte(`null`), []byte(`""`), []byte(`{"a": "<\u00e9é>\n"}`), []byte(`9007199254740993`)})
	delta := rapid.Custom(func(t *rapid.T) object.Delta {
		return object.Delta{
			Path: object.Path{{Key: rapid.String().Draw(t, "key")}, {Item: rapid.SliceOfN(mergeKey, 1, 3).Draw(t, "item")}},
			From: raw.Draw(t, "from"), To: raw.Draw(t, "to"), Order: rapid.Bool().Draw(t, "order"),
			Depth: rapid.IntRange(0, 2).Draw(t, "depth"), Unit: rapid.IntRange(0, 2).Draw(t, "unit"), Index: rapid.IntMin(0).Draw(t, "index"),
		}
	})
	entry := rapid.Custom(func(t *rapid.T) model.Entry {
		e := rapid.SampledFrom(sample().Entries).Draw(t, "base")
		e.Object, e.Author = rapid.Make[object.ID]().Draw(t, "object"), rapid.Make[object.Author]().Draw(t, "author")
		e.Previous, e.Arrived = rapid.Make[model.Position]().Draw(t, "previous"), time.Unix(0, rapid.Int64().Draw(t, "arrived"))
		e.Deltas = append(rapid.SliceOfN(delta, 0, 3).Draw(t, "deltas"), object.Delta{To: []byte(`{}`)})
		return e
	})
	rapid.Check(t, func(t *rapid.T) {
		want := model.Journal{
			Cursors:  rapid.Make[map[model.CollectionID]model.Position]().Draw(t, "cursors"),
			Prunable: rapid.SliceOfN(rapid.Make[object.ID](), 1, 3).Draw(t, "prunable"),
			Since:    rapid.Make[model.Revision]().Draw(t, "since"), Unsettled: rapid.Bool().Draw(t, "unsettled"),
			Removals: []model.Removal{{Collection: deployments, Object: rapid.Make[object.ID]().Draw(t, "removed"), At: time.Unix(7, 0)}},
			Entries:  rapid.SliceOfN(entry, 1, 20).Draw(t, "entries"),
		}
		got, omitted := roundTrip(t, want)
		equal(t, want, got)
		equal(t, 0, omitted)
	})
}

func roundTrip(t rapid.TB, j model.Journal) (model.Journal, int) {
	t.Helper()
	data, omitted, err := encode(j, shop, gzip.NewWriter(nil))
	must(t, err)
	if len(data) > 768<<10 {
		t.Errorf("it takes %d bytes", len(data))
	}
	j, err = decode(data, shop)
	must(t, err)
	return j, omitted
}

// FuzzDecode takes its input as packed and as unpacked, since few mutations pass gzip's checksum.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(golden(f)))
	f.Add(pack(golden(f)))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decode(data, shop)
		first, err := parse(data, shop)
		if err != nil || len(data) > headerBytes/2 {
			return
		}
		for _, e := range first.Entries {
			for _, d := range e.Deltas {
				_, _ = d.Path[:d.Depth].String(), d.Path[:d.Unit].String()
			}
		}
		again, _ := roundTrip(t, first)
		equal(t, len(first.Entries), len(again.Entries))
	})
}
