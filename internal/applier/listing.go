package applier

import (
	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/object"
)

// Listing says which folders an applier builds, whatever their repository.
type Listing struct {
	ID object.Applier
	// Marks has its labels, and the stamp of whatever applies it.
	Marks   *object.Object
	Folders []Folder
	// Release is set if all that it applies are charts whose values may be set in its own spec, so that whatever applies it can mirror them.
	Release bool
	// Reason is why it cannot have a target, if so. Message has the remedy.
	Reason  v1alpha1.UncoveredReason
	Message string
}

// Folder is one that could have a target.
type Folder struct {
	// URL may hold a password.
	URL string
	// Revision is empty for the repository's default branch. Unless IsBranch is set, any other may be a tag.
	Revision string
	IsBranch bool
	Path     string
	// Writes are the files of values that a target would write, if the folder has no manifests. Reads are all that its charts take.
	Writes, Reads []string
}
