package mirror_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/object"
)

// Each letter is an edit, a deletion or a sweep, at the versions 1 and on. A capital one is refused.
func TestACommitClaimsNoDeletionThatWasRefused(t *testing.T) {
	for writes, want := range map[string]string{
		"ede": "1..3", "EdE": "1..3", "eDe": "1..1 3..3", "Dee": "2..3", "eeD": "1..2", "eDDde": "1..1 4..5", "D": "", "s": "..1", "S": "",
	} {
		commit := mirror.Commit{Covers: []mirror.Coverage{{First: "1", Last: strconv.Itoa(len(writes))}}}
		verdicts := make([]mirror.Verdict, len(writes))
		for i, letter := range strings.ToLower(writes) {
			w := mirror.Write{Edit: &object.Edit{ResourceVersion: strconv.Itoa(i + 1)}}
			switch letter {
			case 'e':
				w.Edit.After = stateOf("cm/a", i+1)
			case 's':
				w, commit.Covers[0].First = mirror.Write{Sweep: idsOf([]string{"cm/a"})}, ""
			}
			if commit.Writes = append(commit.Writes, w); byte(letter) != writes[i] {
				verdicts[i].Refused = []mirror.Problem{{}}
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
