package yamledit_test

import (
	"fmt"
	"strings"
	"testing"
)

// configMap returns an object of about 1 KiB.
func configMap(version int) object {
	data := object{"version": fmt.Sprint("v", version)}
	for i := range 10 {
		data[fmt.Sprint("key-", i)] = strings.Repeat("some value ", 7) + "end"
	}
	return object{
		"apiVersion": "v1", "kind": "ConfigMap", "data": data,
		"metadata": object{"name": "settings", "namespace": "shop", "labels": object{"app": "web"}},
	}
}

func written(b *testing.B, v any) string {
	f := mustParse(b, "")
	if err := f.Append(v); err != nil {
		b.Fatal(err)
	}
	return string(f.Bytes())
}

func BenchmarkAppend(b *testing.B) {
	v := configMap(1)
	for b.Loop() {
		written(b, v)
	}
}

func BenchmarkValue(b *testing.B) {
	text := written(b, configMap(1))
	for b.Loop() {
		mustValue(b, mustParse(b, text), 0)
	}
}

// BenchmarkUpdate includes splitting the file and writing it out.
func BenchmarkUpdate(b *testing.B) {
	for _, documents := range []int{1, 5000} {
		b.Run(fmt.Sprint("documents=", documents), func(b *testing.B) {
			text, want := strings.Repeat("---\n"+written(b, configMap(1)), documents), configMap(2)
			for b.Loop() {
				mustUpdate(b, text, want)
			}
		})
	}
}
