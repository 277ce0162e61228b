package plain

import (
	"regexp"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// identityPattern finds kinds and names in text that does not parse, be it
// YAML or JSON, and even where the colon is the mistake.
var identityPattern = regexp.MustCompile(`\b(kind|name)["']?(?:[ \t]*:\s*|[ \t]+)["']?([^\s"',#\]}]+)`)

// damage is text that could not be read. An object that it may hold gets no
// second document.
type damage struct {
	line         int
	reason       string
	kinds, names map[string]bool
}

func (x *index) addDamage(file string, text string, line int, reason string) {
	d := damage{line: line, reason: reason, kinds: map[string]bool{}, names: map[string]bool{}}
	// Without its zero bytes, UTF-16 reads well enough.
	for rest := strings.ReplaceAll(text, "\x00", ""); ; {
		at := identityPattern.FindStringSubmatchIndex(rest)
		if at == nil {
			break
		}
		if value := strings.Clone(rest[at[4]:at[5]]); rest[at[2]:at[3]] == "kind" {
			d.kinds[value] = true
		} else {
			d.names[value] = true
		}
		rest = rest[at[3]:]
	}
	x.damaged[file] = append(x.damaged[file], d)
}

func (d damage) mayHold(id object.ID) bool {
	return d.names[id.Name] && (len(d.kinds) == 0 || d.kinds[id.Kind] || d.kinds[id.Kind+"List"])
}

func (d damage) problem(id object.ID, file string) *model.Problem {
	return &model.Problem{Object: id, File: file, Line: d.line, Reason: d.reason}
}

// Damage returns the unreadable text that may hide an object's document, or nil.
func (p *Manifests) Damage(id object.ID) (first *model.Problem) {
	for name, damaged := range p.index.damaged {
		for _, d := range damaged {
			if d.mayHold(id) && p.around.Use(name) != build.Support && (first == nil || name < first.File) {
				first = d.problem(id, name)
			}
		}
	}
	return first
}
