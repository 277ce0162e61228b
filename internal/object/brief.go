package object

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode"
)

const maxBrief = 80

// Brief returns a value as one short line, for a message.
func Brief(value any) string {
	if value == nil {
		return "unset"
	}
	if value == (Concealed{}) {
		return "another value"
	}
	text, isString := value.(string)
	if !isString || text == "" || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) || unicode.IsSpace(r) }) {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // JSON values always encode
		text = strings.TrimSpace(encoded.String())
	}
	if runes := []rune(text); len(runes) > maxBrief {
		return string(runes[:maxBrief-3]) + "..."
	}
	return text
}
