// Package build builds kustomizations from the files of a repository, and says where each
// object comes from. It runs no plugin, and what is remote is fetched, and charts are rendered, before kustomize runs.
//
// A scan of the files comes first, in this process. kustomize itself then runs in a child,
// on only the objects that may have changed since the builder's last build.
package build

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/workspace"
)

// Result is a built kustomization. Nothing in it may be modified.
type Result struct {
	Objects []*Object
	// Origins include those whose object a patch deletes.
	Origins []*Origin
	// Layers are in the order in which they transform.
	Layers []*Layer
	Charts []*Chart
	// Unrendered has the faults of the charts that were left out.
	Unrendered []*render.Error
	// Copied has what the replacements and vars read.
	Copied []Copy
	Inputs Inputs
	// Built counts the objects that went through kustomize for this result. The
	// others are known to be as in the builder's last one.
	Built int

	root    *Layer
	fetches bool
	// request is the digest of what kustomize is given for a whole build. It is zero unless the build is small.
	request digest
}

// Root returns the kustomization that was asked for, or the outermost one if the build does not reach that.
func (r *Result) Root() *Layer { return r.root }

// Object is one rendered object.
type Object struct {
	ID     object.ID
	Fields object.Fields
	// Hashed is set if the name ends in a hash of the content.
	Hashed bool
	// Origin is never nil, but is empty where the object could not be traced.
	Origin *Origin

	// shared is set once the fields have been through share.
	shared bool
	// size is about what the fields take in memory.
	size int
}

// Builder builds again only what may have changed since its last build.
// Different builders may run concurrently.
type Builder struct {
	// Remotes fetches nothing unless it is replaced. Builders that share one may not run concurrently.
	Remotes *Remotes
	// NoCharts, unless it is empty, is why a Helm chart is refused.
	NoCharts string

	renderer  child.Renderer
	sliceSize int
	parsed    map[string]parsedFile
	// last is nil if the next build must be whole.
	last   *previous
	rested rested
}

// NewBuilder returns one that has a renderer run [Kustomize].
func NewBuilder(renderer child.Renderer) *Builder {
	return &Builder{Remotes: NewRemotes(nil), renderer: renderer, sliceSize: sliceSize}
}

// Build renders the kustomization in dir. What is wrong with the files is a
// [*render.Error], and the result then still has the inputs that led to it.
func (b *Builder) Build(files workspace.Files, dir string) (*Result, error) {
	s := b.newScan(files, dir)
	return b.build(s, dir, s.enter(nil, "", dir))
}

// BuildApplied is Build for all that an applier builds, short of [render.Context.Finish].
// The kustomization in dir, if that includes it, is the result's root.
func (b *Builder) BuildApplied(files workspace.Files, c *render.Context, dir string) (*Result, error) {
	s := b.newScan(files, dir)
	s.context = c
	if c.Tool.Kustomizes() == render.Always && len(s.seekKustomization(c.Path)) == 0 {
		return b.build(s, c.Path, s.generate())
	}
	return b.build(s, c.Path, s.enter(nil, "", c.Path))
}

func (b *Builder) build(s *scan, dir string, outermost *Layer) (*Result, error) {
	err := s.walk(outermost)
	b.parsed = s.parsed
	if err == nil {
		err = b.render(s, dir)
	}
	faults := s.result.Unrendered
	if fault, found := errors.AsType[*render.Error](err); found && len(faults) > 0 {
		err = faults[0] // the rest may need its objects
	} else if found {
		faults = append(faults, fault)
	}
	for _, fault := range faults {
		fault.File, fault.Reason = b.Remotes.Show(fault.File), b.Remotes.Show(fault.Reason)
	}
	if err != nil {
		return &Result{Inputs: s.result.Inputs}, err
	}
	return s.result, nil
}

// render gives the result of a scan its objects.
func (b *Builder) render(s *scan, dir string) error {
	a := partitionOf(s)
	if s.size <= restSize {
		s.result.request = s.request(dir).Digest()
	}
	if !b.rested.restore(s.result) && !b.last.update(a, dir) && !a.buildInSlices(dir, b.sliceSize) && s.err == nil {
		s.result.Objects = nil
		if err := s.run(dir); err != nil {
			return s.explain(err)
		}
		s.result.Built += len(s.result.Origins)
		trace(s.result)
	}
	if !s.countRendered(s.result.Objects) {
		return s.err
	}
	for _, o := range s.result.Objects {
		if !o.shared {
			share(o.Fields, o.Origin.Fields)
			o.shared = true
		}
	}
	// Held on to, the scan would keep the files of an old commit alive.
	s.files, s.earlier = nil, nil
	b.last, b.rested = newPrevious(a), rested{}
	return nil
}

func (s *scan) request(dir string) child.Request {
	// kustomize keeps a schema for as long as its process lives.
	return child.Request{Tool: Tool, Dir: dir, Files: s.served, Alone: s.ownSchema}
}

func (s *scan) run(dir string) error {
	texts, err := s.renderer(s.request(dir))
	for _, text := range texts {
		o := &Object{}
		if err := utiljson.Unmarshal(text, &o.Fields); err != nil {
			return child.Failure(err.Error())
		}
		var named bool
		if o.ID, named = object.Identify(o.Fields); !named {
			return child.Failure(fmt.Sprintf("a %s lacks apiVersion or metadata.name", o.Fields["kind"]))
		}
		o.Hashed, o.size = HasOwnHash(o.Fields), sizeOf(o.Fields)
		dropStamps(object.AsMap(o.Fields["metadata"]))
		s.result.Objects = append(s.result.Objects, o)
	}
	return err
}

// share has a rendered object use the very values of its document where they are equal, as most are. That halves the memory of the two.
func share(rendered, declared object.Fields) {
	for key, value := range rendered {
		if same := declared[key]; reflect.DeepEqual(value, same) {
			rendered[key] = same
		} else {
			share(object.AsMap(value), object.AsMap(same))
		}
	}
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
