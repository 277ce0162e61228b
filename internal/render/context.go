// Package render describes what an applier does to a folder around its build:
// the settings that it adds before, and the variables and metadata that it adds after.
// Which applier does which is for the adapters in package applier to say.
package render

import (
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/workspace"
)

// Tool is the part of an applier's ways that settings cannot express.
// Contexts are compared deeply, so an implementation holds only data.
type Tool interface {
	// Kustomizes says when it runs kustomize.
	Kustomizes() When
	// Reads reports whether, building dir, it takes manifests from a file that is in no kustomization's folder.
	Reads(dir, name string, content []byte) bool
	// ReadRemedy says how to have it read a new document that it would not.
	ReadRemedy() string
	// CannotDecrypt says why it would fail on a Secret's SOPS document, in words that follow its name. It is empty if it would not.
	CannotDecrypt(secret object.Fields) string
	// CannotInflate says why it would fail on a kustomization's helmCharts, in words that follow its name. It is empty if it need not.
	CannotInflate() string
	// IsSettings reports whether a file of the repository may change how it builds dir.
	IsSettings(dir, name string) bool
	// Configure returns a context with what those files say. What is wrong with one is an [*Error].
	Configure(c *Context, files workspace.Files) (*Context, error)
}

// When is a condition for running kustomize.
type When int

const (
	// Always has a kustomization made up for a folder that has none.
	Always When = iota
	// WithFile leaves a folder without a kustomization file to be read as it stands.
	WithFile
	// Never leaves every folder to be read as it stands.
	Never
)

// Keep stands in a field of [Context.Images] for the value that the kustomization has.
const Keep = "*"

// Context is what an applier adds to the files when it builds them. It is immutable once made,
// and may hold secrets: never print it. Its methods take a nil one for one that adds nothing.
type Context struct {
	Tool Tool
	// Path is the folder that the applier builds: clean, and "." for the root.
	Path string
	// Namespace replaces that of every object, and DefaultNamespace is for those that have none.
	Namespace, DefaultNamespace string
	NamePrefix, NameSuffix      string
	// Images replace the kustomization's entries of the same names.
	Images   []types.Image
	Replicas []types.Replica
	// ImagesAt and ReplicasAt are the lists that these come from, if a file of the repository has them.
	// The images are written there as arguments of "kustomize edit set image".
	ImagesAt, ReplicasAt workspace.Place
	Patches              []types.Patch
	// Components are relative to Path.
	Components              []string
	IgnoreMissingComponents bool
	// BuildLabels and BuildAnnotations are added to the kustomization.
	BuildLabels      []types.Label
	BuildAnnotations map[string]string
	// Labels and Annotations are laid over each object's own after the build.
	Labels, Annotations map[string]string
	// Charts is set if the applier itself renders a chart that the folder has a part of.
	Charts bool
	// Substitution is nil unless variables are substituted after the build.
	Substitution *Substitution
}

// Substitution replaces tokens such as ${NAME} in the text of each built object.
type Substitution struct {
	Variables map[string]string
	// Secret has the names of the variables whose values come from a Secret.
	Secret map[string]bool
	// Partial is set if a source of variables could not be read.
	Partial bool
	// OptOut is the label or annotation that exempts an object when it is "disabled".
	OptOut string
}

// Veiled stands in a rendered object for a value that is neither compared, shown nor written:
// one that differs between two renders, or that a Secret has a part in.
const Veiled = "<not mirrored>"

// CountVeiled counts the parts of a value that are [Veiled].
func CountVeiled(value any) (n int) {
	object.Each(value, func(_ string, value any) {
		if text, isText := value.(string); isText {
			n += strings.Count(text, Veiled)
		}
	})
	return n
}

// Error says why a folder does not render. It never quotes a Secret.
type Error struct {
	File string
	// Line is 0 where it is not known.
	Line   int
	Reason string
	// Stopped is set if the render ran out of time or memory, or crashed.
	Stopped bool
}

// Error returns the file and the reason.
func (e *Error) Error() string { return e.File + ": " + e.Reason }

// In returns the context with the settings that a repository has for the applier.
func (c *Context) In(files workspace.Files) (*Context, error) {
	if c == nil {
		return nil, nil
	}
	return c.Tool.Configure(c, files)
}

// IsSettings reports whether a file may change the result of In.
func (c *Context) IsSettings(name string) bool { return c != nil && c.Tool.IsSettings(c.Path, name) }

// Covers reports whether a clean path is the applier's folder, or below it.
func (c *Context) Covers(name string) bool { return c != nil && workspace.Within(c.Path, name) }

// Serves reports whether a target may have a folder. One may hold all of a chart's parts, wherever they are in it.
func (c *Context) Serves(dir string) bool {
	return c.Covers(dir) || c.IsChart() && workspace.Within(dir, c.Path)
}

// IsChart reports whether the folder has a chart or its values, and no manifests.
func (c *Context) IsChart() bool {
	return c != nil && c.Charts && c.Tool.Kustomizes() == Never && !c.Reads(path.Join(c.Path, "any.yaml"), nil)
}

// Reads reports whether the applier takes manifests from a file that is in no kustomization's folder.
func (c *Context) Reads(name string, content []byte) bool {
	return c == nil || c.Tool.Reads(c.Path, name, content)
}

// Overlooks reports whether the applier, which seeks kustomizations in its subfolders, is not given the one in dir.
func (c *Context) Overlooks(dir string) bool {
	return c.Covers(dir) && dir != c.Path && c.Tool.Kustomizes() == Always && !c.Reads(path.Join(dir, "kustomization.yaml"), nil)
}

// Transforms reports whether the applier adds more than a namespace to the kustomization that it builds.
func (c *Context) Transforms() bool {
	return c != nil && (c.NamePrefix+c.NameSuffix != "" ||
		len(c.Images)+len(c.Replicas)+len(c.Patches)+len(c.Components)+len(c.BuildLabels)+len(c.BuildAnnotations) > 0)
}

// Yields reports whether the applier's namespace and name affixes can give an identity.
func (c *Context) Yields(id object.ID) bool {
	if c == nil {
		return true
	}
	naming := Naming{c.Namespace, c.NamePrefix, c.NameSuffix}
	return slices.ContainsFunc([]object.ID{naming.Apply(naming.Undo(id)), naming.Apply(id)}, func(final object.ID) bool {
		return final.Name == id.Name && (final.Namespace == id.Namespace || id.Namespace == "")
	})
}

// WithoutVariables returns the context as if no variable could be read.
func (c *Context) WithoutVariables() *Context {
	if c == nil || c.Substitution == nil {
		return c
	}
	without := *c
	without.Substitution = &Substitution{Partial: true, OptOut: c.Substitution.OptOut}
	return &without
}
