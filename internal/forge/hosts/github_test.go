package hosts

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"testing"
	"time"

	"backflow.dev/backflow/internal/forge"
)

const hub = "/api/v3/repos/acme/shop"

func hubPull(state, mergedAt, base string, headRepo int) string {
	return fmt.Sprintf(`{"number": 7, "html_url": "page", "state": %q, "merged_at": %s,
		"head": {"ref": %q, "sha": "abc", "repo": {"id": %d}}, "base": {"ref": %q, "repo": {"id": 1}}}`, state, mergedAt, branch, headRepo, base)
}

var hubOpen = hubPull("open", "null", "main", 1)

func TestGitHubPullRequests(t *testing.T) {
	play(t, "github", func(h *host) {
		ctx, merged := h.Context(), hubPull("closed", `"2026-01-01T00:00:00Z"`, "main", 1)
		find := "GET " + hub + "/pulls?base=main&direction=desc&head=acme%3Abackflow%2Fshop%2F1&sort=created&state=all&page="
		h.expect(on(find+"1", 200, `[]`))
		h.gives("")(h.Find(ctx, branch))
		h.sawLogins("Bearer " + token)
		h.expect(
			on(find+"1", 200, "["+hubPull("open", "null", "main", 2)+","+hubPull("open", "null", "other", 1)+"]", "Link", `<`+h.url+`/elsewhere>; rel="next"`),
			on(find+"2", 200, "["+merged+","+hubOpen+"]"))
		h.gives(forge.Merged)(h.Find(ctx, branch))

		h.expect(on("POST "+hub+`/pulls {"title": "T", "body": "B", "head": "backflow/shop/1", "base": "main"}`, 201, hubOpen))
		h.gives(forge.Open)(h.Open(ctx, branch, forge.Text{Title: "T", Body: "B"}))
		h.expect(on("POST "+hub+"/pulls", 422, `{"message": "Validation Failed", "errors": [{"code": "custom", "message": "A pull request already exists for acme:x."}]}`))
		_, err := h.Open(ctx, branch, forge.Text{Title: "T"})
		h.fails(err, "Validation Failed: A pull request already exists")

		h.expect(on("PATCH "+hub+`/pulls/7 {"title": "U", "body": "", "state": null, "base": null}`, 200, hubPull("closed", "null", "main", 1)))
		h.gives(forge.Closed)(h.Update(ctx, 7, forge.Text{Title: "U"}))
		h.expect(on("PATCH "+hub+`/pulls/7 {"state": "closed", "title": null, "body": null}`, 422, `{}`), on("GET "+hub+"/pulls/7", 200, merged))
		h.ok(h.Close(ctx, 7))
		h.expect(on("PATCH "+hub+"/pulls/7", 404, `{"message": "Not Found"}`), on("GET "+hub+"/pulls/7", 200, hubOpen))
		h.denies(h.Close(ctx, 7), "scope repo")

		reviews := "POST " + hub + "/pulls/7/requested_reviewers "
		h.expect(
			on("POST "+hub+`/issues/7/labels {"labels": ["a", "b"]}`, 200, `[]`),
			on(reviews+`{"reviewers": ["stranger"]}`, 422, `{"message": "Reviews may only be requested from collaborators."}`),
			on(reviews+`{"team_reviewers": ["ops"]}`, 201, hubOpen))
		err = h.Announce(ctx, 7, []string{"a", "b"}, []string{"stranger", "other/ops", "Acme/ops"})
		h.fails(err, `"stranger"`)
		h.fails(err, `"other/ops" is no team of acme`)
		h.expect(on(reviews+`{"team_reviewers": ["ops"]}`, 422, `{"message": "Validation Failed", "errors": ["Could not resolve to a node with the global id of 'T_1'."]}`))
		h.fails(h.Announce(ctx, 7, nil, []string{"acme/ops"}), "organization's members")
	})
}

func TestGitHubCheck(t *testing.T) {
	play(t, "github", func(h *host) {
		repo := func(answer string) exchange { return on("GET "+hub, 200, answer) }
		probe := "POST " + hub + `/pulls {"head": "main", "base": "main"}`
		h.expect(repo(`{"permissions": {"pull": true, "push": true}}`), on(probe, 422, `{"message": "Validation Failed"}`))
		h.ok(h.Check(h.Context()))
		h.expect(repo(`{}`), on(probe, 403, `{"message": "Resource not accessible by personal access token"}`, "X-RateLimit-Remaining", "4999"))
		h.denies(h.Check(h.Context()), "not accessible")
		h.expect(on("GET "+hub, 401, `{"message": "Bad credentials"}`))
		h.denies(h.Check(h.Context()), "Bad credentials")
		h.expect(repo(`{"permissions": {"pull": true, "push": false}}`))
		h.denies(h.Check(h.Context()), "only read")
		h.expect(repo(`{"archived": true}`))
		h.fails(h.Check(h.Context()), "archived")
		h.expect(repo(`{"has_pull_requests": false}`))
		h.fails(h.Check(h.Context()), "turn them on")
	})
}

func TestGitHubAutoMerge(t *testing.T) {
	play(t, "github", func(h *host) {
		state := func(status, more string) exchange {
			return on(`POST /api/graphql {"variables": {"owner": "acme", "name": "shop", "number": 7}}`, 200, fmt.Sprintf(`{"data": {"repository": {
				"mergeCommitAllowed": true, "rebaseMergeAllowed": true, "squashMergeAllowed": true, "pullRequest": {
				"id": "PR_7", "state": "OPEN", "headRefOid": "abc", "autoMergeRequest": null, "mergeStateStatus": %q %s}}}}`, status, more))
		}
		rules := func(status int, answer string) exchange {
			return on("GET "+hub+"/rules/branches/main?per_page=100", status, answer)
		}
		mutation := func(query string) func(method, answer string) exchange {
			return func(method, answer string) exchange {
				return on(fmt.Sprintf(`POST /api/graphql {"query": %q, "variables": {"input": {"pullRequestId": "PR_7", "expectedHeadOid": "abc", "mergeMethod": %q}}}`, query, method), 200, answer)
			}
		}
		now := mutation(`mutation($input: MergePullRequestInput!) { mergePullRequest(input: $input) { clientMutationId } }`)
		later := mutation(`mutation($input: EnablePullRequestAutoMergeInput!) { enablePullRequestAutoMerge(input: $input) { clientMutationId } }`)
		refusal := func(kind, message string) string {
			return fmt.Sprintf(`{"data": null, "errors": [{"type": %q, "message": %q}]}`, kind, message)
		}
		merge := func(script ...exchange) error {
			h.Helper()
			h.expect(script...)
			return h.AutoMerge(h.Context(), 7, "abc")
		}
		none, done := rules(200, `[]`), `{"data": {}}`

		h.ok(merge(state("CLEAN", `, "headRefOid": "old"`), state("UNKNOWN", ""), state("BLOCKED", ""), none, later("MERGE", done)))
		h.ok(merge(state("BLOCKED", `, "autoMergeRequest": {"enabledAt": "2026-01-01T00:00:00Z"}`)))
		h.ok(merge(state("UNKNOWN", `, "state": "MERGED"`)))
		h.ok(merge(state("BLOCKED", ""), none, later("MERGE", refusal("UNPROCESSABLE", "Pull request Pull request is in clean status")),
			state("CLEAN", ""), none, now("MERGE", done)))
		h.ok(merge(state("CLEAN", `, "isMergeQueueEnabled": true`), none, later("MERGE", done)))
		h.ok(merge(state("UNSTABLE", `, "baseRef": {"refUpdateRule": {"requiresLinearHistory": true}}`), rules(403, `{"message": "Upgrade to GitHub Pro"}`), now("REBASE", done)))
		only := `[{"type": "required_linear_history"}, {"type": "pull_request", "parameters": {"allowed_merge_methods": [%s]}}]`
		h.ok(merge(state("BEHIND", ""), rules(200, fmt.Sprintf(only, `"merge", "squash"`)), later("SQUASH", done)))
		h.fails(merge(state("CLEAN", ""), rules(200, fmt.Sprintf(only, `"merge"`))), "no merge method")
		h.fails(merge(state("BLOCKED", ""), none, later("MERGE", refusal("UNPROCESSABLE", "Auto merge is not allowed for this repository"))), "allow auto-merge")
		h.denies(merge(state("BLOCKED", ""), none, later("MERGE", refusal("FORBIDDEN", "Resource not accessible by integration"))), "not accessible")
		h.fails(merge(on("POST /api/graphql", 200, refusal("", "Something went wrong while executing your query on Friday. Please include `1:2`"))), "went wrong; ")

		h.fails(merge(on("POST /api/graphql", 200, refusal("RATE_LIMITED", "API rate limit exceeded for user ID 1."))), "pause")
		h.fails(h.getError(), "pause")
	})
}

func TestGitHubApp(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	play(t, "github", func(h *host) {
		h.login(map[string]string{
			"githubAppID": "7", "githubAppBaseURL": h.url + "/api/v3",
			"githubAppPrivateKey": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		})
		const jwt, issue = "Bearer eyJ", "POST /api/v3/app/installations/42/access_tokens"
		installation, get := on("GET "+hub+"/installation", 200, `{"id": 42}`), on("GET "+hub+"/pulls/7", 200, hubOpen)
		issued := func(token string) exchange {
			return on(issue, 201, fmt.Sprintf(`{"token": %q, "expires_at": %q}`, token, time.Now().Add(time.Hour).Format(time.RFC3339)))
		}
		h.expect(installation, issued("one"), get, get)
		h.ok(h.getError())
		h.ok(h.getError())
		h.sawLogins(jwt, jwt, "Bearer one", "Bearer one")

		update := "PATCH " + hub + `/pulls/7 {"title": "T"}`
		h.expect(on(update, 401, `{"message": "Bad credentials"}`), installation, issued("two"), on(update, 200, hubOpen))
		h.gives(forge.Open)(h.Update(h.Context(), 7, forge.Text{Title: "T"}))
		h.sawLogins("Bearer one", jwt, jwt, "Bearer two")

		time.Sleep(time.Hour)
		h.expect(installation, issued(token), on(get.request, 401, `{"message": "`+token+` is bad"}`))
		h.denies(h.getError(), "*** is bad")

		time.Sleep(time.Hour)
		h.expect(on(installation.request, 404, `{"message": "Not Found"}`))
		h.denies(h.getError(), "App is installed")
		h.expect(installation, on(issue, 403, `{"message": "You have exceeded a secondary rate limit."}`))
		h.fails(h.getError(), "pause")
		h.fails(h.getError(), "pause")
	})
}
