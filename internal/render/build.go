package render

import (
	"fmt"
	"path"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
)

// Files is a repository. Paths are relative to its root.
type Files interface {
	// Stat returns fs.ErrNotExist for a missing path, and follows no link.
	Stat(name string) (gitrepo.Entry, error)
	Read(name string) ([]byte, error)
}

// Result is a built kustomization. Nothing in it may be modified.
type Result struct {
	Objects []*Object
	// Sources include those whose object a patch deletes.
	Sources []*Source
	// Layers are in the order in which they transform.
	Layers []*Layer
	Inputs Inputs
	// Built counts the objects that went through kustomize for this result. The
	// others are known to be as in the builder's last one.
	Built int

	root *Layer
}

// Root returns the kustomization that was asked for, or the outermost one if the build does not reach that.
func (r *Result) Root() *Layer { return r.root }

// Object is one rendered object.
type Object struct {
	ID     object.ID
	Fields object.Fields
	// Hashed is set if the name ends in a hash of the content.
	Hashed bool
	// Source is never nil, but is empty where the object could not be traced.
	Source *Source
}

// Builder builds kustomizations in memory. It fetches and runs nothing, and
// builds again only what may have changed since its last build. The zero value
// is ready. Different builders may run concurrently.
type Builder struct {
	parsed map[string]parsedFile
	// last is nil if the next build must be whole.
	last *precedent
}

// Build renders the kustomization in dir. What is wrong with the files is an
// [*Error], and the result then still has the inputs that led to it.
func (b *Builder) Build(files Files, dir string) (*Result, error) {
	s := newScan(files, b.parsed, dir)
	return b.build(s, dir, func() *Layer { return s.enter(nil, "", dir) })
}

// BuildApplied is Build for all that an applier builds, short of [Context.Finish].
// The kustomization in dir, if that includes it, is the result's root.
func (b *Builder) BuildApplied(tree Tree, c *Context, dir string) (*Result, error) {
	s := newScan(tree, b.parsed, dir)
	s.context = c
	return b.build(s, c.Path, func() *Layer {
		if c.Tool == object.Flux && len(s.seekKustomization(c.Path)) == 0 {
			return s.generate(tree)
		}
		return s.enter(nil, "", c.Path)
	})
}

func (b *Builder) build(s *scan, dir string, outermost func() *Layer) (*Result, error) {
	err := withSchema(false, func() error { return s.walk(outermost()) })
	b.parsed = s.parsed
	if err == nil {
		err = b.render(s, dir)
	}
	if err != nil {
		return &Result{Inputs: s.result.Inputs}, s.located(err, dir)
	}
	return s.result, nil
}

// render gives the result of a scan its objects.
func (b *Builder) render(s *scan, dir string) error {
	a := dissect(s)
	if !b.last.update(a, dir) {
		s.result.Objects = nil
		if err := withSchema(s.ownSchema, func() error { return s.run(dir) }); err != nil {
			return s.explain(err)
		}
		s.result.Built += len(s.result.Sources)
		trace(s.result)
	}
	// Held on to, the scan would keep the files of an old commit alive.
	s.files, s.earlier = nil, nil
	b.last = newPrecedent(a)
	return nil
}

func (s *scan) run(dir string) error {
	options := krusty.MakeDefaultOptions()
	// Like Flux, let a kustomization read any file of the repository.
	options.LoadRestrictions = types.LoadRestrictionsNone
	built, err := krusty.MakeKustomizer(options).Run(newMemoryFS(s.served), path.Join(mount, dir))
	if err != nil {
		return err
	}
	for _, resource := range built.Resources() {
		text, err := resource.MarshalJSON()
		if err != nil {
			return err
		}
		o := &Object{}
		if err := utiljson.Unmarshal(text, &o.Fields); err != nil {
			return err
		}
		var named bool
		if o.ID, named = object.Identify(o.Fields); !named {
			return fmt.Errorf("a %s lacks apiVersion or metadata.name", resource.GetKind())
		}
		o.Hashed = HasOwnHash(o.Fields)
		metadata, _ := o.Fields["metadata"].(object.Fields)
		dropStamps(metadata)
		s.result.Objects = append(s.result.Objects, o)
	}
	return nil
}

// dropStamps takes out what buildMetadata adds. It describes the build and not
// the object, and cleaning takes it out of the live side too.
func dropStamps(metadata object.Fields) {
	annotations, _ := metadata["annotations"].(object.Fields)
	delete(annotations, "config.kubernetes.io/origin")
	delete(annotations, "alpha.config.kubernetes.io/transformations")
	labels, _ := metadata["labels"].(object.Fields)
	if tool, _ := labels[managedByLabel].(string); strings.HasPrefix(tool, "kustomize-") {
		delete(labels, managedByLabel)
	}
	for _, key := range []string{"labels", "annotations"} {
		if pairs, _ := metadata[key].(object.Fields); len(pairs) == 0 {
			delete(metadata, key)
		}
	}
}

const managedByLabel = "app.kubernetes.io/managed-by"
