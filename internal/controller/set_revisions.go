package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/coverage"
	"backflow.dev/backflow/internal/gitrepo"
)

// A repository is asked again after these times.
const (
	revisionRetry    = recheckNotReady
	revisionLifetime = 2 * time.Minute
	revisionTimeout  = 30 * time.Second
)

// revisions knows which branches the revisions of Applications name. It asks in the background, so a host that hangs holds up no other.
type revisions struct {
	ctx  context.Context
	wake func()

	mu    sync.Mutex
	known map[gitrepo.Remote]*revision
}

// revision is what a remote last said of its branch and of HEAD.
type revision struct {
	exists bool
	head   string
	// err is set until the first answer.
	err error
	// due is when to ask again, and zero while it is being asked.
	due time.Time
}

// resolver returns a [coverage.Cluster.Branch] for one reconcile, which reads each Secret once.
func (rs *revisions) resolver(ctx context.Context, s shared) func(v1alpha1.GitBranchSpec, string) (string, error) {
	type access struct {
		remote gitrepo.Remote
		err    error
	}
	known := map[string]access{}
	return func(spec v1alpha1.GitBranchSpec, name string) (string, error) {
		key := fmt.Sprint(spec.URL, spec.SecretRef, spec.Insecure)
		a, read := known[key]
		if spec.Branch = "main"; !read {
			var invalid *outcome
			if a.remote, invalid, a.err = s.remote(ctx, &v1alpha1.GitBranch{ObjectMeta: metav1.ObjectMeta{Namespace: s.judge.Namespace}, Spec: spec}); invalid != nil {
				a.err = errors.New(asRepository(invalid.message))
			}
			known[key] = a
		}
		if a.err != nil {
			return "", a.err
		}
		a.remote.Branch = cmp.Or(name, spec.Branch)
		switch found := rs.ask(a.remote); {
		case found.err != nil:
			return "", found.err
		case name == "" && found.head != "", name != "" && found.exists:
			return cmp.Or(name, found.head), nil
		}
		return "", coverage.ErrNoBranch
	}
}

func (rs *revisions) ask(remote gitrepo.Remote) revision {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	last := rs.known[remote]
	if last == nil {
		maps.DeleteFunc(rs.known, func(_ gitrepo.Remote, old *revision) bool {
			return !old.due.IsZero() && time.Since(old.due) > revisionLifetime
		})
		last = &revision{err: coverage.ErrPending, due: time.Now()}
		rs.known[remote] = last
	}
	if !last.due.IsZero() && time.Until(last.due) <= 0 {
		last.due = time.Time{}
		go rs.renew(remote, last)
	}
	return *last
}

// renew keeps an earlier answer through an outage.
func (rs *revisions) renew(remote gitrepo.Remote, last *revision) {
	ctx, cancel := context.WithTimeout(rs.ctx, revisionTimeout)
	defer cancel()
	repo := gitrepo.New(remote)
	defer repo.Close()
	exists, head, err := repo.FindBranch(ctx)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	switch {
	case err == nil:
		*last = revision{exists: exists, head: head, due: time.Now().Add(revisionLifetime)}
	case last.err != nil:
		*last = revision{err: fmt.Errorf("cannot reach %s: %w", remote.URL.Repository(), err), due: time.Now().Add(revisionRetry)}
	default:
		last.due = time.Now().Add(revisionLifetime)
	}
	last.due = last.due.Add(max(0, repo.Pause()-time.Until(last.due)))
	rs.wake()
}
