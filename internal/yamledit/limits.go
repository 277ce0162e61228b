package yamledit

import (
	"fmt"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

const (
	// MaxDepth is how deeply the collections of a document may nest.
	MaxDepth = 256
	// MaxAliasExpansion is how many bytes aliases may add to a document,
	// counting each value as its text plus one.
	MaxAliasExpansion = 4 << 20
)

func tooDeep() *Error {
	return &Error{Reason: fmt.Sprintf("collections nest more than %d deep; flatten the document", MaxDepth)}
}

func tooAliased() *Error {
	return &Error{Reason: "aliases expand the document too far; write the repeated values out"}
}

// checkAliases measures what the aliases of a document expand to, without
// expanding them. It leaves syntax errors to the parser that reads it next.
func checkAliases(text string) *Error {
	var doc yamlv3.Node
	if strings.Contains(text, "&") && strings.Contains(text, "*") && yamlv3.Unmarshal([]byte(text), &doc) == nil {
		m := meter{sizes: map[*yamlv3.Node]int{}}
		if m.measure(&doc); m.added > MaxAliasExpansion {
			err := tooAliased()
			err.Line = m.line
			return err
		}
	}
	return nil
}

// meter adds up what aliases expand to, and stops past the limit.
type meter struct {
	sizes map[*yamlv3.Node]int // of anchored nodes
	added int
	line  int // of the last alias counted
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
