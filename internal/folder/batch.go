package folder

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// batch is changes that are written and verified together, or not at all.
type batch struct {
	o       *overlay
	changes []*change
	// unpin are last patches to do without. No new one may then be added.
	unpin []*build.Patch
	// deleteLast has objects deleted by a last patch.
	deleteLast bool

	before *view
	// revived are the new objects that the overlay had deleted from its base.
	revived map[*change]bool
	// faults are why the batch failed, by the change to blame, or nil for none in particular.
	faults map[*change]model.Problem
}

func (o *overlay) write(changes []*change) {
	if o.applied && len(o.view.own) < len(o.view.list) {
		// Another overlay of the folder may have changed them.
		if result, err := o.build(); err == nil {
			o.view = o.viewOf(result)
		}
	}
	var err error
	if o.readers, err = o.neighbours.readersOf(o.dir, o.view.Inputs); err == nil && len(o.view.Layers) == 0 {
		err = errors.New("a new document would be in a component; change spec.placement")
	}
	for _, c := range changes {
		if err != nil {
			c.problem = &model.Problem{Object: c.id, File: o.dir, Reason: err.Error()}
		} else {
			o.screen(c)
		}
	}
	changes = pendingOf(changes)
	if o.applied {
		defer o.notePaths()
	}
	if pins := o.pinsLike(changes); len(pins) == 0 || !(&batch{o: o, changes: changes, unpin: pins}).attempt() {
		o.settle(changes)
	}
}

// notePaths tells the index of the files that came and went.
func (o *overlay) notePaths() {
	for name, planned := range o.work.planned {
		if planned.removed {
			o.paths.drop(name)
		} else if o.paths.files[name] == nil {
			o.paths.addFile(name)
		}
	}
}

func pendingOf(changes []*change) []*change {
	return slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return !c.pending() })
}

// screen deals with the changes that need no build.
func (o *overlay) screen(c *change) {
	_, hashed := build.CutHash(c.id.Name)
	if c.live != nil && c.found == nil {
		c.problem = o.unseen(c.live)
	}
	switch {
	case c.problem != nil:
	case c.live == nil:
		if r := o.lookup(c.id)[0]; r.Hashed && o.view.isReferenced(r) {
			c.problem = c.found.blame(nil, "other objects still refer to what this generator makes; remove those references first")
		}
	case c.found != nil:
		r := o.lookup(c.id)[0]
		o.yieldToApplier(c, c.found, r)
		c.idle = object.Equal(r.fields, o.view.mask(c.built.Fields))
	case !hashed || c.id.Kind != "ConfigMap" || o.deletion(c.id) != nil:
	case o.lineages[lineageOf(c.id)] != nil && o.lineages[lineageOf(c.id)].live[c.id.Name]:
		c.idle = true // it has outlived its generator
	case build.HasOwnHash(o.config.Rules.Document(c.live)) || hasHashLetter(c.id.Name):
		c.problem = &model.Problem{Object: c.id, File: o.view.Root().File, Reason: "its name is that of a generated object, " +
			"but this folder has no such generator; add one, delete the object, or add it to spec.ignore.objects"}
	}
}

// hasHashLetter tells the hash of an object that has been edited since from a timestamp.
func hasHashLetter(name string) bool {
	return strings.Trim(name[strings.LastIndex(name, "-")+1:], "0123456789") != ""
}

// pinsLike returns the last patches which hold a value that is now being given
// to another field. The two may have one source, which can now change instead.
func (o *overlay) pinsLike(changes []*change) (pins []*build.Patch) {
	for _, r := range o.view.list {
		for _, p := range r.Origin.Patches {
			if p.Stage != build.Last || p.Broad || !o.owns(p.Text.File) || !ownLastPatch.MatchString(p.Text.File) {
				continue
			}
			if fields, strategic := p.Value.(object.Fields); strategic && slices.ContainsFunc(changes, func(c *change) bool {
				return slices.ContainsFunc(c.built.Changes, func(field object.Change) bool { return holdsLike(fields, field) })
			}) {
				pins = append(pins, p)
			}
		}
	}
	return pins
}

func holdsLike(patch object.Fields, field object.Change) (found bool) {
	_, name := lastKeys(field.Path)
	whole, _ := field.New.(string)
	eachLeaf(patch, "", func(value any, key string) {
		part, _ := value.(string)
		switch {
		case key == "apiVersion" || key == "kind" || key == "name":
		case field.Op == object.Remove:
			found = found || value == nil && key == name
		default:
			found = found || object.Equal(value, field.New) || part != "" && strings.Contains(whole, part)
		}
	})
	return found
}

// settle writes all the changes that can be, and refuses the others one by one.
func (o *overlay) settle(changes []*change) {
	for ; len(changes) > 0; changes = pendingOf(changes) {
		b := &batch{o: o, changes: changes}
		if b.attempt() {
			return
		}
		if len(changes) == 1 {
			c := changes[0]
			if c.live == nil && (&batch{o: o, changes: changes, deleteLast: true}).attempt() {
				return
			}
			if _, blamed := b.faults[c]; !blamed && c.pending() {
				b.faults[c] = b.faults[nil]
			}
		}
		for c, fault := range b.faults {
			if c != nil {
				fault.Object = c.id
				c.problem = &fault
			}
		}
		if half := len(changes) / 2; len(pendingOf(changes)) == len(changes) {
			o.settle(changes[:half])
			o.settle(changes[half:])
			return
		}
	}
}

// attempt leaves no trace unless it succeeds.
func (b *batch) attempt() bool {
	o := b.o
	b.before, b.revived, b.faults = o.view, map[*change]bool{}, map[*change]model.Problem{}
	undo, dependents := o.checkpoint(), o.dependentViews()
	if err := o.apply(b.membership()); err != nil {
		b.faults[nil] = o.fault(err)
	} else if goals := b.goals(); len(b.faults) == 0 && len(pendingOf(b.changes)) == len(b.changes) {
		s := &search{o: o, goals: goals, withoutLast: len(b.unpin) > 0}
		for g, fault := range s.run() {
			b.faults[g.change] = fault
		}
		if len(b.faults) == 0 {
			b.checkDependents(dependents)
		}
		if len(b.faults) == 0 {
			return true
		}
	}
	undo()
	return false
}

func (o *overlay) checkpoint() (undo func()) {
	view, undoFiles := o.view, o.work.checkpoint()
	return func() {
		o.view = view
		undoFiles()
	}
}

// apply plans a draft and builds the result.
func (o *overlay) apply(d *draft) error {
	if d.isBlank() {
		return nil
	}
	if err := d.flush(); err != nil {
		return err
	}
	result, err := o.build()
	if err == nil {
		o.view = o.viewOf(result)
	}
	return err
}

// fault explains an error of apply.
func (o *overlay) fault(err error) model.Problem {
	var (
		unbuilt  *render.Error
		unedited fileError
	)
	switch {
	case errors.As(err, &unbuilt):
		cause, _, _ := strings.Cut(unbuilt.Reason, "; ")
		return model.Problem{File: unbuilt.File, Reason: "with this change, " + cause + "; make the change in Git"}
	case errors.As(err, &unedited):
		line, reason := describe(unedited.error)
		return model.Problem{File: unedited.file, Line: line, Reason: reason}
	}
	return model.Problem{File: o.dir, Reason: err.Error()}
}

// membership drafts the objects that come and go.
func (b *batch) membership() *draft {
	d := b.o.draft()
	for _, p := range b.unpin {
		d.dropPatch(p)
	}
	for _, c := range b.changes {
		if c.live == nil {
			d.remove(b.o.lookup(c.id)[0], b.deleteLast)
		} else if c.found != nil {
			continue
		} else if p := b.o.deletion(c.id); p != nil {
			d.dropPatch(p)
			b.revived[c] = true
		} else {
			d.create(c.live, b.o.view.mask(c.document))
		}
	}
	return d
}

// goals says what each object must render as: a changed one as it is live, and
// any other as before. A reference, for one, loses its prefix when its object goes.
func (b *batch) goals() map[object.ID]*goal {
	o := b.o
	goals, leaving := map[object.ID]*goal{}, map[object.ID]bool{}
	unexplained := model.Problem{File: cmp.Or(o.view.Root().File, o.dir), Reason: "the kustomization would not yield this object, and it alone; make the change in Git"}
	for _, c := range b.changes {
		switch found := o.lookup(c.id); {
		case c.live != nil && len(found) == 1:
			goals[found[0].key] = b.goal(c, found[0])
		case c.live != nil || len(found) > 0:
			b.faults[c] = unexplained
		default:
			key, _ := object.Identify(b.before.mask(c.found.built))
			leaving[key] = true
		}
	}
	if o.view == b.before || len(b.faults) > 0 {
		return goals
	}
	for _, was := range b.before.list {
		if is := o.view.byKey[was.key]; is == nil && !leaving[was.key] {
			b.faults[nil] = unexplained
		} else if is != nil && goals[was.key] == nil && !object.Equal(is.fields, was.fields) {
			goals[was.key] = &goal{key: was.key, want: was.fields}
		}
	}
	if slices.ContainsFunc(o.view.list, func(r *rendered) bool { return b.before.byKey[r.key] == nil && goals[r.key] == nil }) {
		b.faults[nil] = unexplained
	}
	return goals
}

func (b *batch) goal(c *change, r *rendered) *goal {
	o := b.o
	if c.found == nil {
		// What the overlay has made of the new document is merged like any other
		// manifest, so that a default or another spelling is no difference.
		found := o.manifest(c.id, r, c.live)
		if c.merge(o.config.Rules, found, nil); c.problem == nil {
			c.unfinish(found)
			o.yieldToApplier(c, found, r)
		}
		c.idle = b.revived[c] && r.Hashed && r.id.Name != c.id.Name // an older generation
	}
	return &goal{key: r.key, t: c.live.Type, want: o.view.mask(c.built.Fields), liveNames: o.liveNames(c.live), change: c, copied: o.copiedLists(r)}
}

// checkDependents allows a kustomization that includes the overlay to change
// only in the very objects that the overlay yields.
func (b *batch) checkDependents(before map[string]*view) {
	after := b.o.dependentViews()
	for _, dir := range sortedKeys(before) {
		fault := model.Problem{File: before[dir].Root().File, Reason: dependentReason(dir)}
		if after[dir] == nil {
			fault.Reason = fmt.Sprintf("%s would no longer build; make the change in Git", dir)
			b.faults[nil] = fault
			continue
		}
		for _, r := range slices.Concat(before[dir].list, after[dir].list) {
			was, is := before[dir].byKey[r.key], after[dir].byKey[r.key]
			if !alike(was, is) && (!alike(was, b.before.byKey[r.key]) || !alike(is, b.o.view.byKey[r.key])) {
				b.faults[b.changeOf(r.Origin)] = fault
			}
		}
	}
}

func alike(a, b *rendered) bool {
	return a == b || a != nil && b != nil && object.Equal(a.fields, b.fields)
}

// changeOf returns the change to the object with a source of another build, or nil.
func (b *batch) changeOf(source *build.Origin) *change {
	for _, c := range b.changes {
		if found := b.o.lookup(c.id); len(found) == 1 && found[0].Origin.ID == source.ID && !found[0].Origin.Namesake {
			return c
		}
	}
	return nil
}
