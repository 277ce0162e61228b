// Package folder finds the documents of one target's folder by identity, and
// plans the changes of files that put edits and snapshots into them.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/mirror"
	"backflow.dev/backflow/internal/object"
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
	// Namespace is that of the documents that name none.
	Namespace string
	Placement Placement
	Rules     *object.Rules
}

// Folder is the index of a folder, with the changes planned on top of it. It
// is not safe for concurrent use.
type Folder struct {
	config Config
	work   *workspace
	plain  *plain
	// broken is set while the folder as a whole cannot be written.
	broken  *mirror.Problem
	journal journal
}

// Open indexes a folder. It need not exist.
func Open(files Files, config Config) (*Folder, error) {
	f := &Folder{config: config, work: newWorkspace(files)}
	f.plain = newPlain(f.work, &f.config)
	entries, err := files.List(config.Path)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", config.Path, err)
	}
	for _, entry := range entries {
		if err := f.plain.index.add(f.work, entry); err != nil {
			return nil, err
		}
	}
	return f, f.checkPath()
}

// Reconfigure reports false, and does nothing, if the folder must be opened anew.
func (f *Folder) Reconfigure(config Config) bool {
	if config.Path != f.config.Path || config.Namespace != f.config.Namespace {
		return false
	}
	f.config = config
	return true
}

// Update is how somebody else's changes affect a folder.
type Update struct {
	// Touched is set if they may change what the folder renders or accepts.
	Touched bool
	// Removed objects no longer have a document.
	Removed []object.ID
}

// Sync moves the folder to other files. Changed are the paths, anywhere in the
// repository, that differ from the files of the last plan taken. Nothing may
// be planned and not taken. After an error, open the folder anew.
func (f *Folder) Sync(files Files, changed []string) (Update, error) {
	f.work.reset(files)
	var (
		update Update
		lost   []object.ID
	)
	for _, name := range changed {
		update.Touched = update.Touched || Overlap(f.config.Path, name)
		if name == f.config.Path || !within(f.config.Path, name) {
			continue
		}
		lost = append(lost, f.plain.index.drop(name)...)
		entry, err := files.Stat(name)
		if errors.Is(err, fs.ErrNotExist) || err == nil && entry.Kind == gitrepo.Dir {
			continue
		}
		if err == nil {
			err = f.plain.index.add(f.work, entry)
		}
		if err != nil {
			return Update{}, err
		}
	}
	if !update.Touched {
		return update, nil
	}
	for _, id := range lost {
		if id.Namespace == "" {
			id.Namespace = f.config.Namespace
		}
		if doc, problem := f.plain.locate(id); doc == nil && problem == nil {
			update.Removed = append(update.Removed, id)
		}
	}
	return update, f.checkPath()
}

func (f *Folder) checkPath() error {
	f.broken = nil
	entry, blocked, err := f.work.obstacle(f.config.Path)
	if blocked {
		f.broken = &mirror.Problem{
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
