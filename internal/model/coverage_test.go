package model_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Each letter is a write, at the versions 1 and on: an edit that follows the
// last, one that comes after a gap, a refused one, a conflict, or a sweep.
func TestACommitClaimsOnlyWhatItHolds(t *testing.T) {
	for writes, want := range map[string]string{
		"eee": "1..3", "ere": "1..1 3..3", "cee": "2..3", "eer": "1..2", "ercee": "1..1 4..5", "eege": "1..2 3..4", "r": "", "s": "",
	} {
		var commit model.Commit
		verdicts := make([]model.Verdict, len(writes))
		for i, letter := range writes {
			w := model.Write{Edit: &object.Edit{ResourceVersion: strconv.Itoa(i + 1)}, Follows: letter != 'g'}
			switch letter {
			case 'r':
				verdicts[i].Refused = []model.Problem{{}}
			case 'c':
				verdicts[i].Conflict = true
			case 's':
				w = model.Write{Sweep: []object.ID{{Name: "a"}}}
			}
			commit.Writes = append(commit.Writes, w)
		}
		var got []string
		for _, r := range commit.Covers(verdicts) {
			got = append(got, fmt.Sprintf("%s..%s", r.First, r.Last))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s holds %q, want %q", writes, got, want)
		}
	}
}
