package mirror

import "strconv"

// String returns the object, the place and the reason on one line.
func (p Problem) String() string {
	text := p.Reason
	if p.Line > 0 {
		text = p.File + ":" + strconv.Itoa(p.Line) + ": " + text
	} else if p.File != "" {
		text = p.File + ": " + text
	}
	if p.wholeFolder() {
		return text
	}
	return p.Object.String() + ": " + text
}
