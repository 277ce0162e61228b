package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"backflow.dev/backflow/internal/forge"
	"backflow.dev/backflow/internal/forge/hosts"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
)

// PullRequests says how the pull requests into a branch are opened.
type PullRequests struct {
	Host              hosts.Config
	Labels, Reviewers []string
	AutoMerge         bool
	// Unusable says why the host must not be asked, if that is so.
	Unusable error
}

// APIError is a failure to use the host's API.
type APIError struct {
	error
	// InSpec is set if the branch's spec is at fault, and nothing was asked.
	InSpec bool
}

func (e APIError) Unwrap() error { return e.error }

func apiError(err error) error {
	if err == nil {
		return nil
	}
	return APIError{error: err}
}

// probeInterval keeps frequent fetches from using up the host's allowance of requests.
const probeInterval = 5 * time.Second

// reviews is a writer's way to the host's API. It keeps one client, which remembers the host's rate limit.
type reviews struct {
	forge forge.Forge
	host  hosts.Config
	// checked is set once the host has had nothing against the credentials, and probedAt is when it last answered a probe.
	checked  bool
	probedAt time.Time
}

// connect checks the credentials when they are new.
func (r *reviews) connect(ctx context.Context, config *PullRequests) error {
	err := config.Unusable
	if err == nil && (r.forge == nil || r.host != config.Host) {
		*r = reviews{host: config.Host}
		r.forge, err = hosts.New(config.Host)
	}
	if err != nil {
		return APIError{error: err, InSpec: true}
	}
	if !r.checked {
		err = r.forge.Check(ctx)
	}
	r.checked = err == nil
	return apiError(err)
}

// probe finds out whether the API still works, while there is no pull request to ask about. Unlike a check, it only reads.
func (r *reviews) probe(ctx context.Context, config *PullRequests) error {
	if time.Since(r.probedAt) < probeInterval {
		return nil
	}
	_, err := r.forge.Find(ctx, config.Host.Remote.Branch)
	if err == nil {
		r.probedAt = time.Now()
	}
	return apiError(err)
}

// look returns a proposal's pull request, which is zero if there is none.
func (r *reviews) look(ctx context.Context, config *PullRequests, p model.Proposal) (pr forge.PullRequest, err error) {
	if err := r.connect(ctx, config); err != nil {
		return pr, err
	}
	if p.Number != 0 {
		pr, err = r.forge.Get(ctx, p.Number)
	}
	// The number may be that of another repository, if the branch was repointed while the operator was away.
	if err == nil && (p.Number == 0 || pr.URL != p.URL && pr.Branch != p.Branch && pr.Branch != "") {
		pr, err = r.forge.Find(ctx, p.Branch)
	}
	return pr, apiError(err)
}

// offer opens or updates the pull request of a side branch that is pushed. Lacking is what it could not do besides.
func (r *reviews) offer(ctx context.Context, j *job, pr forge.PullRequest, text forge.Text, head gitrepo.Hash, shared bool) (_ forge.PullRequest, lacking, err error) {
	p, config, rearm := j.publish.Propose, j.branch.PullRequests, pr.Rearm && pr.Head != head.String()
	if pr.Number == 0 {
		pr, err = r.forge.Open(ctx, p.Branch, text)
	} else {
		pr, err = r.forge.Update(ctx, pr.Number, text)
	}
	if err != nil || pr.State != forge.Open {
		return pr, nil, apiError(err)
	}
	if pr.Number != p.Number && len(config.Labels)+len(config.Reviewers) > 0 {
		lacking = r.forge.Announce(ctx, pr.Number, config.Labels, config.Reviewers)
	}
	// Auto-merge is not turned on for a side branch that has somebody else's commit, nor again after a person has turned
	// it off.
	if config.AutoMerge && !shared && (pr.Number != p.Number || rearm) {
		lacking = errors.Join(lacking, r.forge.AutoMerge(ctx, pr.Number, head.String()))
	}
	return pr, lacking, nil
}

// review answers a fetch's questions about pull requests. The side branch of a merged one is deleted.
// That of a closed one stays, so that somebody may reopen it.
func (w *writer) review(ctx context.Context, j *job) (map[string]model.Review, error) {
	config := j.branch.PullRequests
	if config == nil {
		return nil, nil
	}
	if err := w.reviews.connect(ctx, config); err != nil {
		return nil, err
	}
	if len(j.fetch.Proposals) == 0 {
		clear(w.sides)
		return nil, w.reviews.probe(ctx, config)
	}
	reviews, sides := map[string]model.Review{}, w.sides
	w.sides = map[string]side{}
	var failed error
	for _, p := range j.fetch.Proposals {
		if known, has := sides[p.Branch]; has {
			w.sides[p.Branch] = known
		}
		if failed != nil {
			continue
		}
		var pr forge.PullRequest
		pr, failed = w.reviews.look(ctx, config, p)
		if failed == nil {
			reviews[p.Branch] = model.Review{State: model.ReviewState(pr.State), Number: pr.Number, URL: pr.URL, Head: model.Revision(pr.Head)}
		}
		if failed == nil && pr.State == forge.Merged {
			w.deleteSide(ctx, p.Branch, hashOf(model.Revision(pr.Head)))
		}
	}
	return reviews, failed
}

func errNoBase(branch string) error {
	return fmt.Errorf("branch %q does not exist, and pull requests need it; create it, or correct spec.branch", branch)
}
