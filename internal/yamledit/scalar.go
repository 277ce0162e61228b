package yamledit

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
)

// scalarValue returns what kubectl makes of a scalar.
func scalarValue(n *node, y *yamlv3.Node) any {
	var raw any = y.Value
	switch {
	case y.Style&yamlv3.TaggedStyle != 0 && strings.HasPrefix(y.Tag, "!!"):
		raw = ask(y.Tag+" "+quoteDouble(y.Value), y.Value)
	case n.tag == "" && n.quoting == plain:
		raw = resolve(y.Value)
	}
	c := converter{repair: true}
	return c.convert(raw, 0)
}

// resolve returns the meaning of a plain scalar in YAML 1.1.
func resolve(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	}
	if i, err := strconv.ParseInt(text, 0, 64); err == nil {
		return i
	}
	if looksNumeric(text) {
		return ask(text, text)
	}
	return text
}

// ask has kubectl's parser read a scalar whose rules are best left to it.
func ask(text string, fallback any) any {
	var v any
	if yamlv2.Unmarshal([]byte(text), &v) != nil || isCollection(v) {
		return fallback
	}
	return v
}

// numeric matches what some YAML 1.1 or 1.2 parser takes for a number (in any
// base, sexagesimal too) or a timestamp, once underscores are removed.
var numeric = regexp.MustCompile(`(?i)^(?:[-+]?(?:0x[0-9a-f]+|0o[0-7]+|0b[-+]?[01]+|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|\d+(?::[0-5]?\d)+(?:\.\d*)?|\.inf|\.nan)|\d{4}-\d\d?-\d\d?(?:[t ]\s*\d\d?:\d.*)?)$`)

func looksNumeric(s string) bool {
	return s != "" && strings.IndexByte("+-.0123456789", s[0]) >= 0 && numeric.MatchString(strings.ReplaceAll(s, "_", ""))
}

// isKeyword reports whether s means something else than itself when plain.
func isKeyword(s string) bool {
	if len(s) > len("false") {
		return false
	}
	switch strings.ToLower(s) {
	case "", "~", "null", "y", "yes", "true", "on", "n", "no", "false", "off", "<<", "=":
		return true
	}
	return false
}

// isPrintable reports whether r may stand unescaped inside a line.
func isPrintable(r rune) bool {
	return r >= ' ' && r < 0x7f || r >= 0xa0 && !isLineBreak(r) && r != 0xfeff && r != 0xfffe && r != 0xffff
}

func allPrintable(s, except string) bool {
	for _, r := range s {
		if !isPrintable(r) && !strings.ContainsRune(except, r) {
			return false
		}
	}
	return true
}

// canBePlain reports whether s, unquoted, is the same string in YAML 1.1 and 1.2.
func canBePlain(s string, inFlow bool) bool {
	if isKeyword(s) || looksNumeric(s) || !allPrintable(s, "") {
		return false
	}
	switch first, last := s[0], s[len(s)-1]; {
	case strings.IndexByte(" ?:,[]{}#&*!|>'\"%@`", first) >= 0, last == ' ', last == ':':
		return false
	case s == "-", strings.HasPrefix(s, "- "), strings.HasPrefix(s, "---"), strings.HasPrefix(s, "..."):
		return false
	case inFlow && strings.ContainsAny(s, ",[]{}?"):
		return false
	}
	return !strings.Contains(s, ": ") && !strings.Contains(s, " #")
}

// quote returns s on one line, in the style q if that can hold it, and else
// in the style fallback or in double quotes.
func quote(s string, q, fallback quoting, inFlow bool) string {
	if q == plain {
		if canBePlain(s, inFlow) {
			return s
		}
		if q = fallback; strings.Contains(s, `"`) && !strings.Contains(s, "'") {
			q = single
		}
	}
	if q == single && allPrintable(s, "") {
		return "'" + strings.ReplaceAll(s, "'", "''") + "'"
	}
	return quoteDouble(s)
}

func quoteDouble(s string) string { return `"` + escape(s) + `"` }

// escape uses only the escapes that YAML and JSON share.
func escape(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for _, r := range s {
		switch i := strings.IndexRune("\"\\\n\r\t", r); {
		case i >= 0:
			out.WriteByte('\\')
			out.WriteByte(`"\nrt`[i])
		case isPrintable(r):
			out.WriteRune(r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}

// atom returns the text of a null, a boolean or a number.
func atom(v any) string {
	switch v := v.(type) {
	case bool:
		return strconv.FormatBool(v)
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		if text := strconv.FormatFloat(v, 'f', -1, 64); len(text) <= 20 && strings.Contains(text, ".") {
			return text
		}
		text := strconv.FormatFloat(v, 'e', -1, 64)
		if !strings.Contains(text, ".") {
			text = strings.Replace(text, "e", ".0e", 1) // YAML 1.1 needs the point
		}
		return text
	}
	return "null"
}

var octal = regexp.MustCompile(`^(0o?)[0-7]+$`)

// respell returns the text of an atom in the manner of the one it replaces:
// file modes stay octal, and yes turns into no.
func respell(old string, v any) string {
	switch v := v.(type) {
	case int64:
		if m := octal.FindStringSubmatch(old); m != nil && v > 0 {
			return m[1] + strconv.FormatInt(v, 8)
		}
		if strings.HasPrefix(old, "0x") && v >= 0 {
			return "0x" + strconv.FormatInt(v, 16)
		}
	case bool:
		for _, pair := range [][2]string{{"yes", "no"}, {"Yes", "No"}, {"on", "off"}, {"True", "False"}, {"TRUE", "FALSE"}} {
			if v && old == pair[1] {
				return pair[0]
			} else if !v && old == pair[0] {
				return pair[1]
			}
		}
	}
	return atom(v)
}
