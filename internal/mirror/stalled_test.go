package mirror_test

import (
	"fmt"
	"strings"
	"testing"
)

// These situations take too many steps for a script.

// printed plays lines, and returns their effects.
func (s *session) printed(lines ...string) string {
	s.out.Reset()
	for _, line := range lines {
		s.do(line)
	}
	return s.out.String()
}

func TestWindowOfAStalledApplierIsBounded(t *testing.T) {
	for name, test := range map[string]struct {
		edits  int
		format string
	}{
		"edits of one object": {100, "edit cm/a key%d=1"},
		"objects":             {4200, "create cm/new%d x=1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t)
			s.settings.ByteLimit, s.unchecked = 1<<30, true
			s.printed("branch", "given shop cm applier=argo", "argo reports manual suspended", "edit cm/a x=2")
			for n := range test.edits {
				s.do(fmt.Sprintf(test.format, n))
			}
			s.printed("wait 2s", "pushed", "argo reports fetched=c1")

			// The first edit is forgotten, and is put back all the same.
			got := s.printed("argo writes cm/a x=1", "argo reports healthy")
			if want := "  withheld cm/a: applied\n  ask argo to catch up at c1\n"; got != want {
				t.Errorf("got:\n%swant:\n%s", got, want)
			}
		})
	}
}

func TestAppliedCommitOutlastsTheKnownHeads(t *testing.T) {
	s := newSession(t)
	s.printed("given shop cm applier=argo", "argo reports manual suspended",
		"create cm/new x=1", "wait 2s", "pushed", "argo reports applied=c1")
	for n := range 300 {
		s.printed(fmt.Sprint("edit cm/a x=", n+2), "wait 2s", "pushed")
	}
	got := s.printed("refresh", "fetched", "argo reports healthy fetched="+string(s.head), "status shop")
	if strings.Contains(got, "ask") || !strings.Contains(got, "applier=manual applied=c1") {
		t.Errorf("an Application that has adopted everything is not left alone:\n%s", got)
	}
}
