package watch

import "testing"

func TestPagesGrowWithTheList(t *testing.T) {
	for name, c := range map[string]struct{ objects, bytes, want int }{
		"an empty page": {0, 0, 500},
		"a short list":  {1000, 1000 << 10, 500},
		"a long list":   {8000, 8000 << 10, 2000},
		"a huge list":   {100_000, 100_000 << 10, 5000},
		"large objects": {100_000, 800_000 << 10, 1024},
		"huge objects":  {8000, 1000 << 20, 500},
	} {
		if got := nextPageSize(c.objects, c.bytes); got != c.want {
			t.Errorf("%s: the next page has %d objects, want %d", name, got, c.want)
		}
	}
}
