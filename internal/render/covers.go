package render

import "strings"

// Covers reports whether a clean path is the applier's folder, or below it.
func (c *Context) Covers(name string) bool {
	return c.Path == "." || name == c.Path || strings.HasPrefix(name, c.Path+"/")
}
