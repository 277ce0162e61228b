package object

import "slices"

// Tool is a program that applies a folder to the cluster. It is comparable, and prints as its name.
type Tool interface {
	Traits() *Traits
	// Stamp returns the applier of this tool that an object is marked with, or the zero one.
	Stamp(*Object) Applier
	Stamps(Applier, *Object) bool
	Asks(Marks, Directive) bool
}

// Traits describe a tool, and are never changed. A field is empty if the tool has no such thing.
type Traits struct {
	Name string
	// Group and Kind are those of its appliers.
	Group, Kind string
	// Its field managers: the one that applies, that replaces whole objects, and that writes for people.
	Manager, Replacer, Console string
	// Installer is the tool whose resources install the charts that this one's folders ask for. It may be this one.
	Installer Tool
	// RunsHelm is set if each of its appliers is a Helm release, whose marks its objects have too.
	RunsHelm bool
	// ClientSide is set if Manager may also apply as kubectl does, with a last-applied annotation.
	ClientSide bool
	// Account is how the name of its service account ends. A chart may put its release's name in front.
	Account string
	// ImpersonatesLocally is set if it acts only as accounts of the applier's namespace.
	ImpersonatesLocally bool
	// TrackingLabel is noise where only the tool owns it. People set it too.
	TrackingLabel string
	Noise         FieldRules
	// Pauses has, by Kind.group, the keys of the field that stops an applier or the source that it reads.
	Pauses map[string][]string
	// KeptZeros is set if Replacer writes appliers back without their zero values and empty structures. It lists the keys that stay.
	KeptZeros []string
}

// Marks gives the label and the annotation that an object or a document has under one key.
type Marks func(key string) (label, annotation string)

// Directive is something that marks may ask of a tool.
type Directive int

// The directives.
const (
	Recreate   Directive = iota // delete the object and create it again when it cannot be patched
	NeverPrune                  // keep it when its manifest goes
	Skip                        // leave no lasting object for the manifest
	Hook                        // have the object come and go with each sync
	CreateOnly                  // leave it as it is once it exists
)

// Tools are those whose marks and field managers are recognised, whichever applier a target has.
type Tools []Tool

// find returns the first traits that pass a test, or nil.
func (ts Tools) find(test func(*Traits) bool) *Traits {
	if i := slices.IndexFunc(ts, func(t Tool) bool { return test(t.Traits()) }); i >= 0 {
		return ts[i].Traits()
	}
	return nil
}

// applying returns the tool that applies under a field manager's name, or nil.
func (ts Tools) applying(manager string) *Traits {
	return ts.find(func(t *Traits) bool { return manager != "" && (manager == t.Manager || manager == t.Replacer) })
}

// writingBack returns the tool that writes an object back as [Traits.KeptZeros] says, or nil.
func (ts Tools) writingBack(id ID) *Traits {
	return ts.find(func(t *Traits) bool { return t.KeptZeros != nil && id.Group == t.Group && id.Kind == t.Kind })
}
