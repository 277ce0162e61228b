package object

import "encoding/json"

// Delta is what an edit did to one field.
type Delta struct {
	Path Path
	// From and To are JSON, and nil where the field is absent. With Order they
	// are the merge keys of a list's items, which have only changed places.
	From, To json.RawMessage
	Order    bool
	// Depth is the number of steps to the outermost value that came or went with
	// the field. Unit is that to the smallest one that is valid without the rest
	// of that value, such as a list item or a label.
	Depth, Unit int
	// Index is the place of that outermost value in its list, if it is an item.
	Index int
}
