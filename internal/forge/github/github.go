// Package github is the forge.Forge for GitHub and GitHub Enterprise.
package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/forge"
	"backflow.dev/backflow/internal/forge/rest"
	"backflow.dev/backflow/internal/gitrepo"
)

const needs = "are valid and may write the repository's pull requests and contents (a classic token needs the scope repo)"

type repository struct {
	api               *rest.Client
	address, graphQL  string
	owner, name, base string
}

// New returns the pull requests into the remote's branch. The path is owner/name.
func New(remote gitrepo.Remote, api *url.URL, path string) (forge.Forge, error) {
	client, err := rest.New(remote, gitrepo.API{URL: api, TakesApp: true}, needs)
	if err != nil {
		return nil, err
	}
	owner, name, _ := strings.Cut(path, "/")
	return &repository{
		api: client, owner: owner, name: name, base: remote.Branch,
		address: api.String() + "/repos/" + url.PathEscape(owner) + "/" + url.PathEscape(name),
		// GitHub Enterprise Server has /api/graphql beside /api/v3.
		graphQL: strings.TrimSuffix(api.String(), "/v3") + "/graphql",
	}, nil
}

type pull struct {
	Number     int
	URL        string `json:"html_url"`
	Title      string
	State      forge.State
	MergedAt   string `json:"merged_at"`
	Head, Base struct {
		Ref, SHA string
		Repo     struct{ ID int64 }
	}
}

// change is the body of a request. What is empty stays as it is.
type change struct {
	Title string      `json:"title,omitempty"`
	Body  *string     `json:"body,omitempty"`
	Head  string      `json:"head,omitempty"`
	Base  string      `json:"base,omitempty"`
	State forge.State `json:"state,omitempty"`
}

func (r *repository) Check(ctx context.Context) error {
	repo := struct {
		Archived    bool
		HasPulls    bool `json:"has_pull_requests"`
		Permissions struct{ Pull, Push bool }
	}{HasPulls: true}
	switch err := r.api.Call(ctx, http.MethodGet, r.address, nil, &repo); {
	case err != nil:
		return err
	case repo.Archived:
		return rest.ErrArchived
	case !repo.HasPulls:
		return rest.ErrTurnedOff
	case repo.Permissions.Pull && !repo.Permissions.Push: // for an App, both are false whatever it may do
		return r.api.Denied("the user may only read the repository")
	}
	return r.api.Probe(ctx, r.address+"/pulls", change{Title: "Check access", Head: r.base, Base: r.base})
}

func (r *repository) Find(ctx context.Context, head string) (forge.PullRequest, error) {
	query := url.Values{"head": {r.owner + ":" + head}, "base": {r.base}, "state": {"all"}, "sort": {"created"}, "direction": {"desc"}}
	p, err := rest.Search(ctx, r.api, r.address+"/pulls?"+query.Encode(), func(p pull) bool {
		// The owner may have a fork too.
		return p.Head.Ref == head && p.Base.Ref == r.base && p.Head.Repo.ID == p.Base.Repo.ID
	})
	if err != nil || p.Number == 0 {
		return forge.PullRequest{}, err
	}
	return r.convert(p)
}

func (r *repository) Get(ctx context.Context, number int) (forge.PullRequest, error) {
	p, err := r.call(ctx, http.MethodGet, r.pull(number), nil)
	if deleted, err := r.api.Absent(ctx, err, r.address+"/pulls?per_page=1"); !deleted {
		return p, err
	}
	return forge.PullRequest{Number: number, State: forge.Closed}, nil
}

func (r *repository) Open(ctx context.Context, head string, text forge.Text) (forge.PullRequest, error) {
	return r.call(ctx, http.MethodPost, r.address+"/pulls", change{Title: text.Title, Body: &text.Body, Head: head, Base: r.base})
}

func (r *repository) Update(ctx context.Context, number int, text forge.Text) (forge.PullRequest, error) {
	p, err := r.call(ctx, http.MethodPatch, r.pull(number), change{Title: text.Title, Body: &text.Body})
	return rest.UnlessEnded(ctx, r, number, p, err)
}

func (r *repository) Close(ctx context.Context, number int) error {
	p, err := r.call(ctx, http.MethodPatch, r.pull(number), change{State: forge.Closed})
	_, err = rest.UnlessEnded(ctx, r, number, p, err)
	return err
}

func (r *repository) Announce(ctx context.Context, number int, labels, reviewers []string) (err error) {
	if len(labels) > 0 {
		// GitHub creates those that the repository lacks.
		err = r.api.Call(ctx, http.MethodPost, fmt.Sprintf("%s/issues/%d/labels", r.address, number), map[string][]string{"labels": labels}, nil)
		err = rest.Advise(err, "correct spec.pullRequest.labels", http.StatusUnprocessableEntity)
	}
	return rest.Join(err, r.api.RequestReviews(ctx, r.pull(number), r.owner, reviewers))
}

func (r *repository) pull(number int) string { return r.address + "/pulls/" + strconv.Itoa(number) }

// call makes a request that is answered with a pull request.
func (r *repository) call(ctx context.Context, method, address string, body any) (forge.PullRequest, error) {
	var p pull
	if err := r.api.Call(ctx, method, address, body, &p); err != nil {
		return forge.PullRequest{}, err
	}
	return r.convert(p)
}

func (r *repository) convert(p pull) (forge.PullRequest, error) {
	if p.Number == 0 || p.State != forge.Open && p.State != forge.Closed {
		return forge.PullRequest{}, r.api.Garbled()
	}
	if p.MergedAt != "" && p.Base.Ref == r.base {
		p.State = forge.Merged
	}
	return forge.PullRequest{Number: p.Number, URL: p.URL, Title: p.Title, State: p.State, Branch: p.Head.Ref, Head: p.Head.SHA}, nil
}
