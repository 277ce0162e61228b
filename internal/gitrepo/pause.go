package gitrepo

import (
	"net/http"
	"strconv"
	"time"
)

// MaxPause is the longest window of any host's limits.
const MaxPause = time.Hour

// pauseReporter is a transport that passes on the pauses that answers ask for. Azure DevOps asks for them in successful ones too.
type pauseReporter struct {
	http.RoundTripper
	report func(time.Duration)
}

func (p pauseReporter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := p.RoundTripper.RoundTrip(req)
	if err == nil && (isThrottled(resp) || resp.Header.Get("Retry-After") != "") {
		p.report(AskedPause(resp.Header))
	}
	return resp, err
}

// CloseIdleConnections is called by the client's.
func (p pauseReporter) CloseIdleConnections() {
	(&http.Client{Transport: p.RoundTripper}).CloseIdleConnections()
}

// isThrottled tells a rate limit from a denial, as GitHub answers 403 to both.
func isThrottled(resp *http.Response) bool {
	return resp.StatusCode == http.StatusTooManyRequests ||
		resp.StatusCode == http.StatusForbidden && (resp.Header.Get("Retry-After") != "" || resp.Header.Get("X-Ratelimit-Remaining") == "0")
}

// AskedPause is how long the headers of an answer ask a client to wait, up to [MaxPause]. Times are read against the host's own clock.
func AskedPause(h http.Header) (pause time.Duration) {
	now, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	until := func(text string) time.Duration {
		if at, err := http.ParseTime(text); err == nil {
			return at.Sub(now)
		}
		seconds, _ := strconv.ParseUint(text, 10, 32)
		if seconds > 1e9 { // a Unix time
			return max(time.Unix(int64(seconds), 0).Sub(now), time.Second)
		}
		return time.Duration(seconds) * time.Second
	}
	for _, prefix := range []string{"X-Ratelimit-", "Ratelimit-"} {
		if h.Get(prefix+"Remaining") == "0" {
			pause = max(pause, until(h.Get(prefix+"Reset")))
		}
	}
	return min(max(pause, until(h.Get("Retry-After"))), MaxPause)
}
