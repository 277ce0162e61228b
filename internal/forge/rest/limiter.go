package rest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"backflow.dev/backflow/internal/gitrepo"
)

// maxAnswer has room for a page of pull requests with long texts.
const maxAnswer = 16 << 20

// limiter is a transport that bounds the size of answers and obeys the host's rate limits.
type limiter struct {
	next  http.RoundTripper
	until time.Time
	// backoff is the last pause that we chose ourselves. An answer that is not throttled resets it.
	backoff time.Duration
}

func (l *limiter) RoundTrip(req *http.Request) (*http.Response, error) {
	paused := problem{
		what:   req.URL.Host + " limits the rate of requests and has asked for a pause",
		remedy: "if this lasts, use a longer spec.interval, or credentials that nothing else uses",
	}
	if time.Now().Before(l.until) {
		return nil, paused
	}
	resp, err := l.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	if err != nil {
		return nil, err
	}
	if len(body) > maxAnswer {
		return nil, problem{what: req.URL.Host + " gave an answer of more than 16 MiB", remedy: "check spec.pullRequest.apiURL"}
	}
	pause := gitrepo.AskedPause(resp.Header)
	throttled := isThrottled(resp, body, pause)
	if !throttled {
		l.backoff = 0
	} else if pause <= 0 {
		l.backoff = min(max(2*l.backoff, time.Minute), gitrepo.MaxPause)
		pause = l.backoff
	}
	l.until = time.Now().Add(pause)
	if throttled {
		return nil, paused
	}
	answer := *resp
	answer.Body, answer.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return &answer, nil
}

// isThrottled has to read GitHub's words. A secondary limit can come with
// no header, as a 403 or, from GraphQL, among the errors of a 200.
func isThrottled(resp *http.Response, body []byte, pause time.Duration) bool {
	var said complaint
	switch {
	case resp.StatusCode == http.StatusTooManyRequests, resp.StatusCode == http.StatusForbidden && pause > 0:
		return true
	case resp.StatusCode == http.StatusForbidden, strings.HasSuffix(resp.Request.URL.Path, "/graphql"):
		_ = json.Unmarshal(body, &said) // what is not JSON says nothing
	}
	words := strings.ToLower(said.String())
	return strings.Contains(words, "rate limit") || strings.Contains(words, "submitted too quickly")
}
