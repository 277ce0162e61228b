package mirror

import "time"

// request runs one effect of some kind at a time, with a pause after each failure.
type request struct {
	id       uint64 // zero unless one is under way
	failures int
	retryAt  time.Time
}

func (r *request) idle(now time.Time) bool { return r.id == 0 && !r.retryAt.After(now) }

// answered reports whether an answer is to the request under way, which it then ends.
func (r *request) answered(id uint64, err error, now time.Time) bool {
	switch {
	case id != r.id || id == 0:
		return false
	case err != nil:
		*r = request{failures: r.failures + 1, retryAt: now.Add(backoff(r.failures + 1))}
	default:
		*r = request{}
	}
	return true
}

// backoff is the pause after the given number of failures in a row.
func backoff(failures int) time.Duration {
	const first, longest = 250 * time.Millisecond, 15 * time.Second
	return min(first<<min(failures-1, 8), longest)
}
