package github

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/forge/rest"
)

const (
	mergeQuery = `query($owner: String!, $name: String!, $number: Int!) { repository(owner: $owner, name: $name) {
	mergeCommitAllowed rebaseMergeAllowed squashMergeAllowed
	pullRequest(number: $number) {
		id state headRefOid mergeStateStatus isMergeQueueEnabled isInMergeQueue
		autoMergeRequest { enabledAt } baseRef { refUpdateRule { requiresLinearHistory } } } } }`
	mergeNow   = `mutation($input: MergePullRequestInput!) { mergePullRequest(input: $input) { clientMutationId } }`
	mergeLater = `mutation($input: EnablePullRequestAutoMergeInput!) { enablePullRequestAutoMerge(input: $input) { clientMutationId } }`
)

// mergeState is the answer to mergeQuery.
type mergeState struct {
	MergeCommitAllowed, RebaseMergeAllowed, SquashMergeAllowed bool

	PullRequest struct {
		ID, State, HeadRefOid, MergeStateStatus string
		IsMergeQueueEnabled, IsInMergeQueue     bool
		AutoMergeRequest                        *struct{}
		BaseRef                                 struct {
			RefUpdateRule struct{ RequiresLinearHistory bool }
		}
	}
}

func (r *repository) AutoMerge(ctx context.Context, number int, head string) error {
	return rest.Settle(ctx, func() (bool, error) { return r.tryMerge(ctx, number, head) })
}

func (r *repository) tryMerge(ctx context.Context, number int, head string) (again bool, _ error) {
	var answer struct{ Repository mergeState }
	if err := r.query(ctx, mergeQuery, map[string]any{"owner": r.owner, "name": r.name, "number": number}, &answer); err != nil {
		return false, err
	}
	p := answer.Repository.PullRequest
	switch {
	case p.ID == "":
		return false, r.api.Garbled()
	case p.State != "OPEN" || p.AutoMergeRequest != nil || p.IsInMergeQueue:
		return false, nil
	case p.HeadRefOid != head:
		return true, rest.ErrOtherHead
	case p.MergeStateStatus == "UNKNOWN":
		return true, errors.New("GitHub has not yet found out whether the pull request can be merged; merge it by hand if this lasts")
	}
	method, err := r.method(ctx, answer.Repository)
	if err != nil {
		return false, err
	}
	// GitHub refuses auto-merge when there is nothing to wait for. A direct merge by an
	// administrator would pass over the rules, so it is only for states in which all are met.
	mutation := mergeLater
	if !p.IsMergeQueueEnabled && slices.Contains([]string{"CLEAN", "HAS_HOOKS", "UNSTABLE"}, p.MergeStateStatus) {
		mutation = mergeNow
	}
	input := map[string]string{"pullRequestId": p.ID, "expectedHeadOid": head, "mergeMethod": strings.ToUpper(method)}
	err = r.query(ctx, mutation, map[string]any{"input": input}, nil)
	return rest.Says(err, "clean status") || rest.Says(err, "unstable status") || rest.Says(err, "branch was modified"), err
}

// method chooses among those that the repository, the branch's protection and its
// rulesets allow. Squashing comes last, as it loses the author of each commit.
func (r *repository) method(ctx context.Context, s mergeState) (string, error) {
	allowed := map[string]bool{
		"merge":  s.MergeCommitAllowed && !s.PullRequest.BaseRef.RefUpdateRule.RequiresLinearHistory,
		"rebase": s.RebaseMergeAllowed,
		"squash": s.SquashMergeAllowed,
	}
	var rules []struct {
		Type       string
		Parameters struct {
			Methods []string `json:"allowed_merge_methods"`
		}
	}
	// Some plans and older servers have no rulesets.
	err := r.api.Call(ctx, http.MethodGet, r.address+"/rules/branches/"+url.PathEscape(r.base)+"?per_page=100", nil, &rules)
	if err != nil && !rest.Is(err, http.StatusForbidden, http.StatusNotFound) {
		return "", err
	}
	for _, method := range []string{"merge", "rebase", "squash"} {
		for _, rule := range rules {
			if only := rule.Parameters.Methods; len(only) > 0 && !slices.Contains(only, method) || rule.Type == "required_linear_history" && method == "merge" {
				allowed[method] = false
			}
		}
		if allowed[method] {
			return method, nil
		}
	}
	return "", rest.ErrNoMethod
}

// query calls GraphQL, which reports errors with status 200.
func (r *repository) query(ctx context.Context, query string, variables map[string]any, data any) error {
	answer := struct {
		Data   any
		Errors []struct{ Type, Message string }
	}{Data: data}
	err := r.api.Call(ctx, http.MethodPost, r.graphQL, map[string]any{"query": query, "variables": variables}, &answer)
	if err != nil || len(answer.Errors) == 0 {
		return err
	}
	first := answer.Errors[0]
	// An internal error goes on with a time and a request ID.
	words, _, _ := strings.Cut(first.Message, " while executing your query")
	denied := slices.Contains([]string{"FORBIDDEN", "INSUFFICIENT_SCOPES", "NOT_FOUND"}, first.Type)
	return r.api.Refused(words, denied, "check that the repository's settings allow auto-merge, or merge the pull request by hand")
}
