package build

import (
	"io/fs"
	"path"
	"path/filepath"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"backflow.dev/backflow/internal/render/child"
)

// Tool is the name under which a child must serve [Kustomize].
const Tool = "kustomize"

// Kustomize is the part of a build that runs in a child.
func Kustomize(r child.Request) (objects [][]byte, err error) {
	options := krusty.MakeDefaultOptions()
	// The appliers let a kustomization read any file of the repository.
	options.LoadRestrictions = types.LoadRestrictionsNone
	built, err := krusty.MakeKustomizer(options).Run(newMemoryFS(r.Files), path.Join(mount, r.Dir))
	if err != nil {
		return nil, err
	}
	for _, resource := range built.Resources() {
		text, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		objects = append(objects, text)
	}
	return objects, nil
}

// mount is where kustomize sees the repository.
const mount = "/repository"

// memoryFS gives kustomize the files that a scan has vetted, and no others.
// The library's own in-memory file system rejects many valid names, so it only
// supplies the methods that a build never calls.
type memoryFS struct {
	filesys.FileSystem
	files map[string][]byte
	dirs  map[string]bool
}

func newMemoryFS(files map[string][]byte) memoryFS {
	m := memoryFS{FileSystem: filesys.MakeFsInMemory(), files: map[string][]byte{}, dirs: map[string]bool{}}
	for name, content := range files {
		name = path.Join(mount, name)
		m.files[name] = content
		for dir := path.Dir(name); !m.dirs[dir]; dir = path.Dir(dir) {
			m.dirs[dir] = true
		}
	}
	return m
}

func (m memoryFS) ReadFile(name string) ([]byte, error) {
	if content, found := m.files[path.Clean(filepath.ToSlash(name))]; found {
		return content, nil
	}
	return nil, fs.ErrNotExist
}

func (m memoryFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = path.Clean(filepath.ToSlash(name))
	if m.dirs[name] {
		return filesys.ConfirmedDir(name), "", nil
	}
	_, err := m.ReadFile(name)
	return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), err
}
