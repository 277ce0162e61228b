// Package message writes commit messages, and reads back their trailers.
package message

import (
	"fmt"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// maxBodyLines keeps the message of a large snapshot readable.
const maxBodyLines = 60

// Cause is why a commit is made.
type Cause string

// The causes of a commit.
const (
	Edit     Cause = "edit"
	Snapshot Cause = "snapshot"
	Sweep    Cause = "sweep"
)

// Commit is what a message describes.
type Commit struct {
	Cause  Cause
	Author object.Author
	// Given is the author's own message, if there is one.
	Given   string
	Targets []model.TargetID
	Objects []folder.ObjectChange
	// Managers are the field managers of the edits.
	Managers []string
	Covers   []model.Coverage
}

// Write returns a commit's message. A nil template gives the built-in one, as
// does a template that fails on this commit, whose error is returned too.
// An author's own message replaces the template, and goes before the built-in body.
// Trailers follow any of them.
func Write(c Commit, t *Template) (string, error) {
	subject, body := subject(c), body(c)
	text := subject + "\n\n" + body
	var err error
	if given := givenText(c.Given); given != "" {
		text = given + "\n\n" + body
	} else if t != nil {
		var custom string
		if custom, err = t.execute(c, subject, body); err == nil {
			text = custom
		}
	}
	return strings.TrimSpace(text) + "\n\n" + trailers(c), err
}

// givenText is empty for a message that has no words. It quotes the lines that
// Git or a host would act on.
func givenText(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		line = strings.TrimRight(oneLine(line), " ")
		if isTrailer(line) || strings.HasPrefix(line, "---") {
			line = "> " + line
		}
		lines[i] = line
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func body(c Commit) string {
	var lines, replaced []string
	for _, o := range c.Objects {
		indent := ""
		if len(c.Objects) > 1 || c.Cause != Edit {
			lines, indent = append(lines, verb(o.Op)+" "+name(o.ID)), "  "
		}
		for _, change := range o.Fields {
			lines = append(lines, indent+"- "+describe(change))
		}
		for _, change := range o.Replaced {
			replaced = append(replaced, fmt.Sprintf("- %s %s was %s", name(o.ID), oneLine(change.Path.String()), former(change)))
		}
	}
	paragraphs := []string{abridge(lines)}
	if len(replaced) > 0 {
		paragraphs = append(paragraphs, "The live edit replaced a change made in Git:\n"+abridge(replaced))
	}
	return strings.Join(paragraphs, "\n\n")
}

func abridge(lines []string) string {
	if len(lines) > maxBodyLines {
		lines = append(lines[:maxBodyLines-1:maxBodyLines-1], fmt.Sprintf("... and %d more lines", len(lines)-maxBodyLines+1))
	}
	return strings.Join(lines, "\n")
}

func describe(c object.Change) string {
	field := oneLine(c.Path.String())
	switch {
	case c.Op == object.Remove:
		return field + ": removed"
	case c.Op == object.Add && isShort(c.New):
		return field + ": set to " + object.Brief(c.New)
	case isShort(c.Old) && isShort(c.New):
		return fmt.Sprintf("%s: %s -> %s", field, object.Brief(c.Old), object.Brief(c.New))
	case describeImage(c) != "":
		return field + ": " + describeImage(c)
	case c.Op == object.Add:
		return field + ": added"
	default:
		return field + ": changed"
	}
}

// isShort reports whether a value can be shown whole on a line.
func isShort(value any) bool {
	text, _ := value.(string)
	return value != (object.Concealed{}) && !strings.Contains(text, "\n") && !strings.HasSuffix(object.Brief(value), "...")
}

func name(id object.ID) string { return oneLine(id.String()) }

// oneLine keeps a name from starting a line, and so a trailer, of its own.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || slices.Contains([]rune{0x7f, 0x85, 0x2028, 0x2029}, r) {
			return ' '
		}
		return r
	}, text)
}
