// Package folder finds the objects of one target's folder by identity, and plans
// the changes of files that put edits and snapshots into them.
//
// A loose manifest is edited where it stands. For a kustomization, the live
// change is merged into the rendered object. Each changed field then has a list
// of ways to write it, in a maintainer's order of preference (ways.go), and the
// first is kept after which kustomize renders that and nothing else (search.go).
package folder

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// Files is a repository at one commit, or a directory on disk. Paths are
// relative to its root, and symbolic links are never followed.
type Files interface {
	// Stat returns fs.ErrNotExist for a missing path.
	Stat(name string) (gitrepo.Entry, error)
	// List returns everything but directories at any depth below dir.
	List(dir string) ([]gitrepo.Entry, error)
	Read(name string) ([]byte, error)
}

// Config is how a target uses its folder.
type Config struct {
	// Path is clean, and "." for the root.
	Path string
	// Namespace is that of the documents that name none, unless the context has
	// one. It is empty for a target of several, which refuses such documents.
	Namespace string
	Placement Placement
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
	// Unnamed, if set, reports whether an object is mirrored only through "*".
	Unnamed func(*object.Object) bool
	// Secrets is nil if none may be written. Without recipients, a .sops.yaml names them.
	Secrets *sops.Keys
	// Renderer runs kustomize.
	Renderer child.Renderer
}

// Folder is the index of a folder, with the changes planned on top of it. It
// is not safe for concurrent use.
type Folder struct {
	config Config
	given  *render.Context
	work   *workspace0
	layout layout
	plain  *plain
	// overlays are the folder itself if it has a kustomization file, and
	// otherwise its topmost subfolders that have one, as Flux takes them. The last
	// may be one for the other files, if those need a build.
	overlays   []*overlay
	neighbours *neighbours
	lineages   map[object.ID]*lineage
	// broken is set while the folder as a whole cannot be written.
	broken *model.Problem
	// undecided objects are neither held nor known to be removed.
	undecided []object.ID
	exists    bool
	journal   journal
}

// Open indexes a folder. It need not exist, nor build.
func Open(files Files, config Config) (*Folder, error) {
	f := &Folder{config: config, work: newWorkspace(files), lineages: map[object.ID]*lineage{}}
	f.neighbours = &neighbours{work: f.work}
	var err error
	f.given = config.Context
	if f.config.Context, err = config.Context.In(files); err != nil {
		return nil, err
	}
	if err := f.load(); err != nil {
		return nil, err
	}
	return f, f.assess()
}

func (f *Folder) load() error {
	entries, err := f.work.base.List(f.config.Path)
	if err != nil {
		return fmt.Errorf("listing %s: %w", f.config.Path, err)
	}
	if f.layout, err = f.findLayout(); err != nil {
		return err
	}
	f.plain = &plain{work: f.work, config: &f.config, index: newIndex(f.config.Context), use: f.use}
	f.overlays = nil
	var dirs []string
	for _, entry := range entries {
		if build.IsKustomization(entry.Path) && !f.layout.directory {
			dirs = append(dirs, path.Dir(entry.Path))
		}
	}
	slices.SortFunc(dirs, func(a, b string) int { return cmp.Or(cmp.Compare(depth(a), depth(b)), cmp.Compare(a, b)) })
	for _, dir := range dirs {
		if !f.inOverlay(dir) {
			if err := f.addOverlay(dir); err != nil {
				return err
			}
		}
	}
	for _, entry := range entries {
		if err := f.index(entry); err != nil {
			return err
		}
	}
	return f.buildLoose()
}

func (f *Folder) newOverlay(dir string) *overlay {
	return &overlay{builder: build.NewBuilder(f.config.Renderer), dir: dir, work: f.work, config: &f.config, neighbours: f.neighbours, paths: f.plain.index, lineages: f.lineages}
}

func (f *Folder) addOverlay(dir string) error {
	o := f.newOverlay(dir)
	o.applied = !f.standsAlone(dir)
	if err := o.load(); err != nil {
		return err
	}
	f.overlays = append(f.overlays, o)
	return nil
}

func depth(dir string) int {
	if dir == "." {
		return 0
	}
	return 1 + strings.Count(dir, "/")
}

func (f *Folder) index(entry gitrepo.Entry) error {
	if f.inOverlay(entry.Path) {
		f.plain.index.addFile(entry.Path)
		return nil
	}
	return f.plain.index.add(f.work, entry)
}

func (f *Folder) inOverlay(name string) bool {
	return slices.ContainsFunc(f.overlays, func(o *overlay) bool { return within(o.dir, name) })
}

func (f *Folder) use(file string) (use build.Use) {
	for _, o := range f.overlays {
		use = max(use, o.view.Inputs[file])
	}
	return use
}

func (f *Folder) stores() []store {
	stores := []store{f.plain}
	for _, o := range f.overlays {
		stores = append(stores, o)
	}
	return stores
}

// Reconfigure reports false, and does nothing, if the folder must be opened anew.
func (f *Folder) Reconfigure(config Config) bool {
	if config.Path != f.config.Path || config.Namespace != f.config.Namespace || config.Context != f.given {
		return false
	}
	config.Context = f.config.Context
	f.config = config
	return true
}

// Holds reports whether the folder renders an object, with all that is planned.
func (f *Folder) Holds(id object.ID) bool {
	return len(f.plain.documents(id)) > 0 || slices.ContainsFunc(f.overlays, func(o *overlay) bool { return len(o.lookup(id)) > 0 })
}

// Accounts is Holds for a live object, which may be an earlier generation of what a generator gives.
func (f *Folder) Accounts(id object.ID) bool { return f.Holds(f.renderedID(id)) }

// Exists reports whether the folder has a file, leaving aside what is planned.
func (f *Folder) Exists() bool { return f.exists }

// assess finds out whether the folder as a whole can be written.
func (f *Folder) assess() error {
	f.broken, f.exists = nil, len(f.plain.index.files) > 0
	for _, o := range f.overlays {
		f.broken = cmp.Or(f.broken, o.broken)
	}
	entry, blocked, err := f.work.obstacle(f.config.Path)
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
	if f.work.removesFiles() {
		f.plain.keepFolder()
	}
	files, err := f.work.changes()
	plan := Plan{Files: files, Objects: f.journal.summary()}
	f.journal = journal{}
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

// Overlap reports whether one of two clean paths is within the other. Case is
// ignored, as it is on the file systems that many people check out to.
func Overlap(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	return within(a, b) || within(b, a)
}

func within(dir, name string) bool {
	rest, found := strings.CutPrefix(name, dir)
	return dir == "." || found && (rest == "" || rest[0] == '/')
}
