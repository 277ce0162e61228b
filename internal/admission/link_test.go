package admission

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"backflow.dev/backflow/internal/author"
)

// remote is the far end of a link.
type remote struct {
	leads bool

	mu sync.Mutex
	// takes is how long it takes to answer.
	takes            time.Duration
	records, givenUp int
}

func (r *remote) post(ctx context.Context, n note) (*verdict, error) {
	var takes time.Duration
	r.locked(func() { takes = r.takes })
	select {
	case <-ctx.Done():
		return nil, errors.New("no answer")
	case <-time.After(takes):
	}
	if n.Record != nil {
		r.locked(func() { r.records++ })
	}
	if !r.leads {
		return nil, nil
	}
	return &verdict{Warnings: []string{"careful"}}, nil
}

func (r *remote) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func TestAWriteDoesNotWaitForAReplicaThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, standby := &remote{leads: true}, &remote{}
		p := &peers{links: map[string]*link{}}
		for name, r := range map[string]*remote{"leader": leader, "standby": standby} {
			p.links[name] = openLink(r.post, func(error) { r.locked(func() { r.givenUp++ }) })
			defer p.links[name].close()
		}
		write := note{Record: &author.Record{}, Warn: &admissionv1.AdmissionRequest{}}
		expect := func(when string, n note, wait time.Duration, warnings ...string) {
			t.Helper()
			start := time.Now()
			if v := p.ask(t.Context(), n); time.Since(start) != wait || !slices.Equal(v.Warnings, warnings) {
				t.Errorf("%s, a write waited %v for %q; want %v and %q", when, time.Since(start), v.Warnings, wait, warnings)
			}
		}
		slowDown := func(r *remote, takes time.Duration) {
			synctest.Wait()
			r.locked(func() { r.takes = takes })
		}

		expect("with all well", write, 0, "careful")
		slowDown(standby, time.Hour)
		expect("when a standby hangs", write, 0, "careful")

		slowDown(leader, time.Second)
		expect("when the leader turns slow", write, patience)
		synctest.Wait()
		expect("once that is known", write, 0)
		expect("for an applier", note{Keep: write.Warn}, time.Second, "careful")
		time.Sleep(time.Minute)
		leader.locked(func() {
			if leader.records != 4 || leader.givenUp != 0 {
				t.Errorf("the slow leader got %d of 4 records, and was given up %d times", leader.records, leader.givenUp)
			}
		})

		slowDown(leader, time.Hour)
		time.Sleep(time.Minute)
		expect("when the leader has hung for long", note{Keep: write.Warn}, 0)
		standby.locked(func() {
			if standby.givenUp != 1 {
				t.Errorf("the standby was given up %d times", standby.givenUp)
			}
		})

		slowDown(leader, 0)
		time.Sleep(reviewTimeout + probeInterval)
		synctest.Wait()
		expect("when it is back", write, 0, "careful")
	})
}
