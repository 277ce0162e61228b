package argocd

import (
	"slices"

	"github.com/gobwas/glob"
)

// globMatches reports whether one of Argo CD's patterns matches any of some names. A broken pattern matches none.
func globMatches(pattern string, names ...string) bool {
	defer func() { _ = recover() }() // the library compiles some, such as "shop{", and panics at the match
	compiled, err := glob.Compile(pattern)
	return err == nil && slices.ContainsFunc(names, compiled.Match)
}
