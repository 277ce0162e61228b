package object

// Op is what a Change does to a field.
type Op int

// The operations of a Change.
const (
	Add Op = iota
	Set
	Remove
)

// String returns "add", "set" or "remove".
func (op Op) String() string { return [...]string{"add", "set", "remove"}[op] }

// Change is one difference between two documents.
type Change struct {
	Path     Path
	Old, New any
	Op       Op
	// Foreign is true when Old was not what the cluster had before the edit, so
	// that the edit replaces somebody's change in Git. Was is what the cluster had.
	Foreign bool
	Was     any
}

// Diff returns the differences between two documents. t may be nil.
func Diff(t *Type, from, to Fields) []Change { return diff(nil, from, to) }

func diff(at Path, from, to Fields) (changes []Change) {
	for _, key := range keysOf(from, to) {
		a, had := from[key]
		b, has := to[key]
		am, aok := a.(Fields)
		bm, bok := b.(Fields)
		path := at.to(Step{Key: key})
		switch {
		case aok && bok, !had && len(bm) > 0, !has && len(am) > 0:
			changes = append(changes, diff(path, am, bm)...)
		case !had:
			changes = append(changes, Change{Path: path, New: b, Op: Add})
		case !has:
			changes = append(changes, Change{Path: path, Old: a, Op: Remove})
		case !Equal(a, b):
			changes = append(changes, Change{Path: path, Old: a, New: b, Op: Set})
		}
	}
	return changes
}
