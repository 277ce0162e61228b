package mirror_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

func (s *session) printf(format string, args ...any) {
	if !s.quiet {
		fmt.Fprintf(&s.out, "  "+format+"\n", args...)
	}
}

// clause is empty if its value is.
func clause[T comparable](format string, value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func joined[T any](items []T, spell func(T) string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = spell(item)
	}
	return strings.Join(words, " ")
}

func plain[T any](value T) string { return fmt.Sprint(value) }

func name(id object.ID) string {
	if id == (object.ID{}) {
		return "(the folder)"
	}
	return id.Kind + "/" + id.Name
}

func culprit(p model.Problem) string { return name(p.Object) }

func (s *session) printEffect(effect model.Effect) {
	switch e := effect.(type) {
	case model.Watch:
		s.printf("watch %s%s", e.Collection, clause(" from @%s", e.From.Version))
	case model.Unwatch:
		s.printf("unwatch %s", e.Collection)
	case model.TakeSnapshot:
		s.printf("take a snapshot of %s", e.Collection)
	case model.Confirm:
		s.printf("read %s", joined(e.Objects, name))
	case model.Fetch:
		recovered := joined(slices.Sorted(maps.Keys(e.Recover)), func(id model.TargetID) string {
			return fmt.Sprintf("%s since %s", id, cmp.Or(e.Recover[id], "the root"))
		})
		s.printf("fetch%s%s", clause(", looking for %s", joined(e.Doubtful, plain)), clause(", with the coverage of %s", recovered))
	case model.Publish:
		s.printf("push")
		for _, commit := range e.Commits {
			s.printCommit(commit)
		}
	case model.SaveCursor:
		s.printCursor(e)
	case model.Dropped:
		var problem string
		if e.Problem != nil {
			problem = culprit(*e.Problem)
		}
		s.printf("dropped %s: %s edits=%d deletions=%d%s", e.Target, e.Reason, e.Edits, e.Deletions, clause(" %s", problem))
	case model.Committed:
		s.printf("committed %s: %s%s%s", e.Target, e.Revision,
			clause(" after %s", joined(e.Waits, plain)), clause(", replacing %s", joined(e.Replaced, plain)))
	case model.Saved:
		s.printf("saved %s: %s%s%s", e.ID, e.Outcome, clause(" %s", e.Reason), clause(" in %s", e.Commit))
	case model.Retired:
		s.printf("retired %s", e.Target)
	default:
		s.printApplierEffect(effect)
	}
}

func (s *session) printApplierEffect(effect model.Effect) {
	switch e := effect.(type) {
	case model.Follow:
		s.printf("follow %s", e.Applier.Name)
	case model.Unfollow:
		s.printf("unfollow %s", e.Applier.Name)
	case model.Ask:
		s.printf("ask %s to %s at %s%s", e.Applier.Name, strings.ReplaceAll(string(e.Purpose), "_", " "), e.Commit,
			clause(", pruning %s", joined(e.Deleted, name)))
	case model.Inspect:
		s.printf("inspect %s%s", e.Applier.Name, clause(", then read %s", joined(inspectedObjects(e), name)))
	case model.Withheld:
		s.printf("withheld %s: %s", name(e.Object), e.Reason)
	case model.Held:
		if e.Reason == "" {
			s.printf("release %s", e.Applier.Name)
		} else {
			s.printf("hold %s for %s: %s", e.Applier.Name, e.Target, e.Reason)
		}
	default:
		s.t.Fatalf("unknown effect %T", e)
	}
}

func (s *session) printCommit(commit model.Commit) {
	var writes []string
	for _, w := range commit.Writes {
		writes = append(writes, spellWrite(w))
	}
	covers := joined(commit.Covers, func(c model.Coverage) string {
		return fmt.Sprintf("%s@%s..%s", c.Collection, c.First, c.Last)
	})
	s.printf("  commit%s%s: %s%s%s", clause(" by %s", commit.Author.Name), clause(" saying %q", commit.Message),
		cmp.Or(strings.Join(writes, ", "), "nothing"), clause(" (covers %s)", covers), clause(" (applied %s)", commit.Applied))
}

func spellWrite(w model.Write) string {
	switch e := w.Edit; {
	case w.Snapshot != nil:
		return fmt.Sprintf("snapshot of %s [%s]", w.Collection, joined(w.Snapshot.Objects, func(o *object.Object) string { return name(o.ID) }))
	case e == nil:
		return "sweep " + joined(w.Sweep, name)
	case e.After == nil:
		return "delete " + name(e.ID) + "@" + e.ResourceVersion
	case e.ResourceVersion == "" && e.Before == nil:
		return "retry all of " + name(e.ID) + "@" + e.After.ResourceVersion
	case e.ResourceVersion == "":
		return fmt.Sprintf("retry %s from @%s to @%s", name(e.ID), e.Before.ResourceVersion, e.After.ResourceVersion)
	case w.Outdated:
		return "outdated edit " + name(e.ID) + "@" + e.ResourceVersion
	case e.Before == nil:
		return "create " + name(e.ID) + "@" + e.ResourceVersion
	default:
		return "edit " + name(e.ID) + "@" + e.ResourceVersion
	}
}

func (s *session) printCursor(e model.SaveCursor) {
	if !s.showCursors {
		return
	}
	checkpoints := joined(slices.Sorted(maps.Keys(e.Cursor.Collections)), func(id model.CollectionID) string {
		c := e.Cursor.Collections[id]
		deletions := joined(c.Deletions, func(d model.Deletion) string { return name(d.Object) + "@" + d.Version })
		return fmt.Sprintf("%s@%s%s", id, c.Version, clause(" (deleted %s)", deletions))
	})
	s.printf("save the cursor of %s: %s%s%s", e.Target, checkpoints,
		clause(" since %s", e.Cursor.Since), clause(", prunable %s", joined(e.Cursor.Prunable, name)))
}

func (s *session) printStatus(subject string) {
	if subject == "branch" {
		b := s.machine.Branch()
		s.printf("head=%s%s%s%s%s", cmp.Or(b.Head, "none"), clause(" contacting=%t", b.Contacting),
			clause(" fetchFailing=%t", b.FetchErr != nil), clause(" pushFailing=%t", b.PushErr != nil),
			clause(" drained=%t", s.machine.Drained()))
		return
	}
	t, mirrored := s.machine.Target(model.TargetID(subject))
	if !mirrored {
		s.printf("not mirrored")
		return
	}
	s.printf("gate=%s%s", [...]string{"pending", "open", "diverged"}[t.Gate], strings.Join([]string{
		clause(" stalled=%t", t.Stalled),
		clause(" listing=[%s]", joined(t.Listing, plain)),
		clause(" failing=[%s]", joined(t.Failing, func(f model.StreamFailure) string { return string(f.Collection) })),
		clause(" catchingUp=%t", t.CatchingUp),
		clause(" held=%d", t.Held),
		clause(" unpushed=%d", t.Unpushed),
		clause(" lastCommit=%s", t.LastCommit),
		clause(" diverging=[%s]", joined(t.Divergences, culprit)),
		clause(" refused=[%s]", joined(t.Refusals, culprit)),
		clause(" retainedDocuments=%d", t.RetainedDocuments),
		clause(" awaitingApproval=[%s]", joined(t.PendingPrune.Objects, name)),
		clause(" readFailing=%t", t.SweepErr != nil),
		spellApply(t.Apply),
	}, ""))
}

func spellApply(a *model.ApplyStatus) string {
	if a == nil {
		return ""
	}
	phase := map[model.ApplyPhase]string{
		model.ApplyUnread: "unread", model.ApplyObstructed: string(a.Obstacle.Kind), model.ApplyHeld: "held",
		model.ApplyFailing: "failing", model.ApplyUnfollowed: "unfollowed", model.ApplyForeign: "foreign",
		model.ApplyUnpruned: "unpruned", model.ApplyUnrepaired: "unrepaired", model.ApplyProgressing: "progressing",
		model.ApplyManual: "manual", model.ApplyCurrent: "current",
	}[a.Phase]
	return " applier=" + phase + clause("[%s]", joined(a.Objects, name)) + clause(" applied=%s", a.Commit) + clause(" doubts=%d", a.Doubts)
}
