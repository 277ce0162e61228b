package watch

import (
	"bufio"
	"encoding/json"
	"strings"
	"testing"
	"testing/iotest"

	"backflow.dev/backflow/internal/object"
)

// FuzzEvents holds the framer to Go's JSON decoder, however the bytes arrive.
func FuzzEvents(f *testing.F) {
	f.Add(`{"type":"ADDED","object":{"metadata":{"name":"}\"\\"}}}` + "\n" + `{"type":"BOOKMARK","object":{}} {"type":"ERROR"}`)
	f.Add(`{"type":"DELETED"}{"type":`)
	f.Add("<html>")
	f.Fuzz(func(t *testing.T, stream string) {
		frames, reference := bufio.NewScanner(iotest.OneByteReader(strings.NewReader(stream))), json.NewDecoder(strings.NewReader(stream))
		frames.Buffer(nil, maxEventBytes)
		frames.Split(new(framer).split)
		for {
			var want json.RawMessage
			if reference.Decode(&want) != nil || want[0] != '{' {
				break
			}
			if !frames.Scan() || strings.TrimSpace(frames.Text()) != string(want) {
				t.Fatalf("got %q, %v; want %s", frames.Text(), frames.Err(), want)
			}
		}
		w := readEvents(&object.Type{}, strings.NewReader(stream), nil)
		for e, err := w.next(); err == nil; e, err = w.next() {
			if e.object == nil && e.removed || e.object != nil && e.object.ID.Name == "" {
				t.Fatalf("%+v names no object", e)
			}
		}
	})
}
