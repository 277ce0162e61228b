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
		file.Line(i, yamledit.Key("a"), yamledit.Index(0))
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
