package watch

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/object"
)

func TestAQueueWaitsForTheCheckOfADeletion(t *testing.T) {
	a, b := mirror.Source{Collection: "a"}, mirror.Source{Collection: "b"}
	var (
		deletion = mirror.Edited{Source: a, Edit: object.Edit{ID: object.ID{Name: "doomed"}}}
		same     = mirror.Progressed{Source: a}
		other    = mirror.Progressed{Source: b}
		failing  = mirror.StreamHealth{Source: a, Err: errors.New("unavailable")}
		lost     = mirror.Overflowed{Source: a, Edits: 1, Deletions: []mirror.Deletion{{Object: deletion.Edit.ID}}}
	)
	for name, test := range map[string]struct {
		limit         int
		slow, cascade bool
		want          []mirror.Input
	}{
		"everything keeps its order":     {limit: 1, want: []mirror.Input{deletion, same, other, failing}},
		"a slow check holds up only one": {limit: 1, slow: true, want: []mirror.Input{other, failing, deletion, same}},
		"a cascade is no deletion":       {limit: 1, cascade: true, want: []mirror.Input{same, other, failing}},
		"a lost deletion is checked too": {want: []mirror.Input{lost, same, other, failing}},
		"a lost cascade is no loss":      {cascade: true, want: []mirror.Input{same, other, failing}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q, c := NewQueue(test.limit), (&verifier{}).request("", nil, "")
				q.put(a, deletion, c)
				q.put(a, same)
				q.put(b, other)
				q.put(a, failing)
				next := func() []mirror.Input {
					<-q.Ready()
					return q.Drain()
				}
				got := next()
				if len(got) > 0 {
					t.Errorf("%v passed the deletion", got)
				}
				if test.slow {
					got = next()
				}
				c.decide(test.cascade)
				if diff := cmp.Diff(test.want, append(got, next()...), cmpopts.EquateErrors()); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestARecoveryWaitsBehindADeletionUntilALaterFailureVoidsIt(t *testing.T) {
	source := mirror.Source{Collection: "a"}
	var (
		deletion = mirror.Edited{Source: source, Edit: object.Edit{ID: object.ID{Name: "doomed"}}}
		failing  = mirror.StreamHealth{Source: source, Err: errors.New("unavailable")}
		working  = mirror.StreamHealth{Source: source}
	)
	for name, test := range map[string]struct{ news, before, after []mirror.Input }{
		"recovered": {
			news:   []mirror.Input{failing, working},
			before: []mirror.Input{failing}, after: []mirror.Input{deletion, working},
		},
		"failing again": {
			news:   []mirror.Input{failing, working, failing},
			before: []mirror.Input{failing, failing}, after: []mirror.Input{deletion},
		},
	} {
		t.Run(name, func(t *testing.T) {
			q, c := NewQueue(1), &check{}
			q.put(source, deletion, c)
			for _, in := range test.news {
				q.put(source, in)
			}
			if diff := cmp.Diff(test.before, q.Drain(), cmpopts.EquateErrors()); diff != "" {
				t.Errorf("before the check: %s", diff)
			}
			c.decide(false)
			if diff := cmp.Diff(test.after, q.Drain(), cmpopts.EquateErrors()); diff != "" {
				t.Errorf("after the check: %s", diff)
			}
		})
	}
}
