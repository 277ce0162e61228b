package localdir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"backflow.dev/backflow/internal/gitrepo"
)

// Apply makes the changes of a plan. A file keeps its mode, and a directory
// that loses its last file goes too.
//
// All new content is written beside its destination before any file is
// replaced, so a full disk or a directory that refuses it changes nothing,
// and no file is ever seen half written.
func (d *Dir) Apply(changes []gitrepo.Change) (err error) {
	staged := make([]string, len(changes))
	defer func() {
		if err == nil {
			return
		}
		for _, name := range staged {
			if name != "" {
				_ = d.root.Remove(name)
				d.removeEmptyParents(name)
			}
		}
	}()
	for i, change := range changes {
		if staged[i], err = d.stage(change); err != nil {
			return fmt.Errorf("changing %s: %w; no file was changed", change.Path, err)
		}
	}
	// Removals come last, so that a failure leaves a moved document twice
	// rather than not at all.
	for i, change := range changes {
		if !change.Remove {
			if err := d.root.Rename(staged[i], change.Path); err != nil {
				return fmt.Errorf("replacing %s: %w", change.Path, err)
			}
		}
	}
	for _, change := range changes {
		if change.Remove {
			if err := d.root.Remove(change.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("removing %s: %w", change.Path, err)
			}
			d.removeEmptyParents(change.Path)
		}
	}
	return nil
}

// stage checks a change, and writes its content to a temporary file. It
// returns that file's name even if writing failed.
func (d *Dir) stage(change gitrepo.Change) (string, error) {
	if err := d.checkWritable(change.Path); err != nil || change.Remove {
		return "", err
	}
	dir := path.Dir(change.Path)
	name := path.Join(dir, ".backflow-"+rand.Text())
	if err := d.root.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	old, err := d.root.Lstat(change.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return name, d.root.WriteFile(name, change.Content, 0o666)
	}
	if err != nil {
		return "", err
	}
	file, err := d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.Write(change.Content)
	// Without the sync, a crash could leave an empty file in place of the old one.
	return name, errors.Join(err, file.Chmod(old.Mode().Perm()), file.Sync(), file.Close())
}

// checkWritable admits a regular or missing file with only directories above it.
func (d *Dir) checkWritable(name string) error {
	if err := gitrepo.CheckPath(name); err != nil {
		return err
	}
	for want := gitrepo.File; ; name, want = path.Dir(name), gitrepo.Dir {
		entry, err := d.Stat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil && entry.Kind != want {
			return fmt.Errorf("%s is a %s, not a %s", name, entry.Kind, want)
		}
		return err
	}
}

func (d *Dir) removeEmptyParents(name string) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if entry, err := d.Stat(dir); err != nil || entry.Kind != gitrepo.Dir || d.root.Remove(dir) != nil {
			return
		}
	}
}
