package worker

import (
	"fmt"
	"testing"
	"time"

	"backflow.dev/backflow/internal/object"
)

func TestUnmirroredEditsAreToldSparingly(t *testing.T) {
	u, now, alice := newUnmirrored(), time.Now(), object.Author{User: "alice"}
	note := func(name string, after time.Duration) bool {
		return u.note(unmirroredEdit{id: object.ID{Kind: "ConfigMap", Name: name}, author: alice, why: "is managed by Helm", made: now.Add(after)})
	}
	if !note("a", 0) || note("a", time.Second) || !note("a", unmirroredPause) {
		t.Error("an object does not get one Event for each pause")
	}
	if told := u.take(object.Author{User: "bob"}, now); len(told) > 0 {
		t.Errorf("bob is told of %q", told)
	}
	if first, second := u.take(alice, now), u.take(alice, now); len(first) != 1 || len(second) != 0 {
		t.Errorf("alice is told of %q, and then of %q", first, second)
	}
	events := 0
	for i := range 1000 {
		if note(fmt.Sprint(i), time.Hour) {
			events++
		}
	}
	if events > maxUnmirrored || len(u.edits) > maxUnmirrored {
		t.Errorf("a flood gives %d Events, and leaves %d edits", events, len(u.edits))
	}
	if told := u.take(alice, now.Add(time.Hour+unmirroredMemory)); len(told) > 0 {
		t.Errorf("alice is told of old edits: %q", told)
	}
}
