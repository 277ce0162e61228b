package yamledit

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Error is what every function of this package fails with.
type Error struct {
	// Line is 1-based and counts from the top of the file. It is 0 when no
	// line is at fault.
	Line int
	// Reason never quotes the file, which may hold secrets.
	Reason string
}

// Error returns the line and the reason.
func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Reason
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Reason)
}

func inexact(line int) *Error {
	return &Error{Line: line, Reason: "the document cannot be edited exactly; make this change by hand, or simplify its YAML"}
}

// syntaxMessage matches the messages of the YAML scanner and parser, which are
// fixed phrases. Those of the decoder quote the input and have no line.
var syntaxMessage = regexp.MustCompile(`^yaml: (?:line (\d+): )?((?:did not find|could not find|found|mapping|block sequence|control characters) [^\n]*)$`)

// yamlError restates a parser's error without any of the input.
func yamlError(err error) *Error {
	msg := err.Error()
	if m := syntaxMessage.FindStringSubmatch(msg); m != nil {
		line, _ := strconv.Atoi(m[1]) // the first line has no number
		if countsFromZero(m[2]) {
			line++
		}
		return &Error{Line: line, Reason: "invalid YAML: " + m[2]}
	}
	reason := "invalid YAML"
	switch {
	case strings.Contains(msg, "exceeded max depth"):
		return tooDeep()
	case strings.Contains(msg, "excessive aliasing"):
		return tooAliased()
	case strings.HasPrefix(msg, "yaml: unknown anchor"):
		reason += ": an alias has no anchor before it"
	case strings.HasPrefix(msg, "yaml: anchor"):
		reason += ": an anchor contains its own alias"
	case strings.HasPrefix(msg, "yaml: invalid map key"):
		reason += ": a key is a map or a list, as in an unquoted {{ template }}"
	case strings.HasPrefix(msg, "yaml: map merge"):
		reason += ": a merge key needs a map or a list of maps"
	case strings.HasPrefix(msg, "yaml: cannot decode"), strings.HasPrefix(msg, "yaml: !!binary"):
		reason += ": a value does not fit its tag"
	}
	return &Error{Reason: reason}
}

// countsFromZero reports whether a problem comes from the library's parser,
// which numbers lines from 0, and not from its scanner.
func countsFromZero(problem string) bool {
	switch strings.TrimPrefix(problem, "did not find expected ") {
	case "key", "node content", "'-' indicator", "',' or ']'", "',' or '}'", "<document start>", "found undefined tag handle":
		return true
	}
	return false
}

// Locate returns the [Error] in err, or else one with err's text and no line.
func Locate(err error) *Error {
	if located, found := errors.AsType[*Error](err); found {
		return located
	}
	return &Error{Reason: err.Error()}
}
