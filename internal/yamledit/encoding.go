package yamledit

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DecodeText returns a file's text as UTF-8 without a byte-order mark, and the encoding that
// gives the file back byte for byte. It fails if data is neither UTF-8 nor UTF-16 with a mark.
func DecodeText(data []byte) (string, encoding.Encoding, error) {
	// Neither direction fails. Invalid UTF-16 becomes U+FFFD, and then encodes to other bytes.
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	for _, enc := range []encoding.Encoding{
		encoding.Nop, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		if stored, _ := enc.NewEncoder().String(text); stored == string(data) && utf8.ValidString(text) {
			return text, enc, nil
		}
	}
	valid := text[:max(0, strings.IndexRune(text, utf8.RuneError))]
	return "", nil, &Error{Line: 1 + strings.Count(valid, "\n"), Reason: "the file is not valid UTF-8 or UTF-16; save it as UTF-8"}
}
