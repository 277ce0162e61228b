package folder

import (
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Home is what one target is to do about an object that has no document, and that nothing keeps. With the zero value it does nothing.
type Home struct {
	// Here is set for the target that answers for the object. Named says that the object asks for that one, and Guessed that others could take it too.
	Here, Named, Guessed bool
	// Undecided, unless it is empty, says why no target may take it yet.
	Undecided string
}

// ApplyHome skips or refuses the change of a new object unless this target is the one to give it a document. Created
// says that the object's creation was seen. The home that it returns is Here only if this target answers for the object,
// whether or not it takes it.
func (f *Folder) ApplyHome(c Change, created bool) (Change, Home) {
	if !c.Creates() || f.config.Home == nil || c.Live.ManagedBy() != "" {
		return c, Home{}
	}
	home := f.config.Home(c.Live)
	switch {
	case !home.Here, !created && !home.Named && !f.Adopts(c.Live):
		return c.Skipped(), home
	case home.Undecided != "":
		return c.Refused(&model.Problem{Object: c.ID, Reason: home.Undecided, Lacks: model.LacksHome}), home
	}
	return c, home
}

// Adopts reports whether an object may get a document although nobody saw it being created.
func (f *Folder) Adopts(o *object.Object) bool { return f.config.Adopts == nil || f.config.Adopts(o) }

// prepareEdit also reports whether the edit may make a document.
func (f *Folder) prepareEdit(w model.Write) (_ Change, _ Home, mayCreate bool) {
	e := w.Edit
	c, home := f.ApplyHome(f.Prepare(e.Before, e.After), e.Before == nil || w.IfMissing != model.MissingAsUsual)
	c = f.vetReferences(c, *e)
	switch a := f.config.Applier; {
	case w.IfMissing != model.MissingAsUsual:
		return c, home, w.IfMissing != model.MissingWasRemoved
	case e.Before != nil:
		return c, home, a.IsZero() || home.Named
	default:
		return c, home, a.IsZero() || !e.Trace.Entered || !a.Wrote(e.After)
	}
}
