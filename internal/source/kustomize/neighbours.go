package kustomize

import (
	"fmt"
	"path"
	"slices"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
)

// Neighbours knows what each kustomization of the repository refers to. It
// builds none, and looks for them only when they are first needed.
type Neighbours struct {
	work *workspace.Workspace
	// outlines are by file, and nil until they are needed.
	outlines map[string]build.Outline
	// listed has the paths of all outlines, and is nil until it is needed.
	listed map[string]bool
}

// NewNeighbours reads nothing yet.
func NewNeighbours(work *workspace.Workspace) *Neighbours { return &Neighbours{work: work} }

func (n *Neighbours) load() error {
	if n.outlines != nil {
		return nil
	}
	entries, err := n.work.List(".")
	if err != nil {
		return fmt.Errorf("looking for kustomizations: %w", err)
	}
	n.outlines = map[string]build.Outline{}
	for _, entry := range entries {
		if err := n.read(entry); err != nil {
			n.outlines = nil
			return err
		}
	}
	return nil
}

func (n *Neighbours) read(entry gitrepo.Entry) error {
	if !build.IsKustomization(entry.Path) || entry.Kind != gitrepo.File || entry.Size > workspace.MaxFileSize {
		return nil
	}
	content, err := n.work.Read(entry.Path)
	if err != nil {
		return fmt.Errorf("reading %s: %w", entry.Path, err)
	}
	n.outlines[entry.Path] = build.OutlineOf(entry.Path, content)
	return nil
}

// Lists reports whether any kustomization names a file or a folder.
func (n *Neighbours) Lists(name string) (bool, error) {
	if err := n.load(); err != nil {
		return false, err
	}
	if n.listed == nil {
		n.listed = map[string]bool{}
		for _, outline := range n.outlines {
			for _, to := range outline.Paths {
				n.listed[to] = true
			}
		}
	}
	return n.listed[name], nil
}

// Sync reports whether a changed kustomization refers, or referred, to anything in dir.
func (n *Neighbours) Sync(changed []string, dir string) (near bool, err error) {
	refers := func(name string) bool {
		return slices.ContainsFunc(n.outlines[name].Paths, func(to string) bool { return workspace.Within(dir, to) })
	}
	for _, name := range changed {
		if n.outlines == nil || !build.IsKustomization(name) {
			continue
		}
		near = near || refers(name)
		delete(n.outlines, name)
		n.listed = nil
		entry, exists, err := workspace.Lookup(n.work, name)
		if exists {
			err = n.read(entry)
		}
		if err != nil {
			return false, err
		}
		near = near || refers(name)
	}
	return near, nil
}

// readers is how other kustomizations depend on an overlay.
type readers struct {
	// shared are the files that they read without going through the overlay.
	shared map[string]bool
	// dependents are the folders that include the overlay and may transform it.
	dependents []string
	// gatherers include it too, and only list it with other resources.
	gatherers []string
}

func (n *Neighbours) readersOf(dir string, own build.Inputs) (readers, error) {
	if err := n.load(); err != nil {
		return readers{}, err
	}
	r := readers{shared: map[string]bool{}}
	filesIn, includers := map[string][]string{}, map[string][]string{}
	for name, outline := range n.outlines {
		filesIn[path.Dir(name)] = append(filesIn[path.Dir(name)], name)
		for _, to := range outline.Paths {
			includers[to] = append(includers[to], name)
		}
	}
	var descend func(name string)
	descend = func(name string) {
		if r.shared[name] || name == dir {
			return
		}
		r.shared[name] = true
		for _, next := range slices.Concat(filesIn[name], n.outlines[name].Paths) {
			descend(next)
		}
	}
	for name := range n.outlines {
		if own[name] == build.Unused {
			descend(name)
		}
	}
	seen := map[string]bool{dir: true}
	for queue := []string{dir}; len(queue) > 0; queue = queue[1:] {
		for _, name := range includers[queue[0]] {
			above := path.Dir(name)
			if seen[above] || own[name] != build.Unused {
				continue
			}
			seen[above], queue = true, append(queue, above)
			switch outline := n.outlines[name]; {
			case outline.Component:
			case outline.ListOnly:
				r.gatherers = append(r.gatherers, above)
			default:
				r.dependents = append(r.dependents, above)
			}
		}
	}
	slices.Sort(r.dependents)
	return r, nil
}
