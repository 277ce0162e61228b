package sim

import (
	"fmt"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// note adds a line to the trace, if this run keeps one.
func (w *world) note(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%8.3f %s\n", float64(w.now.UnixMilli())/1000, fmt.Sprintf(format, args...))
	}
}

// describe spells an input or an effect, with no address in it.
func describe(value any) string {
	const more = "\n               "
	var text string
	switch v := value.(type) {
	case model.Edited:
		text = fmt.Sprintf("%s, %s %q, check %d", describeEdit(&v.Edit), v.Actor, v.Edit.Author.User, v.Check)
	case model.Listed:
		text = fmt.Sprintf("%v generation %d at %s: %s, vanished %v",
			v.Source, v.Generation, v.Position.Version, describeContents(&v.Contents), v.Vanished)
	case model.Publish:
		if text = fmt.Sprint("job ", v.Job); v.Propose != nil {
			text += fmt.Sprintf(" %+v", *v.Propose)
		}
		for _, c := range v.Commits {
			text += fmt.Sprintf("%scommit by %q, applied %q, unsettled %t, base %q:", more, c.Author.Name, c.Applied, c.Unsettled, c.Base)
			for _, w := range c.Writes {
				text += " (" + describeWrite(w) + ")"
			}
		}
		for _, w := range v.Checks {
			text += more + "check " + describeWrite(w)
		}
	case model.Published:
		outcome := [...]string{"accepted", "behind", "failed", "unknown", "rejected"}[v.Outcome]
		text = fmt.Sprintf("job %d %s, head %q, found %v", v.Job, outcome, v.Head, v.Findings)
		if p := v.Proposed; p.Needless != nil {
			text += fmt.Sprintf(", proposed %v, needless %v", p.Review, p.Needless)
		}
		for _, c := range v.Commits {
			text += fmt.Sprintf("%scommit %q:", more, c.Revision)
			for _, verdict := range c.Verdicts {
				text += " (" + describeVerdict(verdict) + ")"
			}
		}
	case model.SetTarget:
		text = fmt.Sprintf("%s %v %+v, journal %s", v.Target, v.Collections, v.Policy, describeJournal(v.Journal))
	case model.SaveJournal:
		text = fmt.Sprint(v.Target, " ", describeJournal(v.Journal))
	case model.Waiting:
		c := v.Change
		text = fmt.Sprintf("%s: %s of %v %v by %q as %s", c.ID, c.Op, c.Object, c.Fields, c.Author.User, c.Reason)
	case model.Decided:
		text = fmt.Sprint(v.Changes, " changes, refusing ", v.Refusals)
	case model.Committed:
		text = fmt.Sprintf("%s %s, after %v, replacing %v", v.Target, v.Revision, v.Waits, v.Replaced)
	case model.Reviewed:
		text = fmt.Sprint(v.URL, " ", v.State)
	case model.Keep:
		text = fmt.Sprint(v.Live.ID, " from ", fieldsOf(v.Live), " to ", fieldsOf(v.Write))
	case model.Kept:
		text = fmt.Sprint(fieldsOf(v.Write))
	case model.Observed:
		s := v.State
		text = fmt.Sprintf("%s: uid %q, fetched %s, applied %s, run %q, completed %q, drifted %t, obstacle %t, failure %q, inventory %v, error %v",
			v.Applier.Name, s.UID, s.Fetched, s.Applied, s.Run, s.Completed, s.Drifted, s.Obstacle != nil, s.Failure, s.Inventory, v.Err)
	case model.Dropped:
		text = fmt.Sprintf("%s %s: %d edits, %d deletions, %v", v.Target, v.Reason, v.Edits, v.Deletions, v.Problem)
	default:
		text = fmt.Sprintf("%+v", v)
	}
	return strings.TrimPrefix(fmt.Sprintf("%T ", value), "model.") + strings.ReplaceAll(text, "thing ", "")
}

func describeWrite(w model.Write) (text string) {
	switch {
	case w.Edit != nil:
		text = describeEdit(w.Edit)
	case w.Snapshot != nil:
		text = fmt.Sprintf("snapshot of %s %s: %s", w.Collection, w.Agreement, describeContents(w.Snapshot))
	case len(w.Restate) > 0:
		text = "restate " + describeContents(&model.Contents{Objects: w.Restate})
	default:
		text = fmt.Sprint("sweep ", w.Sweep)
	}
	spared := map[string][]object.Path{}
	for id, spare := range w.Spared {
		spared[id.Name] = spare.Fields
	}
	return text + ifAny("replaced", w.Replaced, len(w.Replaced)) +
		ifAny("overwritten", w.Overwritten, len(w.Overwritten)) + ifAny("spared", spared, len(w.Spared))
}

func describeVerdict(v model.Verdict) string {
	text := fmt.Sprint("changed ", v.Changed)
	if v.Conflict {
		text += ", conflict"
	}
	if v.Ahead {
		text += ", ahead"
	}
	if v.Outstanding {
		text += ", outstanding"
	}
	for _, doubt := range v.Doubts {
		text += fmt.Sprintf(", doubt %v%s", doubt.Problem.Object, describeDeltas(doubt.Deltas))
	}
	return text + ifAny("written", v.Written, len(v.Written)) + ifAny("refused", v.Refused, len(v.Refused)) +
		ifAny("diverged", v.Diverged, len(v.Diverged)) + ifAny("absent", v.Absent, len(v.Absent)) + ifAny("unproven", v.Unproven, len(v.Unproven))
}

func ifAny(name string, items any, count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(", %s %v", name, items)
}

func describeJournal(j model.Journal) string {
	text := fmt.Sprintf("cursors %v, since %q, applier %q, prunable %v, unsettled %t", j.Cursors, j.Since, j.Applier, j.Prunable, j.Unsettled)
	text += fmt.Sprintf(", base %q %v", j.Base, j.Agreements)
	for _, e := range j.Entries {
		text += fmt.Sprintf(" (%s %v@%s%s %s %s %q)", e.Op, e.Object, e.Version, describeDeltas(e.Deltas), e.Stage, e.Reason, e.Author.User)
	}
	return text
}

func describeDeltas(deltas []object.Delta) (text string) {
	for _, d := range deltas {
		text += fmt.Sprintf(" %v:%s>%s", d.Path, d.From, d.To)
	}
	return text
}

func describeEdit(e *object.Edit) string {
	return fmt.Sprintf("%s@%s from %s to %s", e.ID.Name, e.ResourceVersion, describeObject(e.Before), describeObject(e.After))
}

func describeObject(o *object.Object) string {
	if o == nil {
		return "none"
	}
	return fmt.Sprint(decodeFields(o))
}

func describeContents(c *model.Contents) string {
	var objects []string
	for _, o := range c.Objects {
		objects = append(objects, o.ID.Name+"@"+o.ResourceVersion+describeObject(o))
	}
	return fmt.Sprint(objects) + ifAny("unmirrored", c.Unmirrored, len(c.Unmirrored))
}

func (s state) String() string {
	if !s.exists {
		return fmt.Sprintf("gone@%d", s.version)
	}
	text := fmt.Sprintf("%v@%d", s.fields, s.version)
	for m, e := range s.entries {
		if !e.empty() {
			text += fmt.Sprintf(" %s:%v:%ds", [...]string{"kubectl", "console", "tool"}[m], e.owns, e.time)
		}
	}
	if s.stamped {
		text += " stamped"
	}
	if s.hidden {
		text += " hidden"
	}
	return text
}

func (t *tree) String() string {
	var b strings.Builder
	for o, d := range t.documents {
		if d.exists {
			fmt.Fprintf(&b, "%v=%v ", thing(o), d.fields)
		}
		if d.token {
			fmt.Fprintf(&b, "%v:token ", thing(o))
		}
		if d.locked {
			fmt.Fprintf(&b, "%v:locked ", thing(o))
		}
	}
	return b.String() + fmt.Sprint("broken=", t.broken, " missing=", t.missing)
}
