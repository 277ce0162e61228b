package watch

import (
	"strconv"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/object"
)

func TestOnlyTheLatestEvictionsAreKept(t *testing.T) {
	var e evictions
	id := func(n int) object.ID { return object.ID{Name: strconv.Itoa(n)} }
	for n := range 2 * minEvictions {
		e.note(id(n), true)
	}
	e.note(id(minEvictions+1), false)
	for n, want := range map[int]bool{0: false, minEvictions: true, minEvictions + 1: false, 2*minEvictions - 1: true} {
		if e.has(id(n)) != want {
			t.Errorf("having eviction %d is not %t", n, want)
		}
	}
}

func TestAStateKeepsNoContentOfWhatHasAController(t *testing.T) {
	o, err := object.Decode(&object.Type{}, []byte(`{"metadata":{"name":"a","ownerReferences":[{"controller":true}]},"spec":"`+strings.Repeat("x", 4096)+`"}`))
	if err != nil {
		t.Fatal(err)
	}
	s := newState()
	s.apply(s.changeOf(event{object: o}))
	if size := s.objects[o.ID].Size(); size == 0 || size > 1024 {
		t.Errorf("it keeps %d bytes", size)
	}
}
