package render

import (
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
)

// Context is what an applier adds to the files when it builds them. It is
// immutable once made, and may hold secrets: never print it.
type Context struct {
	Tool object.Tool
	// Path is the folder that the applier builds: clean, and "." for the root.
	Path string

	// Namespace replaces that of every object, and DefaultNamespace is for those that have none.
	Namespace, DefaultNamespace string
	NamePrefix, NameSuffix      string
	Images                      []types.Image
	Replicas                    []types.Replica
	Patches                     []types.Patch
	// Components are relative to Path.
	Components              []string
	IgnoreMissingComponents bool

	// Flux lays Labels and Annotations over each object's own after the build.
	// Argo CD adds them to the kustomization.
	Labels, Annotations map[string]string
	// LabelsInSelectors and LabelsInTemplates say how far Argo CD's labels reach.
	LabelsInSelectors, LabelsInTemplates bool

	// Decrypts is set if Flux decrypts SOPS documents, which it does before it substitutes.
	Decrypts bool
	// Substitution is nil unless Flux substitutes variables.
	Substitution *Substitution
	// Directory is nil unless the Application sets it, which turns kustomize off.
	Directory *Directory
}

// Covers reports whether a clean path is the applier's folder, or below it.
func (c *Context) Covers(name string) bool {
	return c.Path == "." || name == c.Path || strings.HasPrefix(name, c.Path+"/")
}

// WithoutVariables returns the context as if no variable could be read. It takes a nil one.
func (c *Context) WithoutVariables() *Context {
	if c == nil || c.Substitution == nil {
		return c
	}
	without := *c
	without.Substitution = &Substitution{Partial: true}
	return &without
}

// Substitution is Flux's postBuild step.
type Substitution struct {
	Variables map[string]string
	// Secret has the names of the variables whose values come from a Secret.
	Secret map[string]bool
	// Partial is set if a source of variables could not be read.
	Partial bool
}

// Directory is how Argo CD reads a folder of plain manifests.
type Directory struct {
	Recurse          bool
	Include, Exclude string
}
