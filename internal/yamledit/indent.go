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
// with the cause named if that is white space which only looks right.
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
		case err != nil && n != err.Line && n != err.Line-1:
		case err != nil && strings.Contains(line, ":"+noBreakSpace):
			return &Error{Line: n, Reason: "a no-break space follows the colon, where YAML needs a plain space"}
		case indent == "":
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
