package build

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/yamledit"
)

// generate stands in for the kustomization that an applier makes for a folder with none.
func (s *scan) generate() *Layer {
	c := s.context
	entries, err := s.files.List(c.Path)
	if err != nil {
		s.fail(err)
	}
	units, listed := map[string]bool{}, map[string]bool{}
	for _, entry := range entries {
		if IsKustomization(entry.Path) && !c.Overlooks(path.Dir(entry.Path)) {
			units[path.Dir(entry.Path)] = true
		}
	}
	for _, entry := range entries {
		unit := ""
		for dir := path.Dir(entry.Path); dir != c.Path && dir != "."; dir = path.Dir(dir) {
			if units[dir] {
				unit = dir
			}
		}
		if unit != "" || c.Reads(entry.Path, nil) && s.mayHoldManifests(entry) {
			listed["./"+strings.TrimPrefix(cmp.Or(unit, entry.Path), c.Path+"/")] = true
		}
	}
	l := &Layer{Dir: c.Path, Spec: types.Kustomization{Resources: slices.Sorted(maps.Keys(listed))}}
	l.Spec.FixKustomization()
	return l
}

// mayHoldManifests is false for other YAML. The applier fails on that, and says so itself.
func (s *scan) mayHoldManifests(entry gitrepo.Entry) bool {
	if entry.Kind != gitrepo.File {
		return false
	}
	text, _, err := yamledit.DecodeText(s.read(entry, Sought))
	return err != nil || strings.Contains(text, "apiVersion") && strings.Contains(text, "kind")
}

// impose gives the outermost layer the applier's names, and a layer with all else that it adds.
func (s *scan) impose(top *Layer) {
	c, k := s.context, &top.Spec
	k.Namespace, k.NamePrefix, k.NameSuffix = cmp.Or(c.Namespace, k.Namespace), cmp.Or(c.NamePrefix, k.NamePrefix), cmp.Or(c.NameSuffix, k.NameSuffix)
	added := types.Kustomization{Patches: c.Patches, Replicas: c.Replicas, Labels: c.BuildLabels, CommonAnnotations: c.BuildAnnotations}
	for _, ref := range c.Components {
		_, exists := s.stat(path.Join(c.Path, ref))
		listed := slices.ContainsFunc(k.Components, func(own string) bool { return cmp.Or(top.addresses[own], own) == ref })
		if s.seekKustomization(path.Join(c.Path, ref)); (exists || !c.IgnoreMissingComponents) && !listed {
			added.Components = append(added.Components, ref)
		}
	}
	for _, image := range c.Images {
		if i := indexOfImage(k.Images, image.Name); i >= 0 {
			k.Images[i] = keptOf(k.Images[i], image)
			// The tag may be the applier's to say, and the name must be known to match it.
			image.NewName = cmp.Or(k.Images[i].NewName, image.NewName)
		}
		for _, part := range []*string{&image.NewName, &image.NewTag, &image.Digest} {
			if *part == render.Keep {
				*part = ""
			}
		}
		added.Images = append(added.Images, image)
	}
	top.added = &Layer{Dir: top.Dir, Spec: added, Outer: true, Imposed: true, ImagesAt: c.ImagesAt, ReplicasAt: c.ReplicasAt, parent: top}
}

func indexOfImage(images []types.Image, name string) int {
	return slices.IndexFunc(images, func(image types.Image) bool { return image.Name == name })
}

// keptOf returns what an applier's entry leaves of the kustomization's own.
func keptOf(own, imposed types.Image) types.Image {
	if imposed.NewName != render.Keep {
		own.NewName = ""
	}
	if imposed.NewTag != render.Keep {
		own.NewTag, own.TagSuffix = "", ""
	}
	if imposed.Digest != render.Keep {
		own.Digest = ""
	}
	return own
}

// merged returns a kustomization as the applier rewrites it.
func merged(k, added types.Kustomization) types.Kustomization {
	k.Components, k.Patches = slices.Concat(k.Components, added.Components), slices.Concat(k.Patches, added.Patches)
	k.Labels, k.Replicas = slices.Concat(k.Labels, added.Labels), slices.Concat(k.Replicas, added.Replicas)
	annotations := map[string]string{}
	maps.Copy(annotations, k.CommonAnnotations)
	maps.Copy(annotations, added.CommonAnnotations)
	k.CommonAnnotations, k.Images = annotations, slices.Clone(k.Images)
	for _, image := range added.Images {
		if i := indexOfImage(k.Images, image.Name); i >= 0 {
			own := &k.Images[i]
			own.NewName, own.NewTag, own.Digest = image.NewName, cmp.Or(image.NewTag, own.NewTag), cmp.Or(image.Digest, own.Digest)
		} else {
			k.Images = append(k.Images, image)
		}
	}
	return k
}
