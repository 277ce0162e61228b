package model_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Each letter is an edit, a deletion or a sweep, at the versions 1 and on. A capital one is refused.
func TestACommitClaimsNoDeletionThatWasRefused(t *testing.T) {
	for writes, want := range map[string]string{
		"ede": "1..3", "EdE": "1..3", "eDe": "1..1 3..3", "Dee": "2..3", "eeD": "1..2", "eDDde": "1..1 4..5", "D": "", "s": "..1", "S": "",
	} {
		commit := model.Commit{Covers: []model.Coverage{{First: "1", Last: strconv.Itoa(len(writes))}}}
		verdicts := make([]model.Verdict, len(writes))
		for i, letter := range strings.ToLower(writes) {
			w := model.Write{Edit: &object.Edit{ResourceVersion: strconv.Itoa(i + 1)}}
			switch letter {
			case 'e':
				w.Edit.After = &object.Object{}
			case 's':
				w, commit.Covers[0].First = model.Write{Sweep: []object.ID{{Name: "a"}}}, ""
			}
			if commit.Writes = append(commit.Writes, w); byte(letter) != writes[i] {
				verdicts[i].Refused = []model.Problem{{}}
			}
		}
		var got []string
		for _, r := range commit.Held(verdicts) {
			got = append(got, fmt.Sprintf("%s..%s", r.First, r.Last))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s holds %q, want %q", writes, got, want)
		}
	}
}
