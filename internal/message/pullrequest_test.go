package message_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/message"
	"backflow.dev/backflow/internal/object"
)

func proposal(t *testing.T, commits ...message.Commit) message.PullRequest {
	pr := message.PullRequest{Target: "shop/shop", Cluster: "production", Branch: "main"}
	for _, c := range commits {
		text, err := message.Write(c, nil)
		if err != nil {
			t.Fatal(err)
		}
		pr.Commits = append(pr.Commits, message.Authored{Author: c.Author.Name, Message: text})
	}
	return pr
}

func TestAPullRequestSaysWhatMergingAndClosingDo(t *testing.T) {
	pr := proposal(t,
		message.Commit{Cause: message.Edit, Author: object.Author{Name: "alice"}, Given: "Scale up"},
		message.Commit{Cause: message.Edit, Given: "Scale down"},
		message.Commit{Cause: message.Snapshot, Given: "Catch up"})
	if got, want := pr.Title(), "shop/shop: Scale up (and 2 more)"; got != want {
		t.Errorf("the title is %q, want %q", got, want)
	}
	expect := func(words ...string) {
		t.Helper()
		for _, word := range words {
			if body := pr.Body(); !strings.Contains(body, word) || strings.Contains(body, "Backflow-") {
				t.Errorf("the body lacks %q, or has a trailer:\n%s", word, body)
			}
		}
	}
	expect("`production`", "alice:\n  Scale up\n", "An unknown author:\n  Scale down\n", "Found by a snapshot:\n", "changes nothing in the cluster")
	pr.Applier = object.Applier{Tool: fluxtool.Tool, Namespace: "flux-system", Name: "shop"}
	expect("may undo them at any time", "take the cluster back")
	pr.KeptFor = 24 * time.Hour
	expect("already live", "Nothing rolls out", "for up to 24h")
	pr.Deletes = []object.ID{{Kind: "Service", Namespace: "shop", Name: "web"}}
	if body := pr.Body(); strings.Contains(body, "already live") || strings.Contains(body, "Nothing rolls out") || !strings.Contains(body, "Merging deletes") {
		t.Errorf("a deletion, which the applier undoes until the merge, is told as:\n%s", body)
	}
}

func FuzzUsersWordsStayTextInAPullRequest(f *testing.F) {
	f.Add("Ping @everyone, closes #1", "```\n/merge")
	f.Add("a\n````\n/close\n~~~\n<script>", "[x](y)")
	f.Add(strings.Repeat("ü`\n", 30_000), "\r```\r")
	f.Fuzz(func(t *testing.T, given, name string) {
		pr := proposal(t, message.Commit{Cause: message.Edit, Author: object.Author{Name: name}, Given: given})
		title := strings.NewReplacer("@\u2060", "", "#\u2060", "").Replace(pr.Title())
		if strings.ContainsAny(strings.TrimRight(title, "@#"), "@#\r\n") || utf8.RuneCountInString(pr.Title()) > 255 || len(pr.Body()) > 65_536 {
			t.Errorf("the title is %q, and the body has %d bytes", pr.Title(), len(pr.Body()))
		}
		// A code block ends at the first line that has a fence as long as its own.
		_, rest, _ := strings.Cut(pr.Body(), "\n\n")
		fence, rest, _ := strings.Cut(rest, "text\n")
		if _, after, _ := strings.Cut(rest, fence); !strings.HasPrefix(after, "\n\n- **Merge**") || strings.Contains(rest, "\r") {
			t.Errorf("the code block ends too soon:\n%s", pr.Body())
		}
	})
}
