package yamledit

import (
	"encoding/json"
	"regexp"
	"strings"
)

// isMarker reports whether line starts with "---" or "..." as a whole token.
func isMarker(line, marker string) bool {
	rest, ok := strings.CutPrefix(line, marker)
	return ok && (rest == "" || isSpace(rest[0]) || rest[0] == '#' && marker == "---")
}

// splitYAML cuts text in front of each "---", or of the directives that lead
// up to it. YAML allows a marker in no scalar, so this needs no parser.
func splitYAML(text string) []string {
	var parts []string
	start := 0
	between, directives := true, false
	cut := func(at int) {
		if at > start {
			parts, start = append(parts, text[start:at]), at
		}
	}
	for at, line := range rawLines(text) {
		switch {
		case isMarker(line, "---"):
			if !directives {
				cut(at)
			}
			between, directives = false, false
		case isMarker(line, "..."):
			between = true
		case !between || isBlank(line) || isComment(line):
		case line[0] == '%':
			if !directives && !onlyComments(text[start:at]) {
				cut(at)
			}
			directives = true
		default:
			between, directives = false, false
		}
	}
	cut(len(text))
	return parts
}

// splitJSON cuts a stream of JSON objects or arrays after each one. A broken
// one reaches to the next line that starts with a brace. Text in which no
// value is JSON, or which goes on as YAML, is not a stream.
func splitJSON(text string) (parts []string, ok bool) {
	for rest := text; rest != ""; {
		if body := strings.TrimLeft(rest, whitespace); body == "" || body[0] != '{' && body[0] != '[' {
			return nil, false
		}
		dec := json.NewDecoder(strings.NewReader(rest))
		end := len(rest)
		if dec.Decode(new(json.RawMessage)) == nil {
			end, ok = int(dec.InputOffset()), true
			for _, line := range rawLines(rest[end:]) {
				if !isBlank(line) {
					break
				}
				end += len(line)
			}
		} else {
			for at, line := range rawLines(rest) {
				if isMarker(line, "---") {
					return nil, false
				}
				if line[0] == '{' && !isBlank(rest[:at]) {
					end = at
					break
				}
			}
		}
		parts, rest = append(parts, rest[:end]), rest[end:]
	}
	return parts, ok
}

// leadingComments returns the comments and blank lines that text starts with.
func leadingComments(text string) string {
	for at, line := range rawLines(text) {
		if !isBlank(line) && !isComment(line) {
			return text[:at]
		}
	}
	return text
}

func onlyComments(text string) bool { return leadingComments(text) == text }

func hasDirective(doc string) bool {
	return strings.HasPrefix(doc[len(leadingComments(doc)):], "%")
}

// hasEndMarker reports whether nothing but comments follows a "..." in doc.
func hasEndMarker(doc string) (ends bool) {
	for _, line := range rawLines(doc) {
		if !isBlank(line) && !isComment(line) {
			ends = isMarker(line, "...")
		}
	}
	return ends
}

var fileWideComment = regexp.MustCompile(`(?i)copyright|licen[cs]e|spdx-`)

// header returns the leading comments of a first document that are about the
// file: a licence, or whatever a blank line sets apart from the content.
func header(doc string) string {
	comments := leadingComments(doc)
	end := 0
	for at, line := range rawLines(comments) {
		if isBlank(line) {
			end = at + len(line)
		}
	}
	if fileWideComment.MatchString(comments[end:]) {
		end = len(comments)
	}
	if comments == doc || isBlank(comments[:end]) {
		return ""
	}
	return comments[:end]
}

// promote returns next as the first document in place of removed, whose header
// it takes over, and whose use or lack of an opening "---" it follows.
func promote(removed, next, eol string) string {
	marker := ""
	if line, rest := cutLine(removed); isMarker(line, "---") {
		marker, removed = "---"+eol, rest
	}
	head := header(removed)
	if hasDirective(next) {
		return head + next
	}
	line, body := cutLine(next)
	if !isBlank(line[len("---"):]) {
		body = strings.TrimLeft(next[len("---"):], " \t")
	}
	// Without its marker, a document must have content, and be no directive.
	if head == "" && marker != "" || head+body == "" || hasDirective(body) || isMarker(body, "---") || isMarker(body, "...") {
		return next
	}
	return marker + head + body
}
