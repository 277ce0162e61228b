package yamledit

import (
	"iter"
	"strings"
)

const whitespace = " \t\r\n"

// cutLine returns the first line of s with its LF, CRLF or CR, and the rest.
func cutLine(s string) (line, rest string) {
	// Searching by windows keeps a file with no LF from costing its square.
	const window = 256
	for at := 0; at < len(s); at += window {
		part := s[at:min(at+window, len(s))]
		end := strings.IndexByte(part, '\n')
		if end >= 0 {
			part = part[:end]
		}
		if cr := strings.IndexByte(part, '\r'); cr >= 0 {
			if end = cr; strings.HasPrefix(s[at+cr:], "\r\n") {
				end++
			}
		}
		if end >= 0 {
			return s[:at+end+1], s[at+end+1:]
		}
	}
	return s, ""
}

// rawLines yields each line of s, with its line end, and its offset.
func rawLines(s string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for at := 0; at < len(s); {
			line, _ := cutLine(s[at:])
			if !yield(at, line) {
				return
			}
			at += len(line)
		}
	}
}

func firstLineEnd(s, fallback string) string {
	line, _ := cutLine(s)
	if end := line[len(strings.TrimRight(line, "\r\n")):]; end != "" {
		return end
	}
	return fallback
}

func withLF(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\r", "\n")
}

func withLineEnd(s, eol string) string { return strings.ReplaceAll(s, "\n", eol) }

// restoreLineEnds gives edited, which has only LF, the line ends of original.
// Where those are mixed, a line that survives keeps its own and any other
// takes that of the line it replaces or is put next to.
func restoreLineEnds(edited, original, fallback string) string {
	eol := firstLineEnd(original, fallback)
	if withLineEnd(withLF(original), eol) == original {
		return withLineEnd(edited, eol)
	}
	var before, ends []string
	for _, line := range rawLines(original) {
		eol = firstLineEnd(line, eol)
		before, ends = append(before, strings.TrimRight(line, "\r\n")), append(ends, eol)
	}
	after := strings.Split(edited, "\n")
	var out strings.Builder
	last := len(after) - 1
	from := -1
	for i, match := range align(before, after[:last]) {
		if from = min(from+1, len(ends)-1); match >= 0 {
			from = match
		}
		if after[i] == "" && ends[from] == "\n" && strings.HasSuffix(out.String(), "\r") {
			out.WriteByte('\r') // or the two line ends would read as one CRLF
		}
		out.WriteString(after[i] + ends[from])
	}
	return out.String() + after[last]
}

// The functions below take text whose only line end is LF.

func lineStart(s string, at int) int { return strings.LastIndexByte(s[:at], '\n') + 1 }

// lineEnd returns the offset of the first LF from at on, or the end of s.
func lineEnd(s string, at int) int {
	if i := strings.IndexByte(s[at:], '\n'); i >= 0 {
		return at + i
	}
	return len(s)
}

func nextLine(s string, at int) int { return min(lineEnd(s, at)+1, len(s)) }

func lineNumber(s string, at int) int { return strings.Count(s[:at], "\n") + 1 }

// margin returns the spaces and tabs that start the line containing at.
func margin(s string, at int) string {
	line := s[lineStart(s, at):]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func leadingSpaces(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

func isBlank(s string) bool { return strings.TrimLeft(s, whitespace) == "" }

func isComment(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " \t"), "#") }

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }

// skipFiller returns the first offset from at on that is in neither
// whitespace nor a comment.
func skipFiller(s string, at int) int {
	for at < len(s) {
		switch {
		case isSpace(s[at]):
			at++
		case s[at] == '#':
			at = lineEnd(s, at)
		default:
			return at
		}
	}
	return at
}
