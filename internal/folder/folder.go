// Package folder knows which source of a target's folder an object belongs to, and
// plans the changes of files that put edits into them.
//
// A change passes these stages, each of which returns a narrower one or a refusal:
// Prepare merges it into its manifest, ready makes of it what the files must build, and its source writes that.
package folder

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/secret"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm"
	"backflow.dev/backflow/internal/source/kustomize"
	"backflow.dev/backflow/internal/source/plain"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/workspace"
)

// Config is how a target uses its folder.
type Config struct {
	// Path is clean, and "." for the root.
	Path string
	// Namespace is that of the documents that name none, unless the context has
	// one. It is empty for a target of several, which refuses such documents.
	Namespace string
	Placement source.Placement
	Rules     *object.Rules
	// Applier is zero if nothing applies the folder.
	Applier object.Applier
	// Context is nil while it is not known.
	Context *render.Context
	// Present, if set, is the context as it was read after the writes were made. It only tells the values of Secrets.
	Present *render.Context
	// Cleared, if set, reports whether an object may be written although it seems to hold a credential.
	Cleared func(*object.Object) bool
	// HeldElsewhere, if set, reports whether another target of the same applier
	// has a document for an object.
	HeldElsewhere func(object.ID) bool
	// Nested, if set, reports whether a file is in a subfolder that another target has.
	Nested func(name string) bool
	// Home, if set, says which target is to give a document to an object that nothing keeps.
	Home func(*object.Object) Home
	// Adopts is set if the target mirrors what the folder renders. Such a folder is never created,
	// and takes only the objects that pass this test, or whose creation was seen.
	Adopts func(*object.Object) bool
	// Unwritable, if set, says why nothing may be written, or returns nothing.
	Unwritable func() string
	// Unnamed, if set, reports whether an object is mirrored only through "*".
	Unnamed func(*object.Object) bool
	// Secrets is nil if none may be written. Without recipients, a .sops.yaml names them.
	Secrets *sops.Keys
	// Renderer runs kustomize and Helm.
	Renderer child.Renderer
	Fetcher  *remote.Fetcher
	Releases helm.Config
}

// Folder is the sources of a folder, with the changes planned on top of them. It is not safe for concurrent use.
type Folder struct {
	config Config
	// target has the configuration as the sources need it. Its context includes the settings that the repository has.
	target *source.Target
	work   *workspace.Workspace
	layout layout
	plain  *plain.Manifests
	// overlays are the folder itself if it has a kustomization file, and otherwise its topmost
	// subfolders that have one. The last may be one for the other files, if those need a build.
	overlays   []*kustomize.Overlay
	neighbours *kustomize.Neighbours
	// alone is set if no other folder shares the neighbours, so that Sync has to move them.
	alone       bool
	releases    *helm.Releases
	generations map[object.ID]*generations
	// broken is set while the folder as a whole cannot be written.
	broken *model.Problem
	// undecided objects are neither held nor known to be removed.
	undecided []object.ID
	exists    bool
	summary   summary
	// contents is nil until it is asked for, and after a change.
	contents *Contents
}

// Open indexes a folder. It need not exist, nor build.
func Open(files workspace.Files, config Config) (*Folder, error) {
	f, err := OpenAmong(kustomize.NewNeighbours(files), files, config)
	if f != nil {
		f.alone = true
	}
	return f, err
}

// OpenAmong is Open for one of many folders. The caller moves the neighbours before each [Folder.Sync].
func OpenAmong(neighbours *kustomize.Neighbours, files workspace.Files, config Config) (*Folder, error) {
	work, err := workspace.New(files, config.Path)
	if err != nil {
		return nil, err
	}
	f := &Folder{work: work, target: &source.Target{Work: work}, neighbours: neighbours, generations: map[object.ID]*generations{}}
	f.releases = helm.New(f.target, releaseView{f})
	f.configure(config)
	if err := f.load(); err != nil {
		return nil, err
	}
	return f, f.assess()
}

// Reconfigure reports false, and does nothing, if the folder must be opened anew.
func (f *Folder) Reconfigure(config Config) bool {
	if config.Path != f.config.Path || config.Namespace != f.config.Namespace || config.Context != f.config.Context ||
		(config.Adopts == nil) != (f.config.Adopts == nil) {
		return false
	}
	f.configure(config)
	return true
}

func (f *Folder) configure(config Config) {
	f.config = config
	*f.target = source.Target{
		Path: config.Path, Namespace: config.Namespace, Placement: config.Placement, Rules: config.Rules, Applier: config.Applier,
		Renderer: config.Renderer, Fetcher: config.Fetcher, Context: f.target.Context, Work: f.work, Nested: config.Nested,
	}
	f.releases.Configure(config.Releases)
}

// Config returns how the folder was last configured.
func (f *Folder) Config() Config { return f.config }

func (f *Folder) secrets() secret.Writer {
	return secret.Writer{Target: f.target, Keys: f.config.Secrets}
}

// sources returns the releases last, since the other sources hold the documents that define them.
func (f *Folder) sources() []source.Source { return append(f.ownSources(), f.releases) }

func (f *Folder) ownSources() []source.Source {
	sources := []source.Source{f.plain}
	for _, o := range f.overlays {
		sources = append(sources, o)
	}
	return sources
}

// Holds reports whether the folder renders an object, with all that is planned.
func (f *Folder) Holds(id object.ID) bool {
	return slices.ContainsFunc(f.sources(), func(s source.Source) bool { return s.Holds(id) })
}

// HoldsLive is Holds for a live object, which may be an earlier generation of what a generator gives.
func (f *Folder) HoldsLive(id object.ID) bool { return f.Holds(f.RenderedID(id)) }

// Exists reports whether the folder has a file, leaving aside what is planned.
func (f *Folder) Exists() bool { return f.exists }

// Broken returns why the folder as a whole cannot be written, or nil.
func (f *Folder) Broken() *model.Problem { return f.broken }

// Find returns neither result for an object that is not in the folder.
// The live states, if any, say how the cluster spells generated names.
func (f *Folder) Find(id object.ID, live ...*object.Object) (found *source.Manifest, doubt *model.Problem) {
	return f.findIn(f.sources(), id, live...)
}

func (f *Folder) findIn(sources []source.Source, id object.ID, live ...*object.Object) (found *source.Manifest, doubt *model.Problem) {
	for _, s := range sources {
		m, problem := s.Find(id, live...)
		switch {
		case problem != nil:
			return nil, problem
		case m != nil && found != nil:
			return nil, source.Duplicate(found, m)
		case m != nil:
			found = m
		}
	}
	if found == nil {
		return nil, f.doubt(id, live...)
	}
	found.Sealed = cmp.Or(secret.Seal(id, found.Built), found.Sealed)
	return found, nil
}

// doubt returns the damaged file or the failed chart that may hide an object, or nil.
func (f *Folder) doubt(id object.ID, live ...*object.Object) *model.Problem {
	doubt := f.plain.Damage(id)
	for _, o := range f.overlays {
		doubt = cmp.Or(doubt, o.Doubt(id, live...))
	}
	return doubt
}

// assess finds out whether the folder as a whole can be written.
func (f *Folder) assess() error {
	f.broken, f.exists, f.contents = f.layout.broken, !f.work.IsEmpty(), nil
	if !f.exists && f.config.Adopts != nil {
		f.broken = &model.Problem{File: f.config.Path, Lacks: model.LacksPath, Reason: "the branch has no such folder; add it there, or correct the path"}
	}
	for _, o := range f.overlays {
		f.broken = cmp.Or(f.broken, o.Broken())
	}
	entry, blocked, err := f.work.Obstacle(f.config.Path)
	if blocked {
		f.broken = &model.Problem{
			File:   entry.Path,
			Reason: fmt.Sprintf("a %s is where the target needs a folder; move it, or change spec.path", entry.Kind),
		}
	}
	return err
}

// Plan is the changes of one commit.
type Plan struct {
	Files []gitrepo.Change
	// Objects are in the order in which they were first written.
	Objects []ObjectChange
}

// TakePlan returns all that was planned since the last call. Sync must follow
// before more is planned.
func (f *Folder) TakePlan() (Plan, error) {
	if f.work.RemovesFiles() {
		f.Keep()
	}
	files, err := f.work.Changes()
	plan := Plan{Files: files, Objects: f.summary.changes()}
	f.summary = summary{}
	return plan, err
}

// CleanPath returns the one spelling of a folder's path.
func CleanPath(name string) (string, error) {
	clean := path.Clean(name)
	if clean == "." {
		return clean, nil
	}
	if err := gitrepo.CheckPath(clean); err != nil {
		return "", fmt.Errorf("%w; name a folder inside the repository, such as apps/shop", err)
	}
	return clean, nil
}
