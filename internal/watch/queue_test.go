package watch

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

func TestAQueueWaitsForTheCheckOfADeletion(t *testing.T) {
	a, b := model.Source{Collection: "a"}, model.Source{Collection: "b"}
	var (
		deletion = model.Edited{Source: a, Edit: object.Edit{ID: object.ID{Name: "doomed"}}}
		same     = model.Progressed{Source: a}
		other    = model.Progressed{Source: b}
		failing  = model.StreamHealth{Source: a, Err: errors.New("unavailable")}
		lost     = model.Overflowed{Source: a, Edits: 1, Deletions: []model.Deletion{{Object: deletion.Edit.ID}}}
	)
	for name, test := range map[string]struct {
		limit         int
		slow, cascade bool
		want          []model.Input
	}{
		"everything keeps its order":     {limit: 1, want: []model.Input{deletion, same, other, failing}},
		"a slow check holds up only one": {limit: 1, slow: true, want: []model.Input{other, failing, deletion, same}},
		"a cascade is no deletion":       {limit: 1, cascade: true, want: []model.Input{same, other, failing}},
		"a lost deletion is checked too": {want: []model.Input{lost, same, other, failing}},
		"a lost cascade is no loss":      {cascade: true, want: []model.Input{same, other, failing}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q, c := NewQueue(test.limit), (&verifier{}).request("", nil, "")
				q.put(a, deletion, c)
				q.put(a, same)
				q.put(b, other)
				q.put(a, failing)
				next := func() []model.Input {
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
	source := model.Source{Collection: "a"}
	var (
		deletion = model.Edited{Source: source, Edit: object.Edit{ID: object.ID{Name: "doomed"}}}
		failing  = model.StreamHealth{Source: source, Err: errors.New("unavailable")}
		working  = model.StreamHealth{Source: source}
	)
	for name, test := range map[string]struct{ news, before, after []model.Input }{
		"recovered": {
			news:   []model.Input{failing, working},
			before: []model.Input{failing}, after: []model.Input{deletion, working},
		},
		"failing again": {
			news:   []model.Input{failing, working, failing},
			before: []model.Input{failing, failing}, after: []model.Input{deletion},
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
