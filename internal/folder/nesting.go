package folder

import (
	"path"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
)

// Shares returns a file or a folder that both would write, or "".
func (f *Folder) Shares(other *Folder) string {
	outer, inner := f, other
	if len(inner.config.Path) < len(outer.config.Path) || inner.config.Path == "." {
		outer, inner = inner, outer
	}
	dir := inner.config.Path
	// Two spellings of one folder cannot both be checked out everywhere.
	if !workspace.Within(outer.config.Path, dir) || !inner.target.Context.IsChart() && outer.takesIn(dir) {
		return dir
	}
	files := slices.AppendSeq(outer.releases.ValueFiles(), outer.plain.Files())
	for _, o := range outer.overlays {
		for name := range o.Files {
			if strings.HasPrefix(name, dir) || dir == "." {
				files = append(files, name)
			}
		}
	}
	if files = slices.DeleteFunc(files, func(name string) bool { return !inner.writes(name) }); len(files) > 0 {
		return slices.Min(files)
	}
	return ""
}

// takesIn reports whether the folder renders whatever is put into a folder of its own.
func (f *Folder) takesIn(dir string) bool {
	name := path.Join(dir, "any.yaml")
	if o := f.overlayOf(name); o != nil {
		return workspace.Within(dir, o.Dir) || o.Reads(name)
	}
	return f.readsLoose(name)
}

func (f *Folder) readsLoose(name string) bool {
	return f.isLoose(name) && f.target.Context.Reads(name, nil)
}

func (f *Folder) writes(name string) bool {
	return workspace.Within(f.config.Path, name) &&
		(looseView{f}.Use(name) >= build.Support || f.readsLoose(name) || slices.Contains(f.releases.ValueFiles(), name))
}

// leavesTo reports whether a file is another target's, and none that the folder would take in.
func (f *Folder) leavesTo(name string) bool {
	return f.config.Nested != nil && workspace.Within(f.config.Path, name) && !f.config.Context.IsSettings(name) &&
		f.config.Nested(name) && !f.takesIn(path.Dir(name)) && !f.readsLoose(name)
}
