package yamledit

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// encoding is how a file's text is stored, named by its byte-order mark.
type encoding string

const (
	plainUTF8  encoding = ""
	markedUTF8 encoding = "\xef\xbb\xbf"
	utf16LE    encoding = "\xff\xfe"
	utf16BE    encoding = "\xfe\xff"
)

// decodeText returns data as UTF-8 without a byte-order mark. It accepts only
// what encode gives back byte for byte.
func decodeText(data []byte) (string, encoding, error) {
	for _, enc := range []encoding{utf16LE, utf16BE} {
		if body, ok := bytes.CutPrefix(data, []byte(enc)); ok {
			text := enc.decodeUTF16(body)
			if !bytes.Equal(enc.encode([]byte(text)), data) {
				return "", enc, &Error{Line: 1, Reason: "the file is not valid UTF-16; save it as UTF-8"}
			}
			return text, enc, nil
		}
	}
	enc := plainUTF8
	if body, ok := bytes.CutPrefix(data, []byte(markedUTF8)); ok {
		data, enc = body, markedUTF8
	}
	if !utf8.Valid(data) {
		line := 0
		for text := range bytes.Lines(data) {
			if line++; !utf8.Valid(text) {
				break
			}
		}
		return "", enc, &Error{Line: line, Reason: "the file is not valid UTF-8; save it as UTF-8"}
	}
	return string(data), enc, nil
}

func (enc encoding) order() binary.ByteOrder {
	if enc == utf16BE {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

func (enc encoding) decodeUTF16(data []byte) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = enc.order().Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

func (enc encoding) encode(text []byte) []byte {
	switch enc {
	case plainUTF8:
		return text
	case markedUTF8:
		return append([]byte(enc), text...)
	default:
		units := utf16.Encode(bytes.Runes(text))
		out := make([]byte, 2+2*len(units))
		copy(out, enc)
		for i, unit := range units {
			enc.order().PutUint16(out[2+2*i:], unit)
		}
		return out
	}
}
