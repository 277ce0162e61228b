package gitea

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// PullRequest is one as Gitea shows it.
type PullRequest struct {
	Number int
	// State is open or closed. One that was merged is closed.
	State string
	// Mergeable is false during a conflict, and while Gitea looks for one after a push.
	Merged, Mergeable bool
	Title, Body       string
	// Branch is the one that it is from.
	Branch string
	// Reviewers has a team as Org/team. Both lists are sorted.
	Labels, Reviewers []string
	URL               string
}

// Method is a way to merge.
type Method string

// The methods.
const (
	Merge  Method = "merge"
	Squash Method = "squash"
	Rebase Method = "rebase"
)

// PullRequests returns all of them, the oldest first.
func (r *Repo) PullRequests() (all []PullRequest, _ error) {
	const pageSize = 50
	for page := 1; ; page++ {
		var pulls []struct{ Number int }
		if err := r.call(Admin, http.MethodGet, fmt.Sprintf("/pulls?state=all&limit=%d&page=%d", pageSize, page), nil, &pulls); err != nil {
			return nil, err
		}
		// The list leaves out the teams that were asked to review.
		for _, p := range pulls {
			pull, err := r.PullRequest(p.Number)
			if err != nil {
				return nil, err
			}
			all = append(all, pull)
		}
		if len(pulls) < pageSize {
			slices.SortFunc(all, func(a, b PullRequest) int { return a.Number - b.Number })
			return all, nil
		}
	}
}

// PullRequest returns one by its number.
func (r *Repo) PullRequest(number int) (PullRequest, error) {
	var p struct {
		State, Title, Body string
		Merged, Mergeable  bool
		URL                string `json:"html_url"`
		Head               struct{ Label string }
		Labels             []struct{ Name string }
		Users              []struct{ Login string } `json:"requested_reviewers"`
		Teams              []struct{ Name string }  `json:"requested_reviewers_teams"`
	}
	if err := r.call(Admin, http.MethodGet, fmt.Sprint("/pulls/", number), nil, &p); err != nil {
		return PullRequest{}, err
	}
	pull := PullRequest{Number: number, State: p.State, Merged: p.Merged, Mergeable: p.Mergeable, Title: p.Title, Body: p.Body, Branch: p.Head.Label, URL: p.URL}
	for _, label := range p.Labels {
		pull.Labels = append(pull.Labels, label.Name)
	}
	for _, user := range p.Users {
		pull.Reviewers = append(pull.Reviewers, user.Login)
	}
	for _, team := range p.Teams {
		pull.Reviewers = append(pull.Reviewers, Org+"/"+team.Name)
	}
	slices.Sort(pull.Labels)
	slices.Sort(pull.Reviewers)
	return pull, nil
}

// Open makes a pull request into Main as Person, and returns its number.
func (r *Repo) Open(branch, title string) (int, error) {
	var pull struct{ Number int }
	err := r.call(Person, http.MethodPost, "/pulls", object{"head": branch, "base": Main, "title": title}, &pull)
	return pull.Number, err
}

// Diff returns what a pull request changes, with the latest push to it.
func (r *Repo) Diff(number int) (diff string, err error) {
	if err = r.awaitPush(number); err == nil {
		err = r.call(Person, http.MethodGet, fmt.Sprintf("/pulls/%d.diff", number), nil, &diff)
	}
	return diff, err
}

// Approve reviews a pull request as Person.
func (r *Repo) Approve(number int) error {
	return r.call(Person, http.MethodPost, fmt.Sprintf("/pulls/%d/reviews", number), object{"event": "APPROVED"}, nil)
}

// Merge merges a pull request as Person, and keeps its branch. It waits until Gitea finds it mergeable.
func (r *Repo) Merge(number int, method Method) error {
	pull, err := r.PullRequest(number)
	if err != nil {
		return err
	}
	return await(func() (bool, error) {
		if err := r.awaitHead(pull); err != nil {
			return false, err
		}
		err := r.call(Person, http.MethodPost, fmt.Sprintf("/pulls/%d/merge", number), object{"Do": method}, nil)
		return err != nil && strings.Contains(err.Error(), "try again later"), err
	})
}

// Close closes a pull request as Person, once it has the latest push, and keeps its branch.
func (r *Repo) Close(number int) error {
	if err := r.awaitPush(number); err != nil {
		return err
	}
	return r.call(Person, http.MethodPatch, fmt.Sprint("/pulls/", number), object{"state": "closed"}, nil)
}

// awaitPush waits until an open pull request has caught up with its branch, which Gitea does in the background.
func (r *Repo) awaitPush(number int) error {
	pull, err := r.PullRequest(number)
	if err != nil {
		return err
	}
	return r.awaitHead(pull)
}

// awaitHead does not ask the API, since each look there can queue another check for conflicts.
func (r *Repo) awaitHead(pull PullRequest) error {
	return await(func() (bool, error) {
		if pull.State != "open" {
			return false, nil
		}
		heads, err := r.Git("rev-parse", fmt.Sprintf("refs/pull/%d/head", pull.Number), "refs/heads/"+pull.Branch)
		if known, head, _ := strings.Cut(heads, "\n"); err == nil && known != head {
			return true, fmt.Errorf("pull request %d stays at %s, and its branch is at %s", pull.Number, known, head)
		}
		return false, err
	})
}
