package build

import (
	"cmp"
	"fmt"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/workspace"
)

// These limits bound the scan, which has no deadline. Whatever is included twice counts twice.
const (
	// maxLayers is needed since a few folders that include each other twice can spell billions of layers.
	maxLayers = 2000
	// maxSize is for the text of the files, and valueSize for each value that is parsed from it.
	maxSize    = 64 << 20
	valueSize  = 64
	maxObjects = 20_000
	// maxRendered is for the objects that kustomize returns, which count like parsed values.
	maxRendered = 2 * maxSize
	// maxAddresses is for remote bases and files, each of which may have to be waited for.
	maxAddresses = 200
	// maxVisits is for the objects, counted once for each kustomization, patch and replacement that may change them.
	maxVisits = 20_000_000
)

func (s *scan) countBytes(file string, n int) {
	s.size += n
	s.limit(file, s.size > maxSize, "more than %d MiB", maxSize>>20)
}

// countRendered reports whether some objects of the build may be kept. A patch or an annotation can repeat a value
// in each of them, and the cap of a child does not notice that, since it builds only a slice at a time.
func (s *scan) countRendered(objects []*Object) bool {
	size := 0
	for _, o := range objects {
		size += o.size
	}
	s.limit(cmp.Or(s.result.root.File, s.result.root.Dir), size > maxRendered, "more than %d MiB of rendered objects", maxRendered>>20)
	return s.err == nil
}

// sizeOf is about what a value takes in memory, where an alias counts in full.
func sizeOf(value any) (size int) {
	object.Each(value, func(key string, value any) {
		text, _ := value.(string)
		size += valueSize + len(key) + len(text)
	})
	return size
}

func (s *scan) newOrigin(file string, id object.ID, at workspace.Place, fields object.Fields) *Origin {
	s.objects++
	s.limit(file, s.objects > maxObjects, "more than %d objects", maxObjects)
	return newOrigin(id, at, fields)
}

// visit reports whether the scan may go on to look at some objects.
func (s *scan) visit(l *Layer, origins []*Origin) bool {
	s.visits += 1 + len(origins)
	s.limit(cmp.Or(l.File, l.Dir), s.visits > maxVisits, "more than %d million pairs of an object and a kustomization, patch or replacement", maxVisits/1_000_000)
	return s.err == nil
}

func (s *scan) limit(file string, passed bool, format string, limit int) {
	if passed && s.err == nil {
		s.fail(&render.Error{File: file, Reason: "with this file the build has " + fmt.Sprintf(format, limit) + "; include less, or split the folder between targets"})
	}
}
