package object

import (
	"slices"
	"strings"
	"time"
)

// Applier names one resource of a tool that applies a folder, and reads the
// marks that it leaves on objects. The zero value is none, and leaves no marks.
type Applier struct {
	Tool            Tool
	Namespace, Name string
}

// IsZero reports whether there is no applier.
func (a Applier) IsZero() bool { return a == Applier{} }

// String returns the kind, namespace and name.
func (a Applier) String() string {
	if a.Tool == nil {
		return "no applier"
	}
	return a.Tool.Traits().Kind + " " + strings.TrimPrefix(a.Namespace+"/"+a.Name, "/")
}

// managers returns a test for the names under which the tool, or its installer, applies an object.
// Every applier of one tool has the same ones.
func (a Applier) managers(id ID) func(manager string) bool {
	return func(manager string) bool {
		if a.Tool == nil {
			return false
		}
		t := a.Tool.Traits()
		return manager == t.Manager || manager == t.Installer.Traits().Manager || a.replacesAs(manager, id)
	}
}

// Release returns the resource that keeps an object on this applier's behalf, if that is a document of its folder:
// a HelmRelease under Flux, another Application under Argo CD. It is zero for any other object, and for nil.
func (a Applier) Release(o *Object) Applier {
	if a.Tool == nil || o == nil || a.Stamps(o) {
		return Applier{}
	}
	return a.Tool.Traits().Installer.Stamp(o)
}

// replacesAs is false for the tool's own kinds, whose status it writes under that name.
func (a Applier) replacesAs(manager string, id ID) bool {
	return a.Tool != nil && manager != "" && manager == a.Tool.Traits().Replacer && id.Group != a.Tool.Traits().Group
}

// Wrote reports whether the tool has applied the object.
func (a Applier) Wrote(o *Object) bool { return o.writtenBy(a.managers(o.ID)) }

// Replaces reports whether the tool puts the whole object. It then removes
// anyone's fields, and leaves no trace of that.
func (a Applier) Replaces(o *Object) bool {
	return o.writtenBy(func(manager string) bool { return a.replacesAs(manager, o.ID) })
}

// Stamps reports whether the object is labelled as this applier's. A person's
// copy of such an object is labelled too.
func (a Applier) Stamps(o *Object) bool { return a.Tool != nil && a.Tool.Stamps(a, o) }

// Rivals reports whether Helm or another applier keeps the object. With no applier, each one is another.
func (a Applier) Rivals(o *Object) bool {
	keeper := o.ManagedBy()
	return keeper != "" && (!a.Stamps(o) || keeper != a.Tool.Traits().Name)
}

// Owns reports whether the tool has set the value at a path, or some part of a map or a list there.
// If it shares a single value, somebody else has chosen that too.
func (a Applier) Owns(o *Object, path Path) bool {
	managers := o.Managers(path)
	others := slices.DeleteFunc(slices.Clone(managers), a.managers(o.ID))
	value, _ := path.Get(o.Content())
	return len(others) < len(managers) && (len(others) == 0 || len(AsMap(value))+len(AsList(value)) > 0)
}

// MayHaveWritten reports whether the tool can have changed the object since a
// time of the API server's clock, which has whole seconds. That time may be zero.
func (a Applier) MayHaveWritten(o *Object, since time.Time) bool {
	isManager := a.managers(o.ID)
	for entry := range o.managedFields.elements() {
		if isManager(entry.get("manager").text()) && !parseTime(entry.get("time").text()).Before(since) {
			return true
		}
	}
	return since.IsZero() || a.Replaces(o)
}

// LastWritten returns the latest time in managedFields, which may be zero. It is by the API server's clock.
func (o *Object) LastWritten() (latest time.Time) {
	for entry := range o.managedFields.elements() {
		if at := parseTime(entry.get("time").text()); at.After(latest) {
			latest = at
		}
	}
	return latest
}

func parseTime(text string) time.Time {
	at, _ := time.Parse(time.RFC3339, text) // an entry may have none
	return at
}

// Recreates reports whether the object asks to be deleted and created again when it cannot be patched.
func (a Applier) Recreates(o *Object) bool { return a.asked(o.marks, Recreate) }

// Spares reports whether the object asks never to be pruned.
func (a Applier) Spares(o *Object) bool { return a.asked(o.marks, NeverPrune) }

// Disposes reports whether the object is a hook, which comes and goes with each sync.
func (a Applier) Disposes(o *Object) bool { return a.asked(o.marks, Hook) }

// Skips reports whether a manifest is a hook, or tells the applier to leave it out.
func (a Applier) Skips(doc Fields) bool { return a.asked(marksOf(doc), Skip) }

// Updates reports whether an apply brings a live object into line with its manifest.
func (a Applier) Updates(doc Fields) bool { return !a.Skips(doc) && !a.asked(marksOf(doc), CreateOnly) }

func (a Applier) asked(m Marks, d Directive) bool { return a.Tool != nil && a.Tool.Asks(m, d) }

func (o *Object) marks(key string) (label, annotation string) {
	return o.Labels[key], o.Annotation(key)
}

func marksOf(doc Fields) Marks {
	return func(key string) (label, annotation string) {
		return text(doc, "metadata", "labels", key), text(doc, "metadata", "annotations", key)
	}
}
