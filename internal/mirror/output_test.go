package mirror_test

import (
	"cmp"
	"encoding/json"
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
		s.printf("fetch%s%s", map[bool]string{true: " the rival"}[e.Raced]+clause(", looking for %s", joined(e.Doubtful, plain))+
			clause(", following %s", joined(e.Moves, func(m model.Move) string { return fmt.Sprint(m.From, "..", m.To) })), clause(", with the coverage of %s", recovered))
	case model.Publish:
		if len(e.Commits) > 0 || e.Propose != nil {
			s.printf("push%s", s.spellPropose(e.Propose))
		}
		for _, commit := range e.Commits {
			s.printCommit(commit)
		}
		for _, check := range e.Checks {
			s.printf("look in Git for: %s", spellWrite(check))
		}
	case model.SaveJournal:
		s.printJournal(e)
	case model.Waiting:
		s.printf("waiting %s: %s", name(e.Change.Object), e.Change.Reason)
	case model.Decided:
		s.printf("decided %d%s%s", e.Changes, stillAdded(e.GivenUp), clause(", refusing: %s", joined(e.Refusals, func(refusal string) string {
			_, why, _ := strings.Cut(refusal, ": ")
			return why
		})))
	case model.Dropped:
		var problem string
		if e.Problem != nil {
			problem = culprit(*e.Problem)
		}
		s.printf("dropped %s: %s edits=%d deletions=%d%s", e.Target, e.Reason, e.Edits, e.Deletions, clause(" %s", problem))
	case model.Committed:
		s.printf("committed %s: %s%s%s", e.Target, e.Revision,
			clause(" after %s", joined(e.Waits, plain)), clause(", replacing %s", joined(e.Replaced, plain)))
	case model.Reviewed:
		s.printf("%s is %s%s%s", e.URL, e.State, clause(" with %s", joined(e.Objects, func(o *object.Object) string { return name(o.ID) })), stillAdded(e.GivenUp))
	case model.Saved:
		s.printf("saved %s: %s%s%s", e.ID, e.Outcome, clause(" %s", e.Reason), clause(" in %s", string(e.Commit)+e.URL))
	case model.Retired:
		s.printf("retired %s%s", e.Target, clause(", leaving %s", joined(e.Left, func(c model.Change) string { return name(c.Object) })))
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
			clause(", pruning %s", joined(e.Deleted, name))+clause(", rewriting %s", joined(e.Rewrite, name)))
	case model.AskRelease:
		verb := "await"
		if len(e.Targets) == 0 {
			verb = "only watch"
		}
		s.printf("%s the release %s%s", verb, e.Release.Name, clause(", rewriting %s", joined(e.Rewrite, func(o *object.Object) string { return name(o.ID) })))
	case model.Inspect:
		s.printf("inspect %s", e.Applier.Name)
	case model.Kept:
		s.printf("amended to %s", s.spellData(e.Write))
	case model.Applied:
		if s.showApplied {
			s.printf("applied after %s", joined(e.Waits, plain))
		}
	case model.Withheld:
		s.printf("withheld %s: %s", name(e.Object), e.Reason)
	case model.NotMirrored:
		s.printf("not mirrored %s: %s keeps it", name(e.Object.ID), e.Keeper)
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
		text := spellWrite(w)
		if s.showValues && w.Edit != nil {
			text += fmt.Sprintf(" {%s} to {%s}", s.spellData(w.Edit.Before), s.spellData(w.Edit.After))
		}
		if s.showBases && w.Snapshot != nil {
			text += fmt.Sprintf(" (%s, base %s)", cmp.Or(w.Agreement, "Unknown"), cmp.Or(commit.Base, "tip"))
			if commit.Unsettled {
				text += " (unsettled)"
			}
			for _, id := range slices.SortedFunc(maps.Keys(w.Unproven), object.ID.Compare) {
				text += clause(" (unproven in "+id.Name+": %s)", joined(w.Unproven[id], func(p object.Path) string { return cmp.Or(p.String(), "*") }))
			}
		}
		text += clause(" (cleared: %t)", w.Cleared)
		if (len(w.Overwritten) > 0 || s.showBases && w.Edit != nil && w.Edit.After == nil) && !w.Uncontested {
			text += " (contested)"
		}
		text += [...]string{model.MissingIsMade: " (may create)", model.MissingWasRemoved: " (may not create)", model.MissingWasDiscarded: " (was discarded)"}[w.IfMissing]
		text += clause(" (over %s)", w.Theirs)
		writes = append(writes, text+clause(" (not live: %s)", joined(w.Overwritten, spellPath))+spellSpared(w.Spared))
	}
	covers := joined(commit.Covers(make([]model.Verdict, len(commit.Writes))), func(c model.Coverage) string {
		return fmt.Sprintf("%s@%s..%s", c.Collection, c.First, c.Last)
	})
	s.printf("  commit%s%s: %s%s%s", clause(" by %s", commit.Author.Name), clause(" saying %q", commit.Message),
		strings.Join(writes, ", "), clause(" (covers %s)", covers), clause(" (applied %s)", commit.Applied))
}

func spellWrite(w model.Write) string {
	switch e := w.Edit; {
	case w.Snapshot != nil:
		return fmt.Sprintf("snapshot of %s [%s]", w.Collection, joined(w.Snapshot.Objects, func(o *object.Object) string { return name(o.ID) }))
	case len(w.Restate) > 0:
		return "restate " + joined(objectsOf(w), name)
	case e == nil:
		return "sweep " + joined(w.Sweep, name)
	case e.After == nil:
		return "delete " + name(e.ID) + clause("@%s", e.ResourceVersion)
	case e.Before == nil:
		return "create " + name(e.ID) + "@" + e.ResourceVersion
	default:
		return "edit " + name(e.ID) + clause("@%s", e.ResourceVersion)
	}
}

func (s *session) spellData(o *object.Object) string {
	var state struct{ Data map[string]string }
	if o != nil {
		s.check(json.Unmarshal(o.JSON(), &state))
	}
	return joined(slices.Sorted(maps.Keys(state.Data)), func(key string) string { return key + "=" + state.Data[key] })
}

func spellPath(p object.Path) string { return cmp.Or(strings.TrimPrefix(p.String(), "data."), "*") }

func spellSpared(spared map[object.ID]model.Spare) string {
	return clause(" sparing %s", joined(slices.SortedFunc(maps.Keys(spared), object.ID.Compare), func(id object.ID) string {
		return name(id) + ":" + strings.Join(slices.Compact(strings.Fields(joined(spared[id].Fields, spellPath))), ",")
	}))
}

func (s *session) printJournal(e model.SaveJournal) {
	if !s.showJournals {
		return
	}
	j := e.Journal
	cursors := joined(slices.Sorted(maps.Keys(j.Cursors)), func(id model.CollectionID) string { return string(id) + "@" + j.Cursors[id].Version })
	entries := joined(j.Entries, func(entry model.Entry) string {
		return fmt.Sprintf("(%s %s%s %s%s)", entry.Op, name(entry.Object), clause("@%s", entry.Version), entry.Stage, clause(" with %d deltas", len(entry.Deltas)))
	})
	s.printf("save the journal of %s: %s%s%s%s", e.Target, cursors,
		clause(" since %s", j.Since), clause(", prunable %s", joined(j.Prunable, name)), clause(" %s", entries))
}

func (s *session) printPending(id model.TargetID) {
	status, _ := s.machine.Target(id)
	if s.shown = status.Pending.Changes; len(s.shown) == 0 {
		s.printf("nothing")
	}
	for _, c := range s.shown {
		s.printf("%s %s%s%s: %s", c.Op, name(c.Object)+clause(" and %d more", c.Others), clause(" [%s]", strings.Join(c.Fields, " ")), clause(" by %s", c.Author.Name), string(c.Reason)+clause(" in %s", c.URL)+clause(" (lapsed: %t)", c.Lapsed)+clause(" (undone: %t)", c.Undone && c.Reason == model.ReasonDrift))
	}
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
		clause(" waiting=[%s]", joined(slices.DeleteFunc(t.Pending.Changes, func(c model.Change) bool {
			return !c.Reason.Waits() || c.Reason == model.ReasonRefused || c.Reason == model.ReasonMassDeletion
		}), func(c model.Change) string { return name(c.Object) })),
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
		model.ApplyRolledBack: "rolledBack", model.ApplyFrozen: "frozen", model.ApplyUnasked: "unasked",
		model.ApplyManual: "manual", model.ApplyCurrent: "current",
	}[a.Phase]
	return " applier=" + phase + clause("[%s]", joined(a.Objects, name)) + clause(" release=%s", a.Release.Name) + clause(" applied=%s", a.Commit)
}

func stillAdded(all []model.GivenUp) string {
	var fields []string
	for _, g := range all {
		fields = append(fields, g.Change.Added...)
	}
	return clause(", leaving the added [%s]", strings.Join(fields, " "))
}
