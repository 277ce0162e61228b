// Package helm is the source for the charts that HelmReleases and Applications install. An edit goes
// into the values that render it, or else into a patch, and those are written by the source that has them.
package helm

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm/chart"
)

// Config says which releases a folder renders, and with what. The zero value renders none.
type Config struct {
	Installers []Installer
	Cluster    Cluster
	// Stamps are those on the objects that are mirrored. Other releases are not rendered, so their charts are never fetched.
	Stamps []object.Applier
	// All has every release of the folder rendered, whatever the stamps. Elsewhere, if set, excepts those that another target has.
	All       bool
	Elsewhere func(object.Applier) bool
	// Offline is set if Cluster only stands in for one. All releases that have a part in the folder are then rendered.
	Offline      bool
	IsHome       func(url, revision string) bool
	Capabilities func() (chart.Capabilities, error)
}

// Owners are the other sources of the folder, which have the documents of its releases.
type Owners interface {
	// Document returns nil for an object that they lack, or that cannot be read.
	Document(object.ID) *source.Manifest
	// Doubt says why they cannot tell what the document of an object is, or returns nil.
	Doubt(object.ID) *model.Problem
	Declared(group, kind string) []object.ID
	// Rewrite plans to give some documents other fields: all, or with a problem none.
	Rewrite(map[object.ID]object.Fields) (undo func(), problem *model.Problem)
}

// Releases is all the releases of a folder.
type Releases struct {
	target *source.Target
	owners Owners
	config Config
	// reading is held while a release reads the folder, since several are loaded at once.
	reading sync.Mutex
	// releases are in the order of their resources.
	releases []*release
}

// New renders nothing yet.
func New(target *source.Target, owners Owners) *Releases {
	return &Releases{target: target, owners: owners}
}

// Configure takes effect with the next [Releases.Update].
func (s *Releases) Configure(config Config) { s.config = config }

// Update renders again those whose chart or values have changed. It reports whether
// that changed a release that it already had, and returns the objects that such a one had before.
func (s *Releases) Update() (had []object.ID, changed bool) {
	earlier := s.releases
	s.releases = s.list()
	was := make([]*release, len(s.releases))
	source.InParallel(len(s.releases), func(i int) {
		r := s.releases[i]
		if j := slices.IndexFunc(earlier, func(old *release) bool { return old.id == r.id }); j >= 0 {
			was[i] = earlier[j]
		}
		r.load(was[i])
	})
	for _, old := range earlier {
		i := slices.Index(was, old)
		// One that is no longer asked for has lost nothing, unless its document has gone.
		if i >= 0 && !s.releases[i].isLike(old) || i < 0 && old.document != nil && s.owners.Document(old.id) == nil {
			had, changed = append(had, old.objects()...), true
		}
	}
	return had, changed
}

// list returns the releases that are asked for, with nothing loaded.
func (s *Releases) list() []*release {
	found, all := map[object.ID]*release{}, s.config.All || s.config.Offline
	for _, installer := range s.config.Installers {
		traits, a := installer.Tool().Traits(), s.target.Applier
		stamps := slices.DeleteFunc(slices.Clone(s.config.Stamps), func(stamp object.Applier) bool { return stamp.Tool != installer.Tool() })
		add := func(id object.ID) {
			if stamp := (object.Applier{Tool: installer.Tool(), Namespace: id.Namespace, Name: id.Name}); s.config.Elsewhere == nil || !s.config.Elsewhere(stamp) {
				found[id] = &release{Releases: s, installer: installer, id: id, stamp: stamp, document: s.owners.Document(id), doubt: s.owners.Doubt(id)}
			}
		}
		if a.Tool == installer.Tool() && s.target.Context != nil && s.target.Context.Charts {
			add(object.ID{Group: traits.Group, Kind: traits.Kind, Namespace: a.Namespace, Name: a.Name})
		}
		if len(stamps) == 0 && !all {
			continue
		}
		candidates := s.owners.Declared(traits.Group, traits.Kind)
		for _, stamp := range stamps {
			id := object.ID{Group: traits.Group, Kind: traits.Kind, Namespace: cmp.Or(stamp.Namespace, s.target.HomeNamespace()), Name: stamp.Name}
			if s.owners.Doubt(id) != nil {
				candidates = append(candidates, id)
			}
		}
		// With no applier to say so, a resource from elsewhere may be what renders the folder.
		if a.IsZero() {
			others, _ := s.config.Cluster.List(installer.Type(), "") // what cannot be read has no part in it
			for _, fields := range others {
				if id, _ := object.Identify(fields); !slices.ContainsFunc(candidates, func(own object.ID) bool { return own.Name == id.Name }) {
					candidates = append(candidates, id)
				}
			}
		}
		for _, id := range candidates {
			if all || slices.ContainsFunc(stamps, func(stamp object.Applier) bool {
				return stamp.Name == id.Name && cmp.Or(stamp.Namespace, id.Namespace) == id.Namespace
			}) {
				add(id)
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *release) int { return a.id.Compare(b.id) })
}

// Stamps returns those of the releases, in order.
func (s *Releases) Stamps() (stamps []object.Applier) {
	for _, r := range s.releases {
		stamps = append(stamps, r.stamp)
	}
	return stamps
}

// ValueFiles returns the files that the releases have layers of values in.
func (s *Releases) ValueFiles() (names []string) {
	for _, r := range s.releases {
		for _, c := range r.charts {
			for _, layer := range c.state.Layers {
				if layer.At.File != "" {
					names = append(names, layer.At.File)
				}
			}
		}
	}
	return names
}

// Uses reports whether a release is described by an object of the folder.
func (s *Releases) Uses(id object.ID) bool {
	return slices.ContainsFunc(s.releases, func(r *release) bool { return r.used.kinds[id.Kind] })
}

// Faults says of each release that cannot be rendered why.
func (s *Releases) Faults() (faults []model.Problem) {
	for _, r := range s.releases {
		if r.fault != "" {
			faults = append(faults, *r.blame(object.ID{}, r.faultReason()))
		}
	}
	return faults
}

// Unrendered counts the releases that have a fault, or are not applied yet.
func (s *Releases) Unrendered() (n int) {
	for _, r := range s.releases {
		if r.fault != "" || r.unapplied {
			n++
		}
	}
	return n
}

// Refresh implements [source.Source]. The owners must have followed the changes.
func (s *Releases) Refresh([]string) (had []object.ID, err error) {
	had, _ = s.Update()
	return had, nil
}

// Reads reports whether a change to a file may change what the releases yield.
func (s *Releases) Reads(name string) bool {
	return slices.ContainsFunc(s.releases, func(r *release) bool { return r.used.has(name) })
}

// Objects implements [source.Source].
func (s *Releases) Objects() (ids []object.ID) {
	for _, r := range s.releases {
		ids = append(ids, r.objects()...)
	}
	return ids
}

// lookup returns the charts that render an object, or did when they last could.
func (s *Releases) lookup(id object.ID) (found []*installation) {
	for _, r := range s.releases {
		for _, c := range r.charts {
			if _, yields := c.key(id); yields {
				found = append(found, c)
			}
		}
	}
	return found
}

// Holds implements [source.Source].
func (s *Releases) Holds(id object.ID) bool { return len(s.lookup(id)) > 0 }

// Find implements [source.Source].
func (s *Releases) Find(id object.ID, _ ...*object.Object) (*source.Manifest, *model.Problem) {
	switch found := s.lookup(id); {
	case len(found) == 0:
		return nil, nil
	case found[0].fault != "":
		return nil, found[0].waiting(id)
	case len(found) > 1:
		return nil, found[1].blame(id, "it is also rendered by "+found[0].stamp.String()+"; leave it out of one")
	default:
		return found[0].manifest(id), nil
	}
}

// MayYield implements [source.Source].
func (s *Releases) MayYield(live *object.Object) *source.Refusal {
	for _, r := range s.releases {
		if r.fault != "" && r.stamp.Stamps(live) {
			return source.Refuse(r.waiting(live.ID))
		}
	}
	return nil
}
