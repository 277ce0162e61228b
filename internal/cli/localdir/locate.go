package localdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"sigs.k8s.io/kustomize/api/konfig"
)

// Locate returns the root of the repository that holds dir, for [Open], and
// dir's clean path within it. Dir need not exist. Symbolic links in dir itself
// are followed, since the user named them.
//
// Outside a repository, the root is the nearest existing directory that holds
// dir and all that its kustomization refers to.
func Locate(dir string) (root, name string, err error) {
	if dir == "" {
		return "", "", errors.New("the directory's name is empty; use . for the current one")
	}
	existing, missing, err := resolve(dir)
	if err != nil {
		return "", "", err
	}
	root, found := repositoryOf(existing)
	if !found {
		root = existing
		if missing == "" {
			root = widen(root, existing, map[string]bool{})
		}
	}
	name, err = filepath.Rel(root, filepath.Join(existing, missing))
	return root, filepath.ToSlash(name), err
}

// resolve splits dir into a real, absolute directory and the rest, which does not exist.
func resolve(dir string) (existing, missing string, err error) {
	if existing = dir; !filepath.IsAbs(dir) {
		// The system resolves ".." from the real working directory, not from $PWD.
		wd, err := os.Getwd()
		if err == nil {
			wd, err = filepath.EvalSymlinks(wd)
		}
		if err != nil {
			return "", "", err
		}
		existing = filepath.Join(wd, dir)
	}
	for existing = filepath.Clean(existing); ; existing = filepath.Dir(existing) {
		info, err := os.Stat(existing)
		switch {
		case errors.Is(err, fs.ErrNotExist) && existing != filepath.Dir(existing):
			missing = filepath.Join(filepath.Base(existing), missing)
		case err != nil:
			return "", "", err
		case !info.IsDir():
			return "", "", fmt.Errorf("%s is a file; name a directory", existing)
		default:
			existing, err = filepath.EvalSymlinks(existing)
			return existing, missing, err
		}
	}
}

func repositoryOf(dir string) (root string, found bool) {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, gitDir)); err == nil {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
}

// word is anything in a kustomization that may be a path. Taking too much for
// one is harmless, and spares knowing every field that can hold a path.
var word = regexp.MustCompile(`[^\s"',=\[\]{}]+`)

// widen moves root up until it holds all that dir's kustomization refers to.
func widen(root, dir string, seen map[string]bool) string {
	if seen[dir] {
		return root
	}
	seen[dir] = true
	for _, reference := range word.FindAllString(kustomization(dir), -1) {
		target := filepath.Join(dir, reference)
		info, err := os.Lstat(target)
		if err != nil {
			continue
		}
		for !holds(root, target) {
			root = filepath.Dir(root)
		}
		if info.IsDir() {
			root = widen(root, target, seen)
		}
	}
	return root
}

func holds(root, name string) bool {
	relative, err := filepath.Rel(root, name)
	return err != nil || filepath.IsLocal(relative) || root == filepath.Dir(root)
}

// kustomization returns the text of dir's, or nothing. What is wrong with one
// is for its renderer to say.
func kustomization(dir string) string {
	for _, base := range konfig.RecognizedKustomizationFileNames() {
		name := filepath.Join(dir, base)
		if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() {
			text, _ := os.ReadFile(name)
			return string(text)
		}
	}
	return ""
}
