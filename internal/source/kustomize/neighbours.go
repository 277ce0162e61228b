package kustomize

import (
	"fmt"
	"path"
	"slices"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
)

// Neighbours knows what each kustomization of the repository refers to. It builds none,
// and looks for them only when they are first needed. All folders at one commit may share it.
type Neighbours struct {
	files workspace.Files
	// outlines are nil until they are needed.
	outlines Links
	// includers has the kustomizations that name each path. It is nil until it is needed.
	includers map[string][]string
	// moved are the paths that the kustomizations named, or name, which the last move changed.
	moved []string
	// awake are the overlays that may rest and do not, with the last used at the end.
	awake []*Overlay
}

// NewNeighbours reads nothing yet.
func NewNeighbours(files workspace.Files) *Neighbours { return &Neighbours{files: files} }

func (n *Neighbours) load() error {
	if n.outlines == nil {
		entries, err := n.files.List(".")
		if err != nil {
			return fmt.Errorf("looking for kustomizations: %w", err)
		}
		n.outlines = Links{}
		for _, entry := range entries {
			if err := n.read(entry); err != nil {
				n.outlines = nil
				return err
			}
		}
	}
	if n.includers == nil {
		n.includers = map[string][]string{}
		for name, outline := range n.outlines {
			for _, to := range outline.Paths {
				n.includers[to] = append(n.includers[to], name)
			}
		}
	}
	return nil
}

func (n *Neighbours) read(entry gitrepo.Entry) error {
	if !build.IsKustomization(entry.Path) || entry.Kind != gitrepo.File || entry.Size > workspace.MaxFileSize {
		return nil
	}
	content, err := n.files.Read(entry.Path)
	if err != nil {
		return fmt.Errorf("reading %s: %w", entry.Path, err)
	}
	n.outlines[entry.Path] = build.OutlineOf(entry.Path, content)
	return nil
}

// Lists reports whether any kustomization names a file or a folder.
func (n *Neighbours) Lists(name string) (bool, error) {
	err := n.load()
	return len(n.includers[name]) > 0, err
}

// Move goes to other files, which differ in the changed paths. After an error, all is read anew when it is needed.
func (n *Neighbours) Move(files workspace.Files, changed []string) error {
	n.files, n.moved = files, nil
	for _, name := range changed {
		if n.outlines == nil || !build.IsKustomization(name) {
			continue
		}
		was := n.outlines[name]
		delete(n.outlines, name)
		entry, exists, err := workspace.Lookup(files, name)
		if exists {
			err = n.read(entry)
		}
		if err != nil {
			n.outlines, n.includers = nil, nil
			return err
		}
		if n.moved = slices.Concat(n.moved, was.Paths, n.outlines[name].Paths); !slices.Equal(was.Paths, n.outlines[name].Paths) {
			n.includers = nil
		}
	}
	return nil
}

// Near reports whether the last move changed a kustomization that refers, or referred, to anything in dir.
func (n *Neighbours) Near(dir string) bool {
	return slices.ContainsFunc(n.moved, func(to string) bool { return workspace.Within(dir, to) })
}

// shares reports whether other kustomizations read a file without going through the overlay in dir.
func (n *Neighbours) shares(file, dir string, own build.Inputs) bool {
	if n.load() != nil {
		return true
	}
	seen := map[string]bool{dir: true}
	for queue := []string{file}; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if seen[name] {
			continue
		}
		seen[name], queue = true, append(queue, n.includers[name]...)
		if _, isKustomization := n.outlines[name]; isKustomization && own[name] == build.Unused {
			return true
		} else if isKustomization {
			queue = append(queue, path.Dir(name))
		}
	}
	return false
}

// readersOf returns the folders that include the overlay in dir: the dependents, which may
// transform it, and the gatherers, which only list it with other resources. Call load first.
func (n *Neighbours) readersOf(dir string, own build.Inputs) (dependents, gatherers []string) {
	seen := map[string]bool{dir: true}
	for queue := []string{dir}; len(queue) > 0; queue = queue[1:] {
		for _, name := range n.includers[queue[0]] {
			above := path.Dir(name)
			if seen[above] || own[name] != build.Unused {
				continue
			}
			seen[above], queue = true, append(queue, above)
			switch outline := n.outlines[name]; {
			case outline.Component:
			case outline.ListOnly:
				gatherers = append(gatherers, above)
			default:
				dependents = append(dependents, above)
			}
		}
	}
	slices.Sort(dependents)
	return dependents, gatherers
}
