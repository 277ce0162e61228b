// Package gitea is the forge.Forge for Gitea and Forgejo.
package gitea

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/forge"
	"backflow.dev/backflow/internal/forge/rest"
	"backflow.dev/backflow/internal/gitrepo"
)

const needs = "are valid and may write to the repository (a token needs the scope write:repository, and write:issue for labels)"

type repository struct {
	api                  *rest.Client
	address, owner, base string
}

// New returns the pull requests into the remote's branch. The path is owner/name.
func New(remote gitrepo.Remote, api *url.URL, path string) (forge.Forge, error) {
	client, err := rest.New(remote, gitrepo.API{URL: api, TakesPassword: true}, needs)
	if err != nil {
		return nil, err
	}
	owner, name, _ := strings.Cut(path, "/")
	return &repository{api: client, address: api.String() + "/repos/" + url.PathEscape(owner) + "/" + url.PathEscape(name), owner: owner, base: remote.Branch}, nil
}

type pull struct {
	Number     int
	URL        string `json:"html_url"`
	Title      string
	State      forge.State
	Merged     bool
	Head, Base struct {
		// Label is the branch's name. Unlike ref, it stays when the branch is deleted.
		Label, SHA string
		Repo       int64 `json:"repo_id"`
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
	var repo struct {
		Archived, Mirror, Empty bool
		HasPulls                bool `json:"has_pull_requests"`
		Permissions             struct{ Push bool }
	}
	switch err := r.api.Call(ctx, http.MethodGet, r.address, nil, &repo); {
	case err != nil:
		return err
	case repo.Archived:
		return rest.ErrArchived
	case !repo.HasPulls || repo.Mirror:
		return rest.ErrTurnedOff
	case !repo.Permissions.Push:
		return r.api.Denied("the user may only read the repository")
	case repo.Empty: // it answers 404 to all about pull requests until the first push
		return nil
	}
	return r.api.Probe(ctx, r.address+"/pulls", change{Title: "Check access", Head: r.base, Base: r.base})
}

func (r *repository) Find(ctx context.Context, head string) (forge.PullRequest, error) {
	// The list has no filter for the head, and this gives the oldest that matches.
	var first pull
	err := r.api.Call(ctx, http.MethodGet, r.address+"/pulls/"+url.PathEscape(r.base)+"/"+url.PathEscape(head), nil, &first)
	if none, err := r.absent(ctx, err); none || err != nil {
		return forge.PullRequest{}, err
	}
	if first.State != forge.Closed {
		return r.convert(ctx, first)
	}
	// Somebody may have opened another since. The list starts with the newest.
	newest, err := rest.Search(ctx, r.api, r.address+"/pulls?state=all&limit=50&base_branch="+url.QueryEscape(r.base), func(p pull) bool {
		return p.Number <= first.Number || p.Head.Label == head && p.Base.Label == r.base && p.Head.Repo == p.Base.Repo
	})
	if err != nil {
		return forge.PullRequest{}, err
	}
	if newest.Number <= first.Number {
		newest = first
	}
	return r.convert(ctx, newest)
}

func (r *repository) Get(ctx context.Context, number int) (forge.PullRequest, error) {
	var p pull
	switch deleted, err := r.absent(ctx, r.api.Call(ctx, http.MethodGet, r.pull(number), nil, &p)); {
	case err != nil:
		return forge.PullRequest{}, err
	case deleted:
		return forge.PullRequest{Number: number, State: forge.Closed}, nil
	}
	return r.convert(ctx, p)
}

func (r *repository) Open(ctx context.Context, head string, text forge.Text) (forge.PullRequest, error) {
	p, err := r.call(ctx, http.MethodPost, r.address+"/pulls", change{Title: text.Title, Body: &text.Body, Head: head, Base: r.base})
	if noBranch, _ := r.absent(ctx, err); noBranch {
		err = rest.Advise(err, fmt.Sprintf("check that the branches %s and %s exist", r.base, head), http.StatusNotFound)
	}
	return p, err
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
	for _, name := range labels {
		err = rest.Join(err, rest.Advise(r.label(ctx, number, name), "correct spec.pullRequest.labels", http.StatusUnprocessableEntity))
	}
	return rest.Join(err, r.api.RequestReviews(ctx, r.pull(number), r.owner, reviewers))
}

// label adds a label of the repository or its organization. Gitea passes over a name that it does not know.
func (r *repository) label(ctx context.Context, number int, name string) error {
	type label struct {
		ID   int64
		Name string
	}
	address := fmt.Sprintf("%s/issues/%d/labels", r.address, number)
	var present []label
	err := r.api.Call(ctx, http.MethodPost, address, map[string][]string{"labels": {name}}, &present)
	if err != nil || slices.ContainsFunc(present, func(l label) bool { return strings.EqualFold(l.Name, name) }) {
		return err
	}
	var made label
	if err := r.api.Call(ctx, http.MethodPost, r.address+"/labels", map[string]string{"name": name, "color": "#ededed"}, &made); err != nil {
		return err
	}
	return r.api.Call(ctx, http.MethodPost, address, map[string][]int64{"labels": {made.ID}}, nil)
}

func (r *repository) pull(number int) string { return r.address + "/pulls/" + strconv.Itoa(number) }

func (r *repository) absent(ctx context.Context, err error) (bool, error) {
	return r.api.Absent(ctx, err, r.address+"/pulls?limit=1")
}

// call makes a request that is answered with a pull request.
func (r *repository) call(ctx context.Context, method, address string, body any) (forge.PullRequest, error) {
	var p pull
	if err := r.api.Call(ctx, method, address, body, &p); err != nil {
		return forge.PullRequest{}, err
	}
	return r.convert(ctx, p)
}

func (r *repository) convert(ctx context.Context, p pull) (_ forge.PullRequest, err error) {
	if p.Number == 0 || p.State != forge.Open && p.State != forge.Closed {
		return forge.PullRequest{}, r.api.Garbled()
	}
	if p.Merged && p.Base.Label == r.base {
		p.State = forge.Merged
	}
	// The commit in the answer is the branch's, even after the pull request has ended.
	if p.State != forge.Open {
		if p.Head.SHA, err = r.head(ctx, p.Number); err != nil {
			return forge.PullRequest{}, err
		}
	}
	return forge.PullRequest{Number: p.Number, URL: p.URL, Title: p.Title, State: p.State, Branch: p.Head.Label, Head: p.Head.SHA}, nil
}

// head reads the pull request's own reference, which follows the branch in the background while it is open.
func (r *repository) head(ctx context.Context, number int) (string, error) {
	var refs []struct{ Object struct{ SHA string } }
	if err := r.api.Call(ctx, http.MethodGet, fmt.Sprintf("%s/git/refs/pull/%d/head", r.address, number), nil, &refs); err != nil {
		return "", err
	}
	if len(refs) != 1 {
		return "", r.api.Garbled()
	}
	return refs[0].Object.SHA, nil
}
