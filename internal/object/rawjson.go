package object

import (
	"bytes"
	"encoding/json"
	"iter"
)

// rawJSON is one valid JSON value with no space between its tokens. Its
// methods pick parts out without decoding the rest, which keeps the cost of a
// watch event near that of copying it.
type rawJSON []byte

// members yields the keys, still quoted, and the values of an object.
func (r rawJSON) members() iter.Seq2[rawJSON, rawJSON] {
	return func(yield func(key, value rawJSON) bool) {
		if len(r) == 0 || r[0] != '{' {
			return
		}
		for i := 1; i < len(r)-1; {
			colon := r.stringEnd(i)
			end := r.valueEnd(colon + 1)
			if !yield(r[i:colon], r[colon+1:end]) {
				return
			}
			i = end + 1
		}
	}
}

// elements yields the items of an array.
func (r rawJSON) elements() iter.Seq[rawJSON] {
	return func(yield func(rawJSON) bool) {
		if len(r) == 0 || r[0] != '[' {
			return
		}
		for i := 1; i < len(r)-1; {
			end := r.valueEnd(i)
			if !yield(r[i:end]) {
				return
			}
			i = end + 1
		}
	}
}

// get returns the value under a chain of keys that need no escaping, or nil.
func (r rawJSON) get(keys ...string) rawJSON {
	if len(keys) == 0 {
		return r
	}
	for key, value := range r.members() {
		if string(key[1:len(key)-1]) == keys[0] {
			return value.get(keys[1:]...)
		}
	}
	return nil
}

// text returns the value of a string, and "" for anything else.
func (r rawJSON) text() string {
	if len(r) == 0 || r[0] != '"' {
		return ""
	}
	if bytes.IndexByte(r, '\\') < 0 {
		return string(r[1 : len(r)-1])
	}
	var s string
	if json.Unmarshal(r, &s) != nil {
		return ""
	}
	return s
}

// decode returns the value as Fields hold it. A number too large for a float64
// becomes an infinity.
func (r rawJSON) decode() any {
	if len(r) == 0 {
		return nil
	}
	switch r[0] {
	case '{':
		m := Fields{}
		for key, value := range r.members() {
			m[key.text()] = value.decode()
		}
		return m
	case '[':
		list := []any{}
		for item := range r.elements() {
			list = append(list, item.decode())
		}
		return list
	case '"':
		return r.text()
	case 't', 'f':
		return r[0] == 't'
	case 'n':
		return nil
	}
	if n, err := json.Number(r).Int64(); err == nil {
		return n
	}
	n, _ := json.Number(r).Float64()
	return n
}

// stringEnd returns the index after the string that starts at i.
func (r rawJSON) stringEnd(i int) int {
	for {
		i += 1 + bytes.IndexByte(r[i+1:], '"')
		backslashes := 0
		for r[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
	}
}

// valueEnd returns the index after the member value or item that starts at i.
func (r rawJSON) valueEnd(i int) int {
	for depth := 0; ; i++ {
		switch r[i] {
		case '"':
			i = r.stringEnd(i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return i
			}
		case ',':
			if depth == 0 {
				return i
			}
		}
	}
}

// compact checks that data is JSON, and returns a copy without the spaces.
func compact(data []byte) (rawJSON, error) { return compactInto(nil, data) }

// compactInto overwrites buffer, if that is large enough.
func compactInto(buffer, data []byte) (rawJSON, error) {
	out := bytes.NewBuffer(buffer[:0])
	if err := json.Compact(out, data); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// appendMember adds a member to the object that is open at the end of dst.
func appendMember(dst []byte, key, value rawJSON) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(append(append(dst, key...), ':'), value...)
}
