// Package gitlab is the forge.Forge for GitLab.
package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/forge"
	"backflow.dev/backflow/internal/forge/rest"
	"backflow.dev/backflow/internal/gitrepo"
)

const needs = "are a valid token with the scope api and at least the role Developer"

type project struct {
	api                 *rest.Client
	root, address, base string
}

// New returns the merge requests into the remote's branch. The path is the project's, with all its groups.
func New(remote gitrepo.Remote, api *url.URL, path string) (forge.Forge, error) {
	client, err := rest.New(remote, gitrepo.API{URL: api}, needs)
	if err != nil {
		return nil, err
	}
	return &project{api: client, root: api.String(), address: api.String() + "/projects/" + url.PathEscape(path), base: remote.Branch}, nil
}

type mergeRequest struct {
	IID               int
	URL               string `json:"web_url"`
	Title, State, SHA string
	Source            string `json:"source_branch"`
	Target            string `json:"target_branch"`
	SourceProject     int64  `json:"source_project_id"`
	TargetProject     int64  `json:"target_project_id"`
	Reviewers         []user

	MergeStatus string    `json:"detailed_merge_status"`
	AutoMerge   bool      `json:"merge_when_pipeline_succeeds"`
	Squash      bool      `json:"squash_on_merge"`
	Pipeline    *struct{} `json:"head_pipeline"`
}

type user struct{ ID int64 }

// change is the body of a request. What is empty stays as it is.
type change struct {
	Title       string  `json:"title,omitempty"`
	Description *string `json:"description,omitempty"`
	Source      string  `json:"source_branch,omitempty"`
	Target      string  `json:"target_branch,omitempty"`
	Event       string  `json:"state_event,omitempty"`
	AddLabels   string  `json:"add_labels,omitempty"`
	Reviewers   []int64 `json:"reviewer_ids,omitempty"`
}

// quickAction is the start of a line that GitLab would obey, such as /merge.
var quickAction = regexp.MustCompile(`(?m)^\r*/`)

func describe(text forge.Text) change {
	return change{Title: text.Title, Description: new(quickAction.ReplaceAllString(text.Body, `\/`))}
}

func (p *project) Check(ctx context.Context) error {
	var settings struct {
		Archived      bool
		MergeRequests string `json:"merge_requests_access_level"`
	}
	switch err := p.api.Call(ctx, http.MethodGet, p.address, nil, &settings); {
	case err != nil:
		return err
	case settings.Archived:
		return rest.ErrArchived
	case settings.MergeRequests == "disabled":
		return rest.ErrTurnedOff
	}
	return p.api.Probe(ctx, p.list(), change{Title: "Check access", Source: p.base, Target: p.base})
}

func (p *project) Find(ctx context.Context, head string) (forge.PullRequest, error) {
	query := url.Values{"source_branch": {head}, "target_branch": {p.base}, "state": {"all"}, "order_by": {"created_at"}, "sort": {"desc"}}
	m, err := rest.Search(ctx, p.api, p.list()+"?"+query.Encode(), func(m mergeRequest) bool {
		return m.Source == head && m.Target == p.base && m.SourceProject == m.TargetProject
	})
	if err != nil || m.IID == 0 {
		return forge.PullRequest{}, err
	}
	return p.convert(m)
}

func (p *project) Get(ctx context.Context, number int) (forge.PullRequest, error) {
	pull, err := p.call(ctx, http.MethodGet, p.request(number), nil)
	if deleted, err := p.api.Absent(ctx, err, p.list()+"?per_page=1"); !deleted {
		return pull, err
	}
	return forge.PullRequest{Number: number, State: forge.Closed}, nil
}

func (p *project) Open(ctx context.Context, head string, text forge.Text) (forge.PullRequest, error) {
	body := describe(text)
	body.Source, body.Target = head, p.base
	return p.call(ctx, http.MethodPost, p.list(), body)
}

func (p *project) Update(ctx context.Context, number int, text forge.Text) (forge.PullRequest, error) {
	pull, err := p.call(ctx, http.MethodPut, p.request(number), describe(text))
	return rest.UnlessEnded(ctx, p, number, pull, err)
}

func (p *project) Close(ctx context.Context, number int) error {
	pull, err := p.call(ctx, http.MethodPut, p.request(number), change{Event: "close"})
	_, err = rest.UnlessEnded(ctx, p, number, pull, err)
	return err
}

func (p *project) Announce(ctx context.Context, number int, labels, reviewers []string) (err error) {
	if len(labels) > 0 {
		// GitLab creates those that the project lacks.
		err = p.api.Call(ctx, http.MethodPut, p.request(number), change{AddLabels: strings.Join(labels, ",")}, nil)
	}
	if len(reviewers) > 0 {
		err = rest.Join(err, p.requestReviews(ctx, number, reviewers))
	}
	return err
}

// requestReviews keeps the present reviewers, as GitLab replaces the whole list.
func (p *project) requestReviews(ctx context.Context, number int, names []string) (failed error) {
	var m mergeRequest
	if err := p.api.Call(ctx, http.MethodGet, p.request(number), nil, &m); err != nil {
		return err
	}
	var ids []int64
	for _, reviewer := range m.Reviewers {
		ids = append(ids, reviewer.ID)
	}
	for _, name := range names {
		var found []user
		switch err := p.api.Call(ctx, http.MethodGet, p.root+"/users?username="+url.QueryEscape(name), nil, &found); {
		case err != nil:
			failed = rest.Join(failed, err)
		case len(found) != 1:
			failed = rest.Join(failed, fmt.Errorf("GitLab has no user %q, and takes no group as a reviewer; correct spec.pullRequest.reviewers", name))
		case !slices.Contains(ids, found[0].ID):
			ids = append(ids, found[0].ID)
		}
	}
	if len(ids) == len(m.Reviewers) {
		return failed
	}
	return rest.Join(failed, p.api.Call(ctx, http.MethodPut, p.request(number), change{Reviewers: ids}, nil))
}

func (p *project) list() string              { return p.address + "/merge_requests" }
func (p *project) request(number int) string { return p.list() + "/" + strconv.Itoa(number) }

// call makes a request that is answered with a merge request.
func (p *project) call(ctx context.Context, method, address string, body any) (forge.PullRequest, error) {
	var m mergeRequest
	if err := p.api.Call(ctx, method, address, body, &m); err != nil {
		return forge.PullRequest{}, err
	}
	return p.convert(m)
}

func (p *project) convert(m mergeRequest) (forge.PullRequest, error) {
	// One is locked while it is being merged, which can still fail.
	state := map[string]forge.State{"opened": forge.Open, "locked": forge.Open, "merged": forge.Merged, "closed": forge.Closed}[m.State]
	if m.IID == 0 || state == "" {
		return forge.PullRequest{}, p.api.Garbled()
	}
	if state == forge.Merged && m.Target != p.base {
		state = forge.Closed
	}
	return forge.PullRequest{Number: m.IID, URL: m.URL, Title: m.Title, State: state, Branch: m.Source, Head: m.SHA, Rearm: m.AutoMerge}, nil
}
