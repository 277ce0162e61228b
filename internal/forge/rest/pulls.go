package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"backflow.dev/backflow/internal/forge"
)

// What can stand in the way on any host.
var (
	ErrArchived  = errors.New("the repository is archived; unarchive it, or correct spec.url")
	ErrTurnedOff = errors.New("the repository takes no pull requests; turn them on in its settings")
	ErrNoMethod  = errors.New("the repository allows no merge method for the branch; allow one in its settings, or turn off spec.pullRequest.autoMerge")
	ErrOtherHead = errors.New("the pull request does not end in the commit that was pushed; if somebody else pushed to it, merge it by hand")
)

// UnlessEnded passes on the outcome of a change to a pull request. If the host
// refused it and the pull request is merged, closed or deleted, it returns that instead.
func UnlessEnded(ctx context.Context, f forge.Forge, number int, changed forge.PullRequest, err error) (forge.PullRequest, error) {
	if Is(err, http.StatusNotFound, http.StatusPreconditionFailed, http.StatusUnprocessableEntity) {
		if now, err := f.Get(ctx, number); err != nil || now.State != forge.Open {
			return now, err
		}
	}
	return changed, err
}

// Absent tells whether err means that a pull request does not exist. Hosts also answer 404 when
// access is lost or pull requests are turned off, so that counts only while their list can be read.
// The error is nil if it is absent, and otherwise the one to report.
func (c *Client) Absent(ctx context.Context, err error, list string) (bool, error) {
	if !Is(err, http.StatusNotFound) {
		return false, err
	}
	err = c.Call(ctx, http.MethodGet, list, nil, new([]struct{}))
	return err == nil, err
}

// Probe asks for a pull request from a branch into itself, which no host makes. Hosts look at the
// credentials before the branches, and have no other way to tell what every kind of token may do.
func (c *Client) Probe(ctx context.Context, address string, body any) error {
	err := c.Call(ctx, http.MethodPost, address, body, nil)
	if Is(err, http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity) {
		return nil
	}
	return err
}

// Settle repeats try for some seconds while it reports that the host is not ready, and returns its last error.
// Hosts take in a push, and find out whether it can be merged, in the background.
func Settle(ctx context.Context, try func() (again bool, err error)) error {
	for wait := 100 * time.Millisecond; ; wait *= 2 {
		again, err := try()
		if !again || wait > 4*time.Second {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

// RequestReviews asks users, and teams written as org/team, in the way that GitHub and Gitea share.
// Each has a request of its own, since one unknown name fails a whole request.
func (c *Client) RequestReviews(ctx context.Context, pull, owner string, reviewers []string) (failed error) {
	for _, reviewer := range reviewers {
		body := map[string][]string{"reviewers": {reviewer}}
		if org, team, ok := strings.Cut(reviewer, "/"); ok {
			if !strings.EqualFold(org, owner) {
				failed = Join(failed, fmt.Errorf("%q is no team of %s, which owns the repository; correct spec.pullRequest.reviewers", reviewer, owner))
				continue
			}
			body = map[string][]string{"team_reviewers": {team}}
		}
		err := c.Call(ctx, http.MethodPost, pull+"/requested_reviewers", body, nil)
		remedy := fmt.Sprintf("check that %q in spec.pullRequest.reviewers has access to the repository and is not the pull request's author", reviewer)
		if Says(err, "could not resolve to a node") { // GitHub's words for a team that the credentials cannot see
			remedy = fmt.Sprintf("to ask the team %q for a review, let the credentials read the organization's members", reviewer)
		}
		failed = Join(failed, Advise(err, remedy, http.StatusNotFound, http.StatusUnprocessableEntity))
	}
	return failed
}
