package object

import (
	"bytes"
	"crypto/sha256"
	"io"
	"strconv"
)

// Digest is a hash of o's content and field managers. An object has the same one
// when it is admitted as when it is read back.
func (o *Object) Digest() [sha256.Size]byte {
	h := sha256.New()
	o.content.writeStored(h)
	o.managedFields.writeStored(h)
	return [sha256.Size]byte(h.Sum(nil))
}

// writeStored leaves out null and empty lists, which storage does not tell apart.
func (r rawJSON) writeStored(w io.Writer) {
	write := func(text []byte) { _, _ = w.Write(text) } // a hash does not fail
	switch {
	case len(r) == 0:
		return
	case r[0] == '{':
		write(r[:1])
		for key, value := range r.members() {
			if string(value) != "null" && string(value) != "[]" {
				write(key)
				value.writeStored(w)
			}
		}
	case r[0] == '[':
		write(r[:1])
		for item := range r.elements() {
			item.writeStored(w)
		}
	default:
		write(r)
	}
	write([]byte{0})
}

// SameContent reports whether two states differ in nothing but status and bookkeeping.
func (o *Object) SameContent(other *Object) bool { return bytes.Equal(o.content, other.content) }

// SoleCount returns the integer that a later state has, if that is all that changed.
func (o *Object) SoleCount(later *Object) (int64, bool) {
	changed := changedValues(o.content, later.content)
	if len(changed) != 1 {
		return 0, false
	}
	count, err := strconv.ParseInt(string(changed[0]), 10, 64)
	return count, err == nil
}

// changedValues returns the later values of the fields that differ, with nil for one that is gone.
func changedValues(before, after rawJSON) (changed []rawJSON) {
	if bytes.Equal(before, after) {
		return nil
	}
	if !bytes.HasPrefix(after, []byte("{")) {
		return []rawJSON{after}
	}
	earlier := map[string]rawJSON{}
	for key, value := range before.members() {
		earlier[string(key)] = value
	}
	for key, value := range after.members() {
		changed = append(changed, changedValues(earlier[string(key)], value)...)
		delete(earlier, string(key))
	}
	return append(changed, make([]rawJSON, len(earlier))...)
}
