package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// kustomize cannot be interrupted, so what a build would cost is added up before
// it starts. Whatever is included twice counts twice.
const (
	// maxLayers bounds a build, since a few folders that include each other twice
	// can spell billions of layers.
	maxLayers = 2000
	// maxBuildSize bounds its memory. Beside its text, each value counts as valueSize.
	maxBuildSize = 64 << 20
	valueSize    = 64
)

// budget is what a build has cost so far.
type budget struct {
	size int
	// steps are explained in effort.go.
	steps, objects, references int64
	// stamp is the size of the largest label or annotation that a layer has added.
	stamp int
	// grown has what was copied into each object. Nil stands for unknown objects.
	grown map[*Source][]growth
}

// growth is the size of a value that was copied to a path.
type growth struct {
	path []string
	size int
}

func (s *scan) spend(file string, size int) {
	if s.spent.size += min(size, maxBuildSize+1); s.err == nil && s.spent.size > maxBuildSize {
		s.fail(&Error{File: file, Reason: fmt.Sprintf(
			"with this file the build grows past %d MiB; include and copy less, or split the folder between targets", maxBuildSize>>20)})
	}
}

// spendOnStamps counts the labels and annotations that a layer adds to each
// object, and the name that it has so far, which kustomize keeps.
func (s *scan) spendOnStamps(l *Layer, sources []*Source) {
	stamps := []map[string]string{l.CommonLabels, l.Spec.CommonAnnotations}
	for _, label := range l.Spec.Labels {
		stamps = append(stamps, label.Pairs)
	}
	size := valueSize + len(l.Spec.NamePrefix) + len(l.Spec.NameSuffix) + len(l.Spec.Namespace)
	for _, pairs := range stamps {
		for key, value := range pairs {
			size += valueSize + len(key) + len(value)
			s.spent.stamp = max(s.spent.stamp, len(value))
		}
	}
	size *= len(sources)
	for _, source := range sources {
		size += len(source.Final.Name)
	}
	s.spend(cmp.Or(l.File, l.Dir), size)
}

// spendOnPatch counts a patch once for each object. One that copies a value into
// itself doubles it each time.
func (s *scan) spendOnPatch(file string, patch any, chosen []*Source) {
	s.spend(file, sizeOf(patch)*len(chosen))
	if len(chosen) == 0 {
		chosen = []*Source{nil}
	}
	operations, _ := patch.([]any)
	for _, item := range operations {
		operation, _ := item.(object.Fields)
		from, copies := operation["from"].(string)
		to, _ := operation["path"].(string)
		if !copies {
			continue
		}
		for _, source := range chosen {
			s.grow(file, source, steps(to, "/"), s.sizeAt(file, source, steps(from, "/")))
		}
	}
}

// sizeOfCopy estimates the value that a replacement reads.
func (s *scan) sizeOfCopy(file string, c Copy, sources []*Source) int {
	size, from := valueSize, steps(cmp.Or(c.From, "metadata.name"), ".")
	for _, source := range sources {
		if c.Reads(source) {
			size = max(size, s.sizeAt(file, source, from))
		}
	}
	return size
}

func (s *scan) grow(file string, source *Source, path []string, size int) {
	if source != nil {
		size *= matches(source.Fields, path)
	}
	if s.spend(file, size); s.err == nil {
		s.spent.grown[source] = append(s.spent.grown[source], growth{path, size})
	}
}

// matches counts the places that a path with wildcards stands for.
func matches(value any, path []string) (n int) {
	if !slices.Contains(path, "*") {
		return 1
	}
	switch v := value.(type) {
	case object.Fields:
		return matches(v[path[0]], path[1:])
	case []any:
		for _, item := range v {
			if m := matches(item, path[1:]); path[0] == "*" {
				n += m
			} else {
				n = max(n, m)
			}
		}
	}
	return max(n, 1)
}

// sizeAt estimates a value from its document and patches, and from what was
// generated or copied in, around or below it.
func (s *scan) sizeAt(file string, source *Source, path []string) (size int) {
	if s.work(file, int64(len(s.spent.grown[source]))); s.err != nil {
		return 0
	}
	if size = valueSize; slices.Contains(path, "annotations") || slices.Contains(path, "labels") {
		size += s.spent.stamp
	}
	if source != nil {
		size = max(size, sizeBelow(source.Fields, path))
		s.work(file, int64(len(source.Patches)))
		for _, p := range source.Patches {
			size = max(size, sizeInPatch(p.Value, path))
		}
	}
	for _, g := range s.spent.grown[source] {
		if mayOverlap(g.path, path) {
			size += g.size
		}
	}
	return size
}

func sizeInPatch(patch any, path []string) (size int) {
	operations, isJSON := patch.([]any)
	if !isJSON {
		return sizeBelow(patch, path)
	}
	for _, item := range operations {
		operation, _ := item.(object.Fields)
		if to, _ := operation["path"].(string); operation["value"] != nil && mayOverlap(steps(to, "/"), path) {
			size += sizeOf(operation["value"])
		}
	}
	return size
}

// sizeBelow takes the largest item of each list on the way.
func sizeBelow(value any, path []string) int {
	if len(path) == 0 {
		return sizeOf(value)
	}
	switch v := value.(type) {
	case object.Fields:
		if isPattern(path[0]) {
			return sizeOf(v)
		}
		return sizeBelow(v[path[0]], path[1:])
	case []any:
		size := valueSize
		for _, item := range v {
			size = max(size, sizeBelow(item, path[1:]))
		}
		return size
	}
	return sizeOf(value)
}

func steps(path, separator string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return string(r) == separator })
}

// mayOverlap is true unless the paths part ways at a plain key or index.
func mayOverlap(a, b []string) bool {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] && !slices.ContainsFunc([]string{a[i], b[i]}, isPattern) {
			return false
		}
	}
	return true
}

// isPattern is true of an escaped key too.
func isPattern(step string) bool { return step == "-" || strings.ContainsAny(step, `[]*\~`) }

func sizeOf(value any) int {
	size := valueSize
	switch v := value.(type) {
	case string:
		size += len(v)
	case []any:
		for _, item := range v {
			size += sizeOf(item)
		}
	case object.Fields:
		for key, item := range v {
			size += len(key) + sizeOf(item)
		}
	}
	return size
}
