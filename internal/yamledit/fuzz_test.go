package yamledit_test

import (
	"bytes"
	"errors"
	"testing"

	"backflow.dev/backflow/internal/yamledit"
)

// FuzzUpdate edits arbitrary bytes. An edit may be refused, but then nothing
// changes; otherwise the file reads as wanted, and its other documents as before.
func FuzzUpdate(f *testing.F) {
	for seed := range uint64(20) {
		f.Add([]byte(newGenerator(seed, true).document()), seed)
	}
	f.Add([]byte(newGenerator(1, false).json()+newGenerator(2, false).json()), uint64(1))
	f.Add([]byte("\xff\xfea\x00:\x00 \x001\x00"), uint64(1))
	f.Add([]byte("a: &x [b: c]\r\n---\r\n? |\n  k\n: {d, e: }\n...\n"), uint64(1))
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		file, err := yamledit.Parse(data)
		if err != nil {
			return
		}
		same(t, "bytes", string(data), string(file.Bytes()))
		if file.Len() == 0 {
			return
		}
		g := newGenerator(seed, true)
		i := g.IntN(file.Len())
		file.Line(i, "a", 0)
		want, err := file.Value(i)
		if err != nil {
			return
		}
		want, _ = g.mutate(want, "")
		if err := file.Update(i, want); err != nil {
			if refusal := new(yamledit.Error); !errors.As(err, &refusal) || !bytes.Equal(data, file.Bytes()) {
				t.Fatalf("after %v the file is %q", err, file.Bytes())
			}
			return
		}
		before, after := mustParse(t, string(data)), mustParse(t, string(file.Bytes()))
		same(t, "documents in "+string(file.Bytes()), before.Len(), after.Len())
		same(t, "meaning of "+after.Text(i), want, mustValue(t, after, i))
		for j := range before.Len() {
			if j != i {
				was, _ := before.Value(j)
				now, _ := after.Value(j)
				same(t, "another document", was, now)
			}
		}
	})
}

// FuzzRemoveAndAppend checks that documents come and go without a change to the meaning of the others.
func FuzzRemoveAndAppend(f *testing.F) {
	f.Add([]byte("# licence\n\na: 1\n--- # two\nb: |+\n  text\n...\n%YAML 1.1\n---\nc: 3"), uint8(0))
	f.Add([]byte("{\"a\": 1}\r\n{\"b\": 2}"), uint8(1))
	f.Add([]byte("...\n0\n---\n...\n%YAML 1.1\n---"), uint8(1))
	f.Add([]byte("\n--- ..."), uint8(0))
	meanings := func(file *yamledit.File) (values []any, ok bool) {
		for i := range file.Len() {
			if value, err := file.Value(i); err != nil {
				return nil, false
			} else if value != nil {
				values = append(values, value)
			}
		}
		return values, true
	}
	f.Fuzz(func(t *testing.T, data []byte, position uint8) {
		file, err := yamledit.Parse(data)
		if err != nil || file.Remove(int(position)) != nil || file.Append(object{"new": "one"}) != nil {
			return
		}
		before := mustParse(t, string(data))
		if _, readable := meanings(before); !readable {
			return
		}
		var want []any
		for i := range before.Len() {
			if value := mustValue(t, before, i); i != int(position) && value != nil {
				want = append(want, value)
			}
		}
		got, _ := meanings(mustParse(t, string(file.Bytes())))
		same(t, "meaning of "+string(file.Bytes()), append(want, object{"new": "one"}), got)
	})
}
