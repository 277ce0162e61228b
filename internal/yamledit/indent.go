package yamledit

import (
	"regexp"
	"slices"
	"strings"
)

// noBreakSpace comes with text that was copied from a web page or a word processor. To YAML it is a letter.
const noBreakSpace = "\u00a0"

var misindented = regexp.MustCompile(`^ *[\t\x{a0}][ \t\x{a0}]*[^ \t\x{a0}#\n]`)

// indentError returns the error of a document that was read as a value or failed,
// with the cause named if that is a line which only looks indented.
func indentError(text string, value any, err *Error) *Error {
	if err == nil && (!strings.Contains(text, noBreakSpace) || !hasMisindentedKey(value)) {
		return nil
	}
	n := 0
	for line := range strings.Lines(withLF(text)) {
		n++
		indent := misindented.FindString(line)
		switch {
		// A block of text may have such lines, so only one at or just before a failure is to blame.
		case indent == "" || err != nil && n != err.Line && n != err.Line-1:
		case strings.Contains(indent, noBreakSpace):
			return &Error{Line: n, Reason: "the line is indented with a no-break space, where YAML needs plain spaces"}
		case err != nil:
			return &Error{Line: n, Reason: "the line is indented with a tab, where YAML needs plain spaces"}
		}
	}
	return err
}

func hasMisindentedKey(value any) bool {
	switch v := value.(type) {
	case []any:
		return slices.ContainsFunc(v, hasMisindentedKey)
	case map[string]any:
		for key, item := range v {
			if strings.HasPrefix(key, noBreakSpace) || hasMisindentedKey(item) {
				return true
			}
		}
	}
	return false
}
