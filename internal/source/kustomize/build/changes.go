package build

import (
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
)

// changedSince returns the names whose parts differ from those of an earlier
// build. It reports false if something differs that may bear on any object.
func (a *partition) changedSince(old *partition) (nameSet, bool) {
	if a.frame != old.frame {
		return nil, false
	}
	changed := nameSet{}
	for _, recipes := range []map[name]digest{a.recipes, old.recipes} {
		for n := range recipes {
			if a.recipes[n] != old.recipes[n] {
				changed.add(n)
			}
		}
	}
	var all, differing []types.Image
	for i, l := range a.scan.result.Layers {
		is, was := l.Spec.Images, old.scan.result.Layers[i].Spec.Images
		all = slices.Concat(all, is, was)
		for len(is) > 0 && len(was) > 0 && is[0] == was[0] {
			is, was = is[1:], was[1:]
		}
		for len(is) > 0 && len(was) > 0 && is[len(is)-1] == was[len(was)-1] {
			is, was = is[:len(is)-1], was[:len(was)-1]
		}
		differing = slices.Concat(differing, is, was)
	}
	if len(differing) == 0 {
		return changed, true
	}
	pattern, known := imagesLeadingTo(differing, all)
	if known {
		changed.add(a.usersOf(pattern)...)
	}
	return changed, known
}

// imagesLeadingTo returns a pattern for the images that some entries may apply
// to, at once or after other entries have renamed them.
func imagesLeadingTo(entries, all []types.Image) (*regexp.Regexp, bool) {
	var names []string
	for {
		for _, entry := range entries {
			// kustomize takes the name for a pattern. An earlier entry may have set a tag in it.
			if !isLiteral(strings.ReplaceAll(entry.Name, ".", "-")) {
				return nil, false
			}
			names = append(names, entry.Name[:strings.IndexAny(entry.Name+":", ":@")])
		}
		pattern, err := regexp.Compile("^(" + strings.Join(names, "|") + ")([:@]|$)")
		if err != nil {
			return nil, false
		}
		var others []types.Image
		entries = nil
		for _, entry := range all {
			if entry.NewName != "" && pattern.MatchString(entry.NewName) {
				entries = append(entries, entry)
			} else {
				others = append(others, entry)
			}
		}
		if all = others; len(entries) == 0 {
			return pattern, true
		}
	}
}

// usersOf returns the names of the objects that may have an image. A replacement
// can put one together from pieces.
func (a *partition) usersOf(image *regexp.Regexp) (names []name) {
	for _, p := range a.parts {
		if object.Any(p.values, "", func(_ string, value any) bool {
			text, isText := value.(string)
			return isText && image.MatchString(text)
		}) {
			names = append(names, p.names...)
		}
	}
	for _, l := range a.layers {
		for _, p := range l.replacements {
			names = append(names, p.names...)
		}
	}
	return names
}

// tie adds to a set all the names that some parts tie to it.
func tie(set nameSet, parts []*part) {
	for grew := true; grew; {
		grew = false
		for _, p := range parts {
			if p.tied && len(p.names) > 1 && set.hasAny(p.names) && set.add(p.names...) {
				grew = true
			}
		}
	}
}
