package worker

import (
	"maps"
	"slices"
	"sync"
	"time"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
)

// maxRest bounds how long a branch waits for the others of its repository.
const maxRest = time.Minute

// pace spaces the pushes of all branches of one repository, as far as its host asks for that. A branch rests after its
// push, so the first push after a quiet time never waits.
type pace struct {
	mu sync.Mutex
	// restUntil is when the rests that were handed out so far will have ended, by repository.
	restUntil map[string]time.Time
}

// charge counts a push, and returns how long its branch is to rest.
func (p *pace) charge(u gitrepo.URL, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.restUntil == nil {
		p.restUntil = map[string]time.Time{}
	}
	maps.DeleteFunc(p.restUntil, func(_ string, at time.Time) bool { return !at.After(now) })
	rest := min(max(0, p.restUntil[u.Repository()].Sub(now))+u.PushGap(), maxRest)
	p.restUntil[u.Repository()] = now.Add(rest)
	return rest
}

// paced adds the waits that the host wants. A push that lost a race is free, or a busy branch would never get one through.
func (w *writer) paced(j *job, result model.Published) model.Published {
	result.Pause = w.repo.Pause()
	sent := result.Outcome != model.PushBehind && result.Outcome != model.PushFailed
	if sent && slices.ContainsFunc(result.Commits, func(c model.CommitResult) bool { return c.Revision != "" }) {
		result.Rest = w.pace.charge(j.branch.Remote.URL, time.Now())
	}
	return result
}
