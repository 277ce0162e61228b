package sim

import (
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// ledger balances a target's edits: each one that arrived is on the branch,
// made needless by a snapshot, counted, or still shown in status. Where the
// machine may let an edit go but need not, the balance is a range.
type ledger struct {
	least, most int
	// open edits may still be retained.
	open []*seenEdit
	// life counts the target's starts.
	life    int
	retired bool
}

// ledgerOf is for an effect, which must not name a target that has retired.
func (o *oracle) ledgerOf(id model.TargetID) *ledger {
	l := &o.ledgers[tenantOf(id)]
	if l.retired {
		violate("%s is reported on after it has retired", id)
	}
	return l
}

func (l *ledger) add(least, most int) {
	l.least += least
	l.most += most
}

func (l *ledger) mayLose(test func(*seenEdit) bool) {
	for _, e := range l.open {
		if !e.landed && test(e) {
			l.least--
		}
	}
}

func (o *oracle) expectOutstanding(t tenant, n int) {
	l := &o.ledgers[t]
	if n < l.least {
		violate("%s lost %d edits without counting them", t.id(), l.least-n)
	}
	if n > l.most {
		violate("%s has %d edits that it has also pushed or counted", t.id(), n-l.most)
	}
	if l.least, l.most = n, n; n == 0 {
		l.open = l.open[:0]
	}
}

// seen returns nil for the retry of a refused edit.
func (o *oracle) seen(e *object.Edit) *seenEdit {
	if e == nil || e.Manager == "" {
		return nil
	}
	return o.edits[number(e.Manager)]
}

// published checks a push as it is asked for.
func (o *oracle) published(p *push) {
	a := &attempt{push: p, seen: len(o.edits)}
	o.attempts = append(o.attempts, a)
	var last [numTargets]int
	for t := range tenant(numTargets) {
		a.never[t], a.lives[t], last[t] = o.w.specs[t].policy.Prune == model.PruneNever, o.ledgers[t].life, -1
	}
	for _, commit := range p.request.Commits {
		for _, w := range commit.Writes {
			o.checkRemovals(w)
			if (w.Edit == nil) != (commit.Writes[0].Edit == nil) {
				violate("a commit mixes edits with a snapshot or a sweep")
			}
			if w.Edit == nil && commit.Author != (object.Author{}) || w.Edit != nil && commit.Author != w.Edit.Author {
				violate("a commit by %q has a write that is not theirs", commit.Author.Name)
			}
			if e := o.seen(w.Edit); e != nil {
				o.checkOrder(e, last[e.thing.tenant()])
				last[e.thing.tenant()] = e.serial
			}
		}
		o.checkCoverage(commit)
	}
	// Whatever the push has taken along was within the limit until now.
	o.flying = o.w.settings.ByteLimit
}

func (o *oracle) checkOrder(e *seenEdit, previous int) {
	t := e.thing.tenant()
	switch shown := o.things[e.thing].shown; {
	case e.landed:
		violate("the edit at version %d is pushed again", e.version)
	case e.serial <= previous || !slices.Contains(o.ledgers[t].open, e):
		violate("the edit at version %d is out of order, or was given up", e.version)
	case e.life == shown.life && e.version <= shown.version && len(o.w.appliers) == 0: // an overwritten edit follows its snapshot
		violate("the edit at version %d takes %v back from version %d", e.version, e.thing, shown.version)
	case e.gated && o.listing(t):
		violate("the edit at version %d passed a pending gate", e.version)
	}
}

// landed is for the moment in which the machine learns that a push is on the branch.
func (o *oracle) landed(a *attempt) {
	for i, commit := range a.request.Commits {
		verdicts := a.results[i].Verdicts
		withheld := slices.ContainsFunc(verdicts, func(v model.Verdict) bool {
			return len(v.Diverged) > 0 && (!commit.Isolate || v.Diverged[0].Object == object.ID{})
		})
		for j, w := range commit.Writes {
			v := verdicts[j]
			if e := o.seen(w.Edit); e != nil {
				o.editLanded(a, e, v)
				if w.Source != o.w.streams[e.thing.slot()].source {
					o.things[e.thing].lackedAt = 0 // its collection is gone, and no sweep knows its scope
				}
			} else if w.Edit == nil {
				// What a snapshot or a sweep cannot write is counted too.
				o.ledgers[tenantOf(w.Target)].add(0, len(v.Refused))
			}
			if w.Snapshot != nil && o.w.referee != nil {
				o.w.referee.unlanded[slotOf(w.Collection)] = false
			}
			if w.Snapshot != nil && !withheld {
				o.snapshotLanded(a, slotOf(w.Collection), w.Snapshot, v)
			}
		}
	}
	for t, never := range a.never {
		if never {
			o.ledgers[t].mayLose(func(e *seenEdit) bool { return e.deletion && e.serial < a.seen })
		}
	}
}

func (o *oracle) editLanded(a *attempt, e *seenEdit, v model.Verdict) {
	l := &o.ledgers[e.thing.tenant()]
	// No earlier edit may follow it.
	l.open = slices.DeleteFunc(l.open, func(earlier *seenEdit) bool { return earlier.serial < e.serial && !a.never[e.thing.tenant()] })
	e.landed = true
	if len(v.Refused)+len(v.Diverged) > 0 {
		return // it must be counted
	}
	if a.recalled {
		l.add(-1, 0) // it may have been dropped meanwhile
	} else {
		l.add(-1, -1)
	}
	o.things[e.thing].show(e.life, e.version)
}

func (o *oracle) snapshotLanded(a *attempt, s slot, contents *model.Contents, v model.Verdict) {
	life := a.lives[s.tenant()]
	for _, thing := range s.things() {
		if !exists(contents, thing) {
			continue
		}
		live, about := listed(contents, thing), func(p model.Problem) bool { return p.Object == thing.id() }
		written := live != nil && !slices.ContainsFunc(v.Refused, about) && !slices.ContainsFunc(v.Diverged, about) &&
			!slices.Contains(v.Kept, thing.id())
		o.ledgers[s.tenant()].mayLose(func(e *seenEdit) bool {
			return e.thing == thing && e.serial < a.seen && (e.deletion || written && e.version <= number(live.ResourceVersion))
		})
		if written {
			o.things[thing].show(life, number(live.ResourceVersion))
		}
	}
	if facts := &o.slots[s]; !facts.listing && slices.Equal(facts.last.Objects, contents.Objects) && !a.recalled {
		facts.documents, facts.empty = v.Documents, len(contents.Objects) == 0
		for _, live := range contents.Objects {
			if f := &o.things[thingOf(live.ID)]; f.deletedAt < number(live.ResourceVersion) && len(o.attempts) == 1 {
				f.seenToGo = false
			}
		}
	} else {
		facts.documents, facts.empty = perSlot, false
	}
}
