package gitlab

import (
	"context"
	"net/http"

	"backflow.dev/backflow/internal/forge/rest"
)

// merge is the body of a request to merge. The method is a setting of the project.
type merge struct {
	SHA    string `json:"sha"`
	Squash bool   `json:"squash,omitempty"`
	Auto   bool   `json:"auto_merge,omitempty"`
	// OldAuto is the only name that older versions know. They would merge at once without it.
	OldAuto bool `json:"merge_when_pipeline_succeeds,omitempty"`
}

func (p *project) AutoMerge(ctx context.Context, number int, head string) error {
	return rest.Settle(ctx, func() (bool, error) { return p.tryMerge(ctx, number, head) })
}

func (p *project) tryMerge(ctx context.Context, number int, head string) (again bool, _ error) {
	// Reading it also has GitLab check whether it can be merged.
	var m mergeRequest
	switch err := p.api.Call(ctx, http.MethodGet, p.request(number), nil, &m); {
	case err != nil:
		return false, err
	case m.State != "opened":
		_, err = p.convert(m)
		return false, err
	case m.SHA != head:
		return true, rest.ErrOtherHead
	case m.AutoMerge:
		// GitLab shows a push's commit first, and cancels auto-merge a moment later. If that never comes, it is still set.
		return true, nil
	}
	address := p.request(number) + "/merge"
	err := p.api.Call(ctx, http.MethodPut, address, merge{SHA: head, Squash: m.Squash, Auto: true, OldAuto: true}, nil)
	if rest.Is(err, http.StatusMethodNotAllowed) && m.MergeStatus == "mergeable" && m.Pipeline == nil {
		// Older versions refuse auto-merge when there is no pipeline to wait for.
		err = p.api.Call(ctx, http.MethodPut, address, merge{SHA: head, Squash: m.Squash}, nil)
	}
	if rest.Is(err, http.StatusUnauthorized) { // the token itself was good a moment ago
		return false, rest.MayNotMerge(p.base)
	}
	notYet := []int{http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusConflict, http.StatusUnprocessableEntity}
	return rest.Is(err, notYet...), rest.Advise(err, "see on the merge request's page what blocks it", notYet...)
}
