package render

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// The time that a build would take is counted in steps. One is a comparison of
// two objects' identities, which kustomize makes for every pair, again and again.
const (
	// maxSteps is a minute or two.
	maxSteps = 200_000_000
	// visitSteps is for a transformer to see whether an object concerns it.
	visitSteps = 40
	// findSteps is for a patch with no target to see whether it names an object.
	findSteps = 8
	// patchSteps is for each value of an object that is patched.
	patchSteps = 20
	// referenceSteps is for each object that a reference may name.
	referenceSteps = 2
	// itemSteps is for each pair of items in a list that a patch may merge.
	itemSteps = 3
	// keyPairsPerStep is for maps, in which kustomize finds a key by trying each.
	keyPairsPerStep = 50
)

// shape is what makes an object slow to build.
type shape struct {
	values, references int64
	// keyPairs and itemPairs add up the squares of the lengths of maps, and of lists of maps.
	keyPairs, itemPairs int64
}

func (sh *shape) add(value any, parent, key string) {
	sh.values++
	switch v := value.(type) {
	case string:
		if IsReference(parent, key) {
			sh.references++
		}
	case []any:
		if len(v) > 0 && isMap(v[0]) {
			sh.itemPairs += squared(len(v))
		}
		for _, item := range v {
			sh.add(item, parent, key)
		}
	case object.Fields:
		sh.keyPairs += squared(len(v))
		for name, item := range v {
			sh.add(item, key, name)
		}
	}
}

func isMap(value any) bool {
	_, is := value.(object.Fields)
	return is
}

func squared(n int) int64 { return int64(n) * int64(n) }

// IsReference guesses from its key, and the one above, whether a field names another object.
func IsReference(parent, key string) bool {
	if key != "name" {
		return strings.HasSuffix(key, "Name") || key == "serviceAccount"
	}
	return strings.HasSuffix(parent, "Ref") ||
		slices.Contains([]string{"configMap", "secret", "service", "imagePullSecrets", "subjects"}, parent)
}

func (s *scan) work(file string, steps int64) {
	if s.spent.steps += min(steps, maxSteps+1); s.err == nil && s.spent.steps > maxSteps {
		s.fail(&Error{File: file, Reason: "with this file kustomize would take minutes to build the folder; " +
			"include fewer objects, keys and patches, or split the folder between targets"})
	}
}

// workOnObject counts what a new object costs at the end of the build.
func (s *scan) workOnObject(file string, source *Source) {
	source.shape.add(source.Fields, "", "")
	s.spent.objects++
	s.spent.references += source.shape.references
	pairs := s.spent.objects + s.spent.references + s.spent.objects*source.shape.references
	s.work(file, pairs*referenceSteps+source.shape.keyPairs/keyPairsPerStep)
}

// workOnKeys counts those that a generator adds to an object, one by one.
func (s *scan) workOnKeys(file string, source *Source, keys int) {
	source.shape.values += int64(keys)
	source.shape.keyPairs = max(source.shape.keyPairs, squared(int(source.shape.values)))
	s.work(file, 2*source.shape.keyPairs/keyPairsPerStep)
}

func countLines(content []byte) int { return 1 + bytes.Count(content, []byte("\n")) }

// workOnLayer counts all of a layer but its patches, replacements and plugins.
func (s *scan) workOnLayer(l *Layer, sources []*Source) {
	k := l.Spec
	if l.added != nil {
		k = s.context.merged(k, l.added.Spec)
	}
	steps := squared(len(sources)) / 2
	if k.Namespace != "" {
		steps *= 3
	}
	visits := int64(1 + len(k.Labels) + len(k.Replicas) + len(k.Images))
	for _, source := range sources {
		steps += visits*visitSteps + int64(len(k.Images))*source.shape.values
	}
	s.work(cmp.Or(l.File, l.Dir), steps)
}

// workOnPatch counts a patch that has chosen some of a layer's objects. With
// relists, kustomize then gathers all of them anew.
func (s *scan) workOnPatch(file string, p *Patch, chosen []*Source, objects int, relists bool) {
	var own shape
	own.add(p.Value, "", "")
	steps := int64(objects) * findSteps
	if p.target != nil {
		steps = int64(objects) * visitSteps
	}
	if relists && isMap(p.Value) {
		steps += squared(objects) / 2
	}
	for _, source := range chosen {
		if !p.Admits(source.Fields) {
			continue // a label that a layer adds is missed, but the limit on size counts every object
		}
		steps += (own.values+source.shape.values)*patchSteps + (own.keyPairs+source.shape.keyPairs)/keyPairsPerStep
		// Only the lists of Kubernetes' own kinds are merged item by item.
		if group := source.ID.Group; isMap(p.Value) && (!strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")) {
			steps += (own.itemPairs + source.shape.itemPairs) * itemSteps
		}
	}
	s.work(file, steps)
}
