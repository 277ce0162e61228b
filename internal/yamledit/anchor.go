package yamledit

import (
	"slices"
	"strings"
)

// Anchors need no analysis, because the editor writes front to back: each
// anchor records what it now means, and an alias stays exactly if that is what
// its own place should mean. Any other alias is written out.

// following is what became of the aliases of one anchor.
type following struct {
	kept   bool    // one of them still stands
	behind []*node // those written out because they keep the anchor's old value
}

// span is a range of the old text.
type span struct{ from, to int }

// define records the meaning of n's anchor, if it has one.
func (e *editor) define(n *node, want any) {
	if n.anchor != "" {
		e.anchors[n.anchor] = want
	}
}

// aliasSays reports whether the alias n means want at this point of the output.
func (e *editor) aliasSays(n *node, want any) bool {
	f := e.followers[n.target]
	says := n.anchor == "" && holds(e.anchors, n.alias, want)
	if says {
		f.kept = true
	} else if last := len(f.behind) - 1; equal(n.value, want) && (last < 0 || f.behind[last] != n) {
		f.behind = append(f.behind, n)
	}
	e.followers[n.target] = f
	return says
}

// handOver moves each anchor that left several aliases behind to the first of
// them, so that on a second run the others stay. It changes the tree, and
// returns the text to omit.
func (e *editor) handOver() []span {
	var omit []span
	for n, f := range e.followers {
		if f.kept || len(f.behind) < 2 || n.tag != "" || n.body == n.end {
			continue
		}
		cut := span{n.start, n.body}
		if strings.Contains(e.text[n.start:n.body], "\n") {
			cut = span{len(strings.TrimRight(e.text[:n.start], " \t")), n.start + len("&") + len(n.anchor)}
		}
		omit = append(omit, cut)
		f.behind[0].anchor, n.anchor = n.anchor, ""
	}
	slices.SortFunc(omit, func(a, b span) int { return a.from - b.from })
	return omit
}
