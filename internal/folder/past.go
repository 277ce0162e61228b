package folder

import "backflow.dev/backflow/internal/object"

// Past is what an applier may have put into the cluster.
type Past struct {
	// Commits are the last applied one, and then each later one before the tip
	// that touches the folder. There are none if it is unknown, or nothing was applied.
	Commits []Files
	// Complete is false if commits were left out.
	Complete bool
	// Current says that nothing which the folder reads has changed since the
	// applied commit. Commits are then not needed.
	Current bool
	// Inventory has the objects that the applier counts as its own, and Prunes
	// says that it deletes those which it no longer renders.
	Inventory map[object.ID]bool
	Prunes    bool
}
