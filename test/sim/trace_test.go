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
	var text string
	switch v := value.(type) {
	case model.Edited:
		text = fmt.Sprint(describeEdit(&v.Edit), ", writer ", v.Edit.Trace.Writer)
	case model.Listed:
		text = fmt.Sprintf("%v generation %d at %s: %s, vanished %v",
			v.Source, v.Generation, v.Position.Version, describeContents(&v.Contents), v.Vanished)
	case model.Publish:
		text = fmt.Sprint("job ", v.Job)
		for _, c := range v.Commits {
			text += fmt.Sprintf("\n               commit by %q, covers %v, applied %q:", c.Author.Name, c.Covers, c.Applied)
			for _, w := range c.Writes {
				text += " (" + describeWrite(w) + ")"
			}
		}
	case model.Observed:
		s := v.State
		text = fmt.Sprintf("%s: fetched %s, applied %s, run %q, completed %q, drifted %t, suspended %t, failure %q, inventory %v, error %v",
			v.Applier.Name, s.Fetched, s.Applied, s.Run, s.Completed, s.Drifted, s.Obstacle != nil, s.Failure, s.Inventory, v.Err)
	case model.Dropped:
		text = fmt.Sprintf("%s %s: %d edits, %d deletions", v.Target, v.Reason, v.Edits, v.Deletions)
	default:
		text = fmt.Sprintf("%+v", v)
	}
	return strings.TrimPrefix(fmt.Sprintf("%T ", value), "mirror.") + strings.ReplaceAll(text, "thing ", "")
}

func describeWrite(w model.Write) string {
	switch {
	case w.Edit != nil:
		return describeEdit(w.Edit)
	case w.Snapshot != nil:
		return fmt.Sprintf("snapshot of %s: %s", w.Collection, describeContents(w.Snapshot))
	default:
		return fmt.Sprint("sweep ", w.Sweep)
	}
}

func describeEdit(e *object.Edit) string {
	version := func(o *object.Object) string {
		if o == nil {
			return "none"
		}
		return o.ResourceVersion
	}
	return fmt.Sprintf("%s@%s from %s to %s", e.ID.Name, e.ResourceVersion, version(e.Before), version(e.After))
}

func describeContents(c *model.Contents) string {
	var objects []string
	for _, o := range c.Objects {
		objects = append(objects, o.ID.Name+"@"+o.ResourceVersion)
	}
	return fmt.Sprintf("%v, unmirrored %v", objects, c.Unmirrored)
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
	return b.String() + fmt.Sprint("broken=", t.broken)
}
