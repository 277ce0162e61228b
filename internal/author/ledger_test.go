package author_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"backflow.dev/backflow/internal/author"
	"backflow.dev/backflow/internal/object"
)

// state is an object with the UID u, at a version.
func state(version int, spec string) string {
	return fmt.Sprintf(`{"metadata":{"name":"a","uid":"u","resourceVersion":"%d"},"spec":{%s}}`, version, spec)
}

// review is a user's attempt. An empty before is a creation, and an empty after a deletion.
func review(user, before, after string) *admissionv1.AdmissionRequest {
	r := &admissionv1.AdmissionRequest{
		Operation: admissionv1.Update, UserInfo: authenticationv1.UserInfo{Username: user},
		OldObject: runtime.RawExtension{Raw: []byte(before)}, Object: runtime.RawExtension{Raw: []byte(after)},
	}
	if before == "" {
		r.Operation = admissionv1.Create
	} else if after == "" {
		r.Operation = admissionv1.Delete
	}
	return r
}

func aliceScales(to int) *admissionv1.AdmissionRequest {
	r := review("alice", state(1, `"replicas":1`), state(1, fmt.Sprintf(`"replicas":%d`, to)))
	r.SubResource = "scale"
	return r
}

func dry(r *admissionv1.AdmissionRequest) *admissionv1.AdmissionRequest {
	r.DryRun = new(true)
	return r
}

type fixture struct {
	*author.Ledger
	t    *testing.T
	last author.Outcome
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.Ledger = author.NewLedger(func(outcome author.Outcome) { f.last = outcome })
	return f
}

func (f *fixture) add(reviews ...*admissionv1.AdmissionRequest) {
	for _, r := range reviews {
		if record, _ := (author.Mapping{}).Record(r); record != nil {
			f.Add(*record)
		}
	}
}

// expect takes the user of an event, or the outcome if it should have none.
func (f *fixture) expect(before, after, want string) {
	f.t.Helper()
	decode := func(raw string) *object.Object {
		if raw == "" {
			return nil
		}
		o, err := object.Decode(&object.Type{}, []byte(raw))
		if err != nil {
			f.t.Fatal(err)
		}
		return o
	}
	got := f.Origin(decode(before), decode(after)).Author.User
	if f.last != author.Named {
		got += string(f.last)
	}
	if got != want {
		f.t.Errorf("got %s, want %s", got, want)
	}
}

func TestJoin(t *testing.T) {
	one, two, stored := state(1, `"replicas":1`), state(1, `"replicas":2`), state(2, `"replicas":2`)
	managed := func(raw, manager string) string {
		return strings.Replace(raw, `"uid"`, `"managedFields":[{"manager":"`+manager+`"}],"uid"`, 1)
	}
	deleting := strings.Replace(one, `"uid"`, `"deletionTimestamp":"2026-01-01T00:00:00Z","uid"`, 1)
	type reviews = []*admissionv1.AdmissionRequest
	for name, c := range map[string]struct {
		reviews             reviews
		before, after, want string
	}{
		"creation":             {reviews{review("alice", "", one)}, "", one, "alice"},
		"update":               {reviews{review("alice", one, two)}, one, stored, "alice"},
		"deletion":             {reviews{review("alice", one, "")}, one, "", "alice"},
		"scaling":              {reviews{aliceScales(2)}, one, stored, "alice"},
		"reviewed twice":       {reviews{review("alice", one, two), review("alice", one, two)}, one, stored, "alice"},
		"a dry run beside":     {reviews{dry(review("bob", one, two)), review("alice", one, two)}, one, stored, "alice"},
		"a loser beside":       {reviews{review("alice", one, two), review("bob", one, state(1, ""))}, one, stored, "alice"},
		"another manager lost": {reviews{review("alice", one, managed(two, "a")), review("bob", one, managed(two, "b"))}, one, managed(stored, "a"), "alice"},
		"an empty list":        {reviews{review("alice", one, state(1, `"l":[]`))}, one, state(2, `"l":null`), "alice"},

		"two users":            {reviews{review("alice", one, two), review("bob", one, two), review("bob", one, two)}, one, stored, "ambiguous"},
		"two deleters":         {reviews{review("alice", one, ""), review("bob", one, "")}, one, "", "ambiguous"},
		"two creators":         {reviews{review("alice", "", one), review("bob", "", one)}, "", one, "ambiguous"},
		"a scaling and a peer": {reviews{aliceScales(2), review("bob", one, two)}, one, stored, "ambiguous"},

		"only a dry run":        {reviews{dry(review("alice", one, two))}, one, stored, "unseen"},
		"another base":          {reviews{review("alice", state(0, `"replicas":1`), two)}, one, stored, "unseen"},
		"another object":        {reviews{review("alice", strings.Replace(one, `"u"`, `"v"`, 1), two)}, one, stored, "unseen"},
		"an earlier deletion":   {reviews{review("alice", one, "")}, stored, "", "unseen"},
		"a repeated deletion":   {reviews{review("bob", deleting, "")}, deleting, "", "unseen"},
		"another count":         {reviews{aliceScales(3)}, one, stored, "unseen"},
		"more than the count":   {reviews{aliceScales(2)}, one, state(2, `"replicas":2,"paused":true`), "unseen"},
		"a count and a removal": {reviews{aliceScales(2)}, state(1, `"replicas":1,"paused":true`), stored, "unseen"},
		"malformed":             {reviews{review("alice", one, "[1"), review("alice", "7", two), review("", one, two)}, one, stored, "unseen"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.add(c.reviews...)
			f.expect(c.before, c.after, c.want)
		})
	}
}

func TestARecordHoldsNothingOfTheObject(t *testing.T) {
	record, ok := author.Mapping{}.Record(review("alice", state(1, `"password":"old-marker"`), state(1, `"password":"new-marker"`)))
	if text, err := json.Marshal(record); !ok || err != nil || strings.Contains(string(text), "marker") {
		t.Errorf("the record is %s, %t, %v", text, ok, err)
	}
}

func TestCreator(t *testing.T) {
	if _, known := (*author.Ledger)(nil).Creator("u"); known {
		t.Error("no ledger knows a creator")
	}
	f := newFixture(t)
	f.add(review("alice", "", state(1, "")))
	if creator, known := f.Creator("u"); !known || creator.User != "alice" {
		t.Errorf("the creator is %v, %t", creator, known)
	}
	for i := range 1 << 15 {
		f.Add(author.Record{Key: author.Key{byte(i), byte(i >> 8)}})
	}
	if _, known := f.Creator("u"); known {
		t.Error("a full ledger kept its oldest record")
	}
}

func TestAFailedAttemptExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, last := newFixture(t), state(1, "")
		f.add(review("bob", last, ""))
		time.Sleep(time.Hour)
		f.expect(last, "", "unseen")
		f.add(review("alice", last, ""))
		f.expect(last, "", "alice")
	})
}
