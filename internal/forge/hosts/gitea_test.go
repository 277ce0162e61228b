package hosts

import (
	"fmt"
	"testing"

	"backflow.dev/backflow/internal/forge"
)

const tea = "/api/v1/repos/acme/shop"

func teaPull(number int, state, sha string, headRepo int) string {
	return fmt.Sprintf(`{"number": %d, "html_url": "page", "state": %q, "merged": false,
		"head": {"label": %q, "sha": %q, "repo_id": %d}, "base": {"label": "main", "repo_id": 1}}`, number, state, branch, sha, headRepo)
}

func teaRef(sha string) exchange {
	return on("GET "+tea+"/git/refs/pull/7/head", 200, `[{"ref": "refs/pull/7/head", "object": {"sha": "`+sha+`"}}]`)
}

var teaOpen = teaPull(7, "open", "abc", 1)

func TestGiteaPullRequests(t *testing.T) {
	play(t, "gitea", func(h *host) {
		ctx, closed := h.Context(), teaPull(7, "closed", "pushed later", 1)
		find, list := "GET "+tea+"/pulls/main/backflow%2Fshop%2F1", "GET "+tea+"/pulls?state=all&limit=50&base_branch=main&page="
		h.expect(on(find, 404, `{}`), on("GET "+tea+"/pulls?limit=1", 200, `[]`))
		h.gives("")(h.Find(ctx, branch))
		h.sawLogins("Bearer "+token, "Bearer "+token)
		h.expect(on(find, 200, teaPull(3, "closed", "x", 1)),
			on(list+"1", 200, "["+teaPull(9, "open", "fork", 2)+"]", "Link", `<x>; rel="next"`), on(list+"2", 200, "["+teaOpen+"]"))
		h.gives(forge.Open)(h.Find(ctx, branch))
		h.expect(on(find, 200, closed), on(list+"1", 200, "["+teaPull(6, "open", "fork", 2)+"]", "Link", `<x>; rel="next"`), teaRef("abc"))
		h.gives(forge.Closed)(h.Find(ctx, branch))

		h.login(map[string]string{"username": "bot", "password": "pass"})
		h.expect(on("POST "+tea+`/pulls {"title": "T", "body": "B", "head": "backflow/shop/1", "base": "main"}`, 201, teaOpen))
		h.gives(forge.Open)(h.Open(ctx, branch, forge.Text{Title: "T", Body: "B"}))
		h.sawLogins("Basic Ym90OnBhc3M=")
		h.expect(on("PATCH "+tea+`/pulls/7 {"title": "U", "body": "", "state": null}`, 201, closed), teaRef("abc"))
		h.gives(forge.Closed)(h.Update(ctx, 7, forge.Text{Title: "U"}))
		h.expect(on("PATCH "+tea+`/pulls/7 {"state": "closed"}`, 412, `{"message": "it has open dependencies"}`), on("GET "+tea+"/pulls/7", 200, teaOpen))
		h.fails(h.Close(ctx, 7), "dependencies")

		add := "POST " + tea + "/issues/7/labels "
		h.expect(
			on(add+`{"labels": ["old"]}`, 200, `[{"name": "old"}]`), on(add+`{"labels": ["new"]}`, 200, `[{"name": "old"}]`),
			on("POST "+tea+`/labels {"name": "new"}`, 201, `{"id": 5}`), on(add+`{"labels": [5]}`, 200, `[]`))
		h.ok(h.Announce(ctx, 7, []string{"old", "new"}, nil))
		h.expect(on(add, 403, `{"message": "required=[write:issue]"}`), on("POST "+tea+`/pulls/7/requested_reviewers {"reviewers": ["alice"]}`, 201, `[]`))
		h.denies(h.Announce(ctx, 7, []string{"old"}, []string{"alice"}), "write:issue")
	})
}

func TestGiteaCheck(t *testing.T) {
	play(t, "gitea", func(h *host) {
		repo := func(more string) exchange {
			return on("GET "+tea, 200, `{"has_pull_requests": true, "permissions": {"push": true}`+more+`}`)
		}
		h.expect(repo(""), on("POST "+tea+`/pulls {"head": "main", "base": "main"}`, 422, `{}`), repo(`, "empty": true`))
		h.ok(h.Check(h.Context()))
		h.ok(h.Check(h.Context()))
		h.expect(repo(`, "permissions": {"push": false}`))
		h.denies(h.Check(h.Context()), "only read")
		h.expect(repo(`, "mirror": true`))
		h.fails(h.Check(h.Context()), "takes no pull requests")
	})
}

func TestGiteaAutoMerge(t *testing.T) {
	play(t, "gitea", func(h *host) {
		const post = "POST " + tea + `/pulls/7/merge {"Do": "squash", "head_commit_id": "abc", "force_merge": null, "merge_when_checks_succeed": `
		repo := on("GET "+tea, 200, `{"default_merge_style": "squash", "allow_merge_commits": true, "allow_squash_merge": true}`)
		get, blocked := on("GET "+tea+"/pulls/7", 200, teaOpen), on(post+"null}", 405, `{"message": "Does not have enough approvals"}`)
		h.expect(repo, get, teaRef("old"),
			get, teaRef("abc"), on(post+"null}", 405, `{"message": "Please try again later"}`),
			get, teaRef("abc"), blocked, on(post+"true}", 201, ""))
		h.ok(h.AutoMerge(h.Context(), 7, "abc"))
		h.expect(repo, get, teaRef("abc"), blocked, on(post+"true}", 409, `{"message": "already scheduled"}`))
		h.ok(h.AutoMerge(h.Context(), 7, "abc"))
		h.expect(repo, get, teaRef("abc"), on(post+"null}", 409, `{"message": "head out of date"}`))
		h.fails(h.AutoMerge(h.Context(), 7, "abc"), "head out of date")
		h.expect(on("GET "+tea, 200, `{"default_merge_style": "merge"}`))
		h.fails(h.AutoMerge(h.Context(), 7, "abc"), "no merge method")
	})
}
