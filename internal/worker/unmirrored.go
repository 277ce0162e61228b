package worker

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/pending"
)

const (
	// Edits that were not mirrored are remembered within these limits, so that their author's next save can name them.
	maxUnmirrored    = 50
	unmirroredMemory = 10 * time.Minute
	// unmirroredPause is the least time between two Events on the target about one author's edits of an object.
	unmirroredPause = time.Minute
)

// unmirrored has a target's latest edits of objects that belong elsewhere.
type unmirrored struct {
	edits []unmirroredEdit
	// events keeps an edit of very many objects from crowding out the operator's other Events.
	events *rate.Limiter
}

type unmirroredEdit struct {
	id          object.ID
	author      object.Author
	why         string
	made, shown time.Time
}

func newUnmirrored() unmirrored { return unmirrored{events: rate.NewLimiter(1, maxUnmirrored)} }

// note reports whether the edit is worth an Event.
func (u *unmirrored) note(e unmirroredEdit) bool {
	if i := slices.IndexFunc(u.edits, func(old unmirroredEdit) bool { return old.id == e.id && old.author == e.author }); i >= 0 {
		e.shown = u.edits[i].shown
		u.edits = slices.Delete(u.edits, i, i+1)
	}
	show := e.made.Sub(e.shown) >= unmirroredPause && u.events.AllowN(e.made, 1)
	if show {
		e.shown = e.made
	}
	u.edits = append(u.edits[max(0, len(u.edits)+1-maxUnmirrored):], e)
	return show
}

// take describes and forgets an author's edits.
func (u *unmirrored) take(author object.Author, now time.Time) (told []string) {
	u.edits = slices.DeleteFunc(u.edits, func(e unmirroredEdit) bool {
		if e.author == author && now.Sub(e.made) < unmirroredMemory {
			told = append(told, fmt.Sprintf("%s %s", e.id, e.why))
		}
		return e.author == author
	})
	return told
}

func (w *worker) reportUnmirrored(e model.NotMirrored) {
	t := w.targets[e.Target]
	if w.peers.mirrors(t.Cluster.ID, e.Object) {
		return
	}
	t.metrics.Unmirrored.Inc()
	id := t.context.Conceal(e.Object.ID)
	why := pending.Elsewhere(e.Object)
	note := fmt.Sprintf("An edit of %s is not in Git: GitTarget %s has no document for the object, and it %s", id, t.Name, why)
	if e.Keeper == "" {
		why = "is managed by no folder"
		note = fmt.Sprintf("An edit of %s is not in Git: no folder has a document for the object, and it is older than GitTarget %s; "+
			"to give it one, annotate it with %s=%s, or with another target", id, t.Name, v1alpha1.TargetAnnotation, t.Name.Name)
	}
	w.tellOutcome(t, e.Object, corev1.EventTypeWarning, "NotMirrored", note)
	if t.unmirrored.note(unmirroredEdit{id: id, author: e.Author, why: why, made: time.Now()}) {
		t.log.Info("An edit is not mirrored, since the object's manifest is elsewhere", "object", id.String(), "managedBy", e.Keeper, "author", e.Author.User)
		w.options.Observer.Warn(t.Name, t.UID, "NotMirrored", note)
	}
}
