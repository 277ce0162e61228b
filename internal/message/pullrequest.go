package message

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// These are well within what every host takes.
const (
	maxTitleRunes   = 200
	maxChangesBytes = 30 << 10
	maxDeletes      = 20
)

// PullRequest is what the text of one describes.
type PullRequest struct {
	Target          model.TargetID
	Cluster, Branch string
	// Applier is zero if there is none. KeptFor is zero if edits are not kept from it.
	Applier object.Applier
	KeptFor time.Duration
	// Commits are Backflow's own, oldest first.
	Commits []Authored
	// Deletes are the objects whose documents they remove.
	Deletes []object.ID
}

// Authored is a commit's message, and the name of its author.
type Authored struct{ Author, Message string }

// Title begins with the target, so that no word of a user can mark the pull request as a draft.
func (p PullRequest) Title() string {
	if len(p.Deletes) > 0 && len(p.Commits) > 1 {
		return p.plainTitle() + deletionNote
	}
	return p.plainTitle()
}

// deletionNote keeps a deletion from hiding behind the first commit's subject.
const deletionNote = ", with a deletion"

// Matches reports whether a title is the one that these commits were given.
func (p PullRequest) Matches(title string) bool {
	return strings.TrimSuffix(title, deletionNote) == strings.TrimSpace(p.plainTitle())
}

func (p PullRequest) plainTitle() string {
	subject := "Mirror live changes"
	if len(p.Commits) > 0 {
		subject, _, _ = strings.Cut(p.Commits[0].Message, "\n")
	}
	// Hosts act on mentions and references in a title, where nothing can be quoted.
	subject = strings.NewReplacer("@", "@\u2060", "#", "#\u2060").Replace(oneLine(subject))
	title := fmt.Sprintf("%s: %.*s", p.Target, maxTitleRunes-len(p.Target), subject)
	if more := len(p.Commits) - 1; more > 0 {
		title += fmt.Sprintf(" (and %d more)", more)
	}
	return fmt.Sprintf("%.*s", maxTitleRunes+20, title)
}

// Body has all of the users' words as code, where a host acts on no markup, mention or command.
func (p PullRequest) Body() string {
	var b strings.Builder
	changes := p.changes()
	fence := strings.Repeat("`", max(3, longestRun(changes, '`')+1))
	state, rollout := "are **already live**", "Nothing rolls out, unless a generator gives a ConfigMap a new name. "
	if len(p.Deletes) > 0 {
		state, rollout = "were made", "" // an applier brings a deleted object back until the merge
	}
	fmt.Fprintf(&b, "These changes %s in the cluster %s. GitTarget %s proposes them for %s.\n\n%stext\n%s%[5]s\n\n",
		state, code(p.Cluster), code(string(p.Target)), code(p.Branch), fence, changes)
	if len(p.Deletes) > 0 {
		var names []string
		for _, id := range p.Deletes[:min(len(p.Deletes), maxDeletes)] {
			names = append(names, code(id.String()))
		}
		if len(p.Deletes) > maxDeletes {
			names = append(names, fmt.Sprintf("and %d more", len(p.Deletes)-maxDeletes))
		}
		fmt.Fprintf(&b, "**Merging deletes** %s, also where one has been made anew since.\n\n", strings.Join(names, ", "))
	}
	applier := code(p.Applier.String())
	switch {
	case p.Applier.IsZero():
		b.WriteString("- **Merge** to record them in Git. That changes nothing in the cluster.\n" +
			"- **Close** to leave Git as it is. The cluster keeps them, and they are not proposed again.\n")
	case p.KeptFor == 0:
		fmt.Fprintf(&b, "- **Merge** to keep them. Until then, %s may undo them at any time.\n", applier)
	default:
		fmt.Fprintf(&b, "- **Merge** to keep them. %sUntil then, each edit is kept from %s for up to %s.\n", rollout, applier, duration.HumanDuration(p.KeptFor))
	}
	if !p.Applier.IsZero() {
		fmt.Fprintf(&b, "- **Close** to have %s take the cluster back to what Git says. They are not proposed again. "+
			"New objects stay in the cluster, and so may added fields.\n", applier)
	}
	b.WriteString("- **To change a value**, commit to this branch before you merge. Git's value then wins.\n\n" +
		"Backflow adds further edits here, and rewrites this text. Until somebody else commits to this branch, it also rebases it.\n")
	return b.String()
}

// changes has each commit's author and message, without the trailers.
func (p PullRequest) changes() string {
	var entries []string
	size := 0
	for i, c := range p.Commits {
		trailers := lastParagraph(c.Message)
		by := oneLine(c.Author)
		if strings.Contains(trailers, authorTrailer) {
			by = "An unknown author"
		} else if !strings.Contains(trailers, causeTrailer+string(Edit)) {
			by = "Found by a snapshot"
		}
		entry := by + ":\n"
		for line := range strings.Lines(strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(c.Message), trailers))) {
			if line = strings.TrimRight(oneLine(line), " "); line != "" {
				entry += fmt.Sprintf("  %.300s\n", line)
			}
		}
		if size += len(entry); size > maxChangesBytes {
			entries = append(entries, fmt.Sprintf("... and %d more commits\n", len(p.Commits)-i))
			break
		}
		entries = append(entries, entry)
	}
	return strings.Join(entries, "\n")
}

func code(text string) string { return "`" + strings.ReplaceAll(oneLine(text), "`", "'") + "`" }

func longestRun(text string, of rune) (longest int) {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != of }) {
		longest = max(longest, len(run))
	}
	return longest
}
