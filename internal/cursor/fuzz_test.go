package cursor

import (
	"reflect"
	"testing"
)

func FuzzDecode(f *testing.F) {
	f.Add(`{"format":1,"fingerprint":"f","since":"a","collections":{"c":{"version":"1","deletions":[["","K","n","a","2"]]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		first := decode(text, "f")
		if first.Collections == nil || len(text) > deletionBytes/10 {
			return
		}
		if again := decode(encode(first, "f"), "f"); !reflect.DeepEqual(first, again) {
			t.Errorf("%+v came back as %+v", first, again)
		}
	})
}
