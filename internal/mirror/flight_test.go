package mirror_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"backflow.dev/backflow/internal/model"
)

// A long backlog goes out in several pushes, and a snapshot stays behind all of it.
func TestBacklogIsPushedInParts(t *testing.T) {
	s := newSession(t)
	s.do("given shop cm")
	s.do("branch window=0s suspended")
	for range 1200 {
		s.do("edit cm/a")
	}
	s.do("reconcile shop")
	s.do("listed cm cm/a")
	s.do("branch")
	s.do("fetched")

	type push struct{ Edits, Snapshots int }
	var got []push
	for s.job != nil {
		var p push
		for _, commit := range s.job.(model.Publish).Commits {
			if commit.Writes[0].Edit != nil {
				p.Edits++
			} else {
				p.Snapshots++
			}
		}
		got = append(got, p)
		s.do("pushed")
	}
	if diff := cmp.Diff([]push{{500, 0}, {500, 0}, {200, 1}}, got); diff != "" {
		t.Errorf("pushes (-want +got):\n%s", diff)
	}
}
