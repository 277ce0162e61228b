package model

import (
	"strconv"

	"backflow.dev/backflow/internal/object"
)

// Problem says why an object cannot be written. It never holds a live value.
type Problem struct {
	// Object is zero when the folder as a whole is at fault.
	Object object.ID
	File   string
	Line   int
	Reason string
	Lacks  Lack
}

// Lack is what keeps an object from being written, where that is not its document.
type Lack int

// The things that an object may lack.
const (
	LacksNothing Lack = iota
	// LacksKeys means recipients, or an applier that decrypts.
	LacksKeys
	// LacksApply means that a commit has to be applied first.
	LacksApply
	// LacksChart means that its chart cannot be rendered just now.
	LacksChart
	// LacksHome means that the object has no document, and nothing says which target is to give it one.
	LacksHome
	// LacksFolder means that an older target writes files of the folder.
	LacksFolder
	// LacksPath means that the branch does not have the folder, which may have been moved.
	LacksPath
)

// WholeFolder reports whether the folder is at fault, and no one object.
func (p Problem) WholeFolder() bool { return p.Object == object.ID{} }

// String returns the object, the place and the reason on one line.
func (p Problem) String() string {
	text := p.Reason
	if p.Line > 0 {
		text = p.File + ":" + strconv.Itoa(p.Line) + ": " + text
	} else if p.File != "" {
		text = p.File + ": " + text
	}
	if p.WholeFolder() {
		return text
	}
	return p.Object.String() + ": " + text
}
