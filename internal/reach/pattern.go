package reach

import (
	"path"
	"strings"

	"backflow.dev/backflow/internal/applier"
)

func isUnknown(text string) bool {
	return strings.ContainsAny(text, "{<") && applier.Placeholder.MatchString(text)
}

func isPattern(text string) bool { return strings.ContainsAny(text, "*?[") || isUnknown(text) }

// mayMatch reports whether two names can be the same. A placeholder may be any text, with slashes or none at all.
func mayMatch(a, b string) bool {
	if !isPattern(a) {
		a, b = b, a
	}
	if !isUnknown(a) && !isPattern(b) {
		matches, _ := path.Match(a, b)
		return matches || a == b
	}
	startA, endA := fixedEnds(a)
	startB, endB := fixedEnds(b)
	if !isPattern(b) {
		return strings.HasPrefix(b+"/", startA) && strings.HasSuffix("/"+b, endA)
	}
	return (strings.HasPrefix(startA, startB) || strings.HasPrefix(startB, startA)) && (strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA))
}

// fixedEnds returns what stands before the first wildcard or placeholder, and after the last.
func fixedEnds(pattern string) (start, end string) {
	pattern = applier.Placeholder.ReplaceAllString(pattern, "*")
	return pattern[:strings.IndexAny(pattern+"*", "*?[")], pattern[strings.LastIndexAny(pattern, "*?]")+1:]
}
