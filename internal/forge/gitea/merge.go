package gitea

import (
	"context"
	"net/http"

	"backflow.dev/backflow/internal/forge"
	"backflow.dev/backflow/internal/forge/rest"
)

// merge is the body of a request to merge. Without force_merge, the branch's protection binds an administrator too.
type merge struct {
	Method string `json:"Do"`
	Head   string `json:"head_commit_id"`
	Later  bool   `json:"merge_when_checks_succeed,omitempty"`
}

func (r *repository) AutoMerge(ctx context.Context, number int, head string) error {
	method, err := r.method(ctx)
	if err != nil {
		return err
	}
	return rest.Settle(ctx, func() (bool, error) { return r.tryMerge(ctx, number, merge{Method: method, Head: head}) })
}

func (r *repository) tryMerge(ctx context.Context, number int, body merge) (again bool, _ error) {
	p, err := r.Get(ctx, number)
	if err != nil || p.State != forge.Open {
		return false, err
	}
	// Until Gitea has taken in the push, it would judge an earlier commit and record that as merged.
	switch known, err := r.head(ctx, number); {
	case err != nil:
		return false, err
	case known != body.Head || p.Head != body.Head:
		return true, rest.ErrOtherHead
	}
	// Some versions look at a scheduled merge only when a check or a review comes in, so try at once first.
	address := r.pull(number) + "/merge"
	err = r.api.Call(ctx, http.MethodPost, address, body, nil)
	if rest.Is(err, http.StatusMethodNotAllowed) && !isChecking(err) {
		body.Later = true
		if err = r.api.Call(ctx, http.MethodPost, address, body, nil); rest.Is(err, http.StatusConflict) {
			return false, nil // it is scheduled already
		}
	}
	if rest.Says(err, "not allowed to merge") {
		return false, rest.MayNotMerge(r.base)
	}
	return isChecking(err), rest.Advise(err, "see on the pull request's page what blocks it", http.StatusMethodNotAllowed, http.StatusConflict)
}

// isChecking reports that Gitea is still looking for conflicts, or has found some.
func isChecking(err error) bool { return rest.Says(err, "try again later") }

// method is the repository's default if that is allowed. Of the others, squashing comes late, as it loses the author of each commit.
func (r *repository) method(ctx context.Context) (string, error) {
	var repo struct {
		Default     string `json:"default_merge_style"`
		Merge       bool   `json:"allow_merge_commits"`
		Rebase      bool   `json:"allow_rebase"`
		RebaseMerge bool   `json:"allow_rebase_explicit"`
		Squash      bool   `json:"allow_squash_merge"`
		FastForward bool   `json:"allow_fast_forward_only_merge"`
	}
	if err := r.api.Call(ctx, http.MethodGet, r.address, nil, &repo); err != nil {
		return "", err
	}
	allowed := map[string]bool{"merge": repo.Merge, "rebase": repo.Rebase, "rebase-merge": repo.RebaseMerge, "squash": repo.Squash, "fast-forward-only": repo.FastForward}
	for _, method := range []string{repo.Default, "merge", "rebase", "rebase-merge", "squash", "fast-forward-only"} {
		if allowed[method] {
			return method, nil
		}
	}
	return "", rest.ErrNoMethod
}
