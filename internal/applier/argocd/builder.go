package argocd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/internal/yamledit"
)

// Builder is how Argo CD turns a folder into objects.
type Builder struct {
	// Instance is the Application's name, after its namespace unless that is Argo CD's own.
	Instance string
	// Namespace is that of the destination.
	Project, Namespace string
	// Source is the Application's own, as JSON. Files in its folder may override parts of it.
	Source    string
	Directory Directory
	// Chart is set if the folder is a chart or has its values, and so has no manifests.
	Chart bool
}

// Kustomizes implements [render.Tool].
func (b Builder) Kustomizes() render.When {
	if b.Directory != (Directory{}) || b.Chart {
		return render.Never
	}
	return render.WithFile
}

// Reads implements [render.Tool].
func (b Builder) Reads(dir, name string, content []byte) bool {
	d, below := b.Directory, workspace.Relative(dir, name)
	named := d.DisableExtensionFilter || slices.Contains([]string{".yaml", ".yml", ".json", ".jsonnet"}, path.Ext(name))
	return !b.Chart && named && (d.Recurse || !strings.Contains(below, "/")) &&
		(d.Include == "" || globMatches(d.Include, below)) && (d.Exclude == "" || !globMatches(d.Exclude, below)) &&
		!bytes.Contains(content, []byte("+argocd:skip-file-rendering"))
}

// ReadRemedy implements [render.Tool].
func (b Builder) ReadRemedy() string {
	if b.Chart {
		return "it renders a chart, so add the object to that, or to spec.ignore.objects"
	}
	return "change spec.placement, or the recurse, include and exclude of the Application's directory"
}

// CannotDecrypt implements [render.Tool].
func (Builder) CannotDecrypt(object.Fields) string {
	return "cannot decrypt a SOPS document; mirror Secrets with a target of their own, into a folder that it does not read"
}

// CannotInflate implements [render.Tool]. An Application does not tell whether Argo CD builds with --enable-helm.
func (Builder) CannotInflate() string { return "" }

// sharedOverrides is the file that holds for every Application of its folder.
const sharedOverrides = ".argocd-source.yaml"

// overrideFiles returns those that Argo CD merges into the source, in its order.
func (b Builder) overrideFiles(dir string) []string {
	return []string{path.Join(dir, sharedOverrides), path.Join(dir, ".argocd-source-"+b.Instance+".yaml")}
}

// IsSettings implements [render.Tool].
func (b Builder) IsSettings(dir, name string) bool {
	return slices.Contains(b.overrideFiles(dir), name)
}

// Configure implements [render.Tool]. Each file is a JSON merge patch, so a list of it replaces the one before.
func (b Builder) Configure(c *render.Context, files workspace.Files) (*render.Context, error) {
	if b.Chart {
		return c, nil // the files are read with the chart's values
	}
	var (
		own, overridden  source
		images, replicas workspace.Place
	)
	text, dir := []byte(b.Source), c.Path
	for _, name := range b.overrideFiles(dir) {
		entry, exists, err := workspace.Lookup(files, name)
		if err != nil {
			return nil, err
		} else if !exists {
			continue
		}
		if entry.Kind != gitrepo.File || entry.Size > workspace.MaxFileSize {
			return nil, &render.Error{File: name, Reason: fmt.Sprintf("it is not a file of at most %d MiB; make it one", workspace.MaxFileSize>>20)}
		}
		content, err := files.Read(name)
		if err != nil {
			return nil, err
		}
		var patch source
		if text, patch, err = override(text, content); err != nil {
			return nil, &render.Error{File: name, Line: yamledit.Locate(err).Line, Reason: yamledit.Locate(err).Reason + "; correct the file"}
		}
		if patch.Plugin != nil {
			return nil, &render.Error{File: name, Reason: "it has the folder built with a plugin; use plain manifests, kustomize or Helm"}
		}
		at := workspace.Place{File: name}.At("kustomize")
		if patch.Kustomize != nil && patch.Kustomize.Images != nil {
			images = at.At("images")
		}
		if patch.Kustomize != nil && patch.Kustomize.Replicas != nil {
			replicas = at.At("replicas")
		}
		overridden = source{}
		if err := errors.Join(json.Unmarshal([]byte(b.Source), &own), json.Unmarshal(text, &overridden)); err != nil {
			return nil, err
		}
		overridden.RepoURL, overridden.Path, overridden.TargetRevision = own.RepoURL, own.Path, own.TargetRevision
		charts := c.Charts
		c = b.context(overridden)
		c.ImagesAt, c.ReplicasAt, c.Charts = images, replicas, charts
	}
	return c, nil
}

// override merges a file into the JSON of a source, and also returns what the file alone says.
func override(text, content []byte) (merged []byte, patch source, err error) {
	file, err := yamledit.Parse(content)
	if err != nil || file.Len() == 0 {
		return text, patch, err
	}
	value, err := file.Value(0)
	if err != nil || value == nil {
		return text, patch, err
	}
	changes, err := json.Marshal(value)
	if err != nil || json.Unmarshal(changes, &patch) != nil {
		return nil, patch, errors.New("its fields do not have the types of an Application's source")
	}
	merged, err = jsonpatch.MergePatch(text, changes)
	return merged, patch, err
}
