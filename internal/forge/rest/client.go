// Package rest is the JSON client that the hosts' packages share.
package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"backflow.dev/backflow/internal/gitrepo"
)

const timeout = 30 * time.Second

// Client calls one host's API. It is not safe for concurrent use, and its errors are as forge.Forge promises.
type Client struct {
	http *gitrepo.APIClient
	host string
	// needs says what the credentials must be allowed.
	needs string
}

// New does no I/O. Needs completes the remedy for a denial: "check that the credentials ...".
func New(remote gitrepo.Remote, api gitrepo.API, needs string) (*Client, error) {
	client, err := gitrepo.NewAPIClient(remote, api, func(next http.RoundTripper) http.RoundTripper { return &limiter{next: next} })
	if err != nil {
		return nil, err
	}
	return &Client{http: client, host: api.URL.Host, needs: needs}, nil
}

// Call sends body as JSON, and decodes a successful answer. Either may be nil.
func (c *Client) Call(ctx context.Context, method, address string, body, answer any) error {
	_, err := c.call(ctx, method, address, body, answer)
	return err
}

func (c *Client) call(ctx context.Context, method, address string, body, answer any) (_ http.Header, err error) {
	var data []byte
	if body != nil {
		if data, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	resp, err := c.http.Do(limited, method, address, data)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return nil, fmt.Errorf("%s did not answer within %v; check the server and the network", c.host, timeout)
	default:
		return nil, c.failure(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return nil, c.refusal(resp)
	}
	// A login page has status 200 too, so even an answer that nobody reads must be JSON or empty.
	if (answer != nil || resp.ContentLength != 0) && json.NewDecoder(resp.Body).Decode(&answer) != nil {
		return nil, c.Garbled()
	}
	return resp.Header, nil
}

// Search returns the first item of a list that matches, or the zero value. The address has a query.
// It counts the pages itself, so the host's links lead the credentials nowhere.
func Search[T any](ctx context.Context, c *Client, address string, matches func(T) bool) (none T, _ error) {
	const maxPages = 100
	for page := 1; page <= maxPages; page++ {
		var items []T
		header, err := c.call(ctx, http.MethodGet, address+"&page="+strconv.Itoa(page), nil, &items)
		if err != nil {
			return none, err
		}
		for _, item := range items {
			if matches(item) {
				return item, nil
			}
		}
		if len(items) == 0 || !strings.Contains(strings.Join(header.Values("Link"), ","), `rel="next"`) {
			return none, nil
		}
	}
	return none, fmt.Errorf("%s lists more than %d pages of pull requests for one branch; check spec.pullRequest.provider", c.host, maxPages)
}
