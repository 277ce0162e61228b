package kustomize

import (
	"slices"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// A build takes five times the memory of its files, and most folders are seldom edited. So a small
// overlay rests once some others have been used: it then knows only which objects and files it has.
// Whatever needs more wakes it, which reads its files again and runs no kustomize.

// maxAwake is the number of small overlays that keep their builds, unless one folder has more.
const maxAwake = 16

// noteUse has the overlays rest that were used least recently. It leaves
// those of the same folder alone, since a snapshot goes back and forth between them.
func (n *Neighbours) noteUse(o *Overlay) {
	n.awake = slices.DeleteFunc(n.awake, func(other *Overlay) bool { return other.target == o.target && other.Dir == o.Dir })
	if o.view.mayRest() {
		n.awake = append(n.awake, o)
	}
	for len(n.awake) > maxAwake && n.awake[0].target != o.target {
		n.awake[0].rest()
		n.awake = slices.Delete(n.awake, 0, 1)
	}
}

// mayRest is false for a view with charts or tokens in names, since those are asked about any object that is not found.
func (v *view) mayRest() bool {
	return v.IsSmall() && len(v.Charts)+len(v.Unrendered)+len(v.templates) == 0
}

func (o *Overlay) rest() {
	v := o.view
	if !v.mayRest() {
		return
	}
	o.builder.Rest(v.Result)
	o.otherBuilders = nil
	o.view = &view{Result: v.Outline(), resting: true, stems: v.stems, lookalikes: v.lookalikes, byName: make(map[object.ID][]*rendered, len(v.own))}
	blank := map[bool]*build.Object{false: {}, true: {Hashed: true}}
	for _, r := range v.own {
		o.view.addOwn(&rendered{Object: blank[r.Hashed], id: r.id})
	}
}

// wake comes before any use of an object's fields or origin. If it fails, the overlay goes on resting.
func (o *Overlay) wake() error {
	if o.view.resting {
		result, err := o.build()
		if err != nil {
			return err
		}
		o.view = o.viewOf(result)
	}
	o.neighbours.noteUse(o)
	return nil
}
