package yamledit

import (
	"fmt"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

const (
	// MaxDepth is how deeply the collections of a document may nest.
	MaxDepth = 256
	// MaxAliasExpansion is how many bytes aliases may add to a file,
	// counting each value as its text plus one.
	MaxAliasExpansion = 4 << 20
	// MaxItems is how many lines and items a document may have. A parser takes
	// hundreds of bytes for each, however short it is.
	MaxItems = 500_000
)

// checkItems counts whatever may begin an item, also inside a string.
func checkItems(text string) *Error {
	if len(text) <= MaxItems {
		return nil
	}
	items := 0
	for _, start := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029", ",", "[", "{", "- ", "? "} {
		items += strings.Count(text, start)
	}
	if items > MaxItems {
		return &Error{Reason: fmt.Sprintf("the document has more than %d lines and items; split it", MaxItems)}
	}
	return nil
}

func tooDeep() *Error {
	return &Error{Reason: fmt.Sprintf("collections nest more than %d deep; flatten the document", MaxDepth)}
}

func tooAliased() *Error {
	return &Error{Reason: "aliases expand the document too far; write the repeated values out"}
}

// measureAliases finds what the aliases of a document expand to, without
// expanding them. It leaves syntax errors to the parser that reads it next.
func measureAliases(text string) meter {
	var (
		doc yamlv3.Node
		m   meter
	)
	if strings.Contains(text, "&") && strings.Contains(text, "*") && checkItems(text) == nil &&
		yamlv3.Unmarshal([]byte(text), &doc) == nil {
		m.sizes = map[*yamlv3.Node]int{}
		m.measure(&doc)
	}
	return m
}

func checkAliases(text string) *Error {
	if m := measureAliases(text); m.added > MaxAliasExpansion {
		return m.refusal()
	}
	return nil
}

// overAliased reports whether documents that are each within the limit exceed it together.
func overAliased(parts []string) bool {
	total := 0
	for _, part := range parts {
		if added := measureAliases(document{text: part}.source(false).forParser()).added; added <= MaxAliasExpansion {
			total += added
		}
		if total > MaxAliasExpansion {
			return true
		}
	}
	return false
}

// checkShare refuses a document with aliases if the file as a whole has too many.
func (f *File) checkShare(src source) *Error {
	if f.overAliased == nil {
		return nil
	}
	if m := measureAliases(src.forParser()); m.added > 0 && f.overAliased() {
		return m.refusal()
	}
	return nil
}

// meter adds up what aliases expand to, and stops past the limit.
type meter struct {
	sizes map[*yamlv3.Node]int // of anchored nodes
	added int
	line  int // of the last alias counted
}

func (m *meter) refusal() *Error {
	err := tooAliased()
	err.Line = m.line
	return err
}

func (m *meter) measure(n *yamlv3.Node) int {
	if m.added > MaxAliasExpansion {
		return 0
	}
	if n.Kind == yamlv3.AliasNode {
		m.added, m.line = m.added+m.sizes[n.Alias], n.Line
		return m.sizes[n.Alias]
	}
	total := 1 + len(n.Value)
	for _, child := range n.Content {
		total += m.measure(child)
	}
	if n.Anchor != "" {
		m.sizes[n] = total
	}
	return total
}
