package hosts

import (
	"fmt"
	"slices"
	"testing"

	"backflow.dev/backflow/internal/forge"
)

const (
	lab     = "/api/v4/projects/acme%2Fshop"
	labList = lab + "/merge_requests"
)

// labRequest is a merge request. More may repeat a key to replace it.
func labRequest(state, more string) string {
	return fmt.Sprintf(`{"iid": 7, "web_url": "page", "state": %q, "sha": "abc", "source_branch": %q, "target_branch": "main",
		"source_project_id": 1, "target_project_id": 1, "head_pipeline": null %s}`, state, branch, more)
}

func TestGitLabMergeRequests(t *testing.T) {
	play(t, "gitlab", func(h *host) {
		ctx, open := h.Context(), labRequest("opened", "")
		h.login(map[string]string{"username": "oauth2", "password": token})
		find := "GET " + labList + "?order_by=created_at&sort=desc&source_branch=backflow%2Fshop%2F1&state=all&target_branch=main&page="
		fork := "[" + labRequest("opened", `, "source_project_id": 2`) + "]"
		h.expect(on(find+"1", 200, fork, "Link", `<x>; rel="first", <x>; rel="last"`))
		h.gives("")(h.Find(ctx, branch))
		h.sawLogins("Bearer " + token)
		h.expect(on(find+"1", 200, fork, "Link", `<x>; rel="next"`), on(find+"2", 200, "["+labRequest("merged", "")+"]"))
		h.gives(forge.Merged)(h.Find(ctx, branch))

		h.expect(on("POST "+labList+` {"title": "T", "description": "a/b\n\\/merge", "source_branch": "backflow/shop/1", "target_branch": "main"}`, 201, open))
		h.gives(forge.Open)(h.Open(ctx, branch, forge.Text{Title: "T", Body: "a/b\n/merge"}))
		h.expect(on("POST "+labList, 409, `{"message": ["Another open merge request already exists for this source branch: !7"]}`))
		_, err := h.Open(ctx, branch, forge.Text{Title: "T"})
		h.fails(err, "already exists")
		h.expect(on("PUT "+labList+"/7", 400, `{"message": {"title": ["is too long"]}}`))
		_, err = h.Update(ctx, 7, forge.Text{Title: "T"})
		h.fails(err, "is too long")
		h.expect(on("PUT "+labList+`/7 {"title": "U", "description": "", "state_event": null}`, 200, labRequest("locked", "")))
		h.gives(forge.Open)(h.Update(ctx, 7, forge.Text{Title: "U"}))
		h.expect(on("PUT "+labList+`/7 {"state_event": "close", "description": null}`, 200, labRequest("closed", "")))
		h.ok(h.Close(ctx, 7))

		present := on("GET "+labList+"/7", 200, labRequest("opened", `, "reviewers": [{"id": 3}]`))
		h.expect(
			on("PUT "+labList+`/7 {"add_labels": "a,b", "labels": null}`, 200, open), present,
			on("GET /api/v4/users?username=acme%2Fops", 200, `[]`), on("GET /api/v4/users?username=alice", 200, `[{"id": 4}]`),
			on("PUT "+labList+`/7 {"reviewer_ids": [3, 4]}`, 200, open))
		h.fails(h.Announce(ctx, 7, []string{"a", "b"}, []string{"acme/ops", "alice"}), `no user "acme/ops"`)
		h.expect(present, on("GET /api/v4/users?username=bob", 200, `[{"id": 3}]`))
		h.ok(h.Announce(ctx, 7, nil, []string{"bob"}))
	})
}

func TestGitLabCheck(t *testing.T) {
	play(t, "gitlab", func(h *host) {
		project, probe := on("GET "+lab, 200, `{"merge_requests_access_level": "enabled"}`), "POST "+labList+` {"source_branch": "main", "target_branch": "main"}`
		h.expect(project, on(probe, 422, `{"message": ["You can't use same project/branch for source and target"]}`))
		h.ok(h.Check(h.Context()))
		h.expect(project, on(probe, 403, `{"error": "insufficient_scope", "error_description": "The request requires higher privileges.", "scope": "api"}`))
		h.denies(h.Check(h.Context()), "insufficient_scope: The request requires")
		h.expect(on("GET "+lab, 404, `{"message": "404 Project Not Found"}`))
		h.denies(h.Check(h.Context()), "role Developer")
		h.expect(on("GET "+lab, 200, `{"archived": true}`))
		h.fails(h.Check(h.Context()), "archived")
		h.expect(on("GET "+lab, 200, `{"merge_requests_access_level": "disabled"}`))
		h.fails(h.Check(h.Context()), "turn them on")
	})
}

func TestGitLabAutoMerge(t *testing.T) {
	play(t, "gitlab", func(h *host) {
		state := func(status, more string) exchange {
			return on("GET "+labList+"/7", 200, labRequest("opened", fmt.Sprintf(`, "detailed_merge_status": %q %s`, status, more)))
		}
		merge := func(script ...exchange) error {
			h.Helper()
			h.expect(script...)
			return h.AutoMerge(h.Context(), 7, "abc")
		}
		const put = "PUT " + labList + "/7/merge "
		const auto = put + `{"sha": "abc", "auto_merge": true, "merge_when_pipeline_succeeds": true}`
		notYet := on(auto, 405, `{"message": "405 Method Not Allowed"}`)

		h.ok(merge(state("preparing", `, "sha": ""`), state("checking", ""), notYet, state("ci_still_running", ""), on(auto, 200, `{}`)))
		stillSet := state("ci_still_running", `, "merge_when_pipeline_succeeds": true`)
		h.ok(merge(stillSet, state("ci_still_running", ""), on(auto, 200, `{}`)))
		h.ok(merge(slices.Repeat([]exchange{stillSet}, 7)...))
		h.ok(merge(state("not_open", `, "state": "merged"`)))
		h.ok(merge(state("mergeable", `, "squash_on_merge": true`), notYet,
			on(put+`{"sha": "abc", "squash": true, "auto_merge": null, "merge_when_pipeline_succeeds": null}`, 200, `{}`)))
		h.fails(merge(slices.Repeat([]exchange{state("mergeable", `, "head_pipeline": {"status": "failed"}`), notYet}, 7)...), "what blocks it")
		h.fails(merge(slices.Repeat([]exchange{state("mergeable", `, "sha": "other"`)}, 7)...), "somebody else pushed")
		h.denies(merge(state("mergeable", ""), on(auto, 401, `{"message": "401 Unauthorized"}`)), "may not merge into main")
	})
}
