package helm

import (
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/workspace"
)

// Installer knows how the resources of one tool install charts. It keeps nothing between calls.
type Installer interface {
	// Tool stamps the objects, and Type is that of its resources, with no name.
	Tool() object.Tool
	Type() Ref
	// Describe returns the charts of a resource, which may have none. An error names a remedy, and quotes no Secret.
	Describe(Resource, Inputs) ([]Spec, error)
}

// Resource is a HelmRelease or an Application.
type Resource struct {
	ID object.ID
	// Fields are what is asked for, and Live what the cluster has. Live is nil where there is no such object.
	Fields, Live object.Fields
	// Declared is set if the fields are a document of the folder. If not, only charts that the folder has a part of are wanted.
	Declared bool
}

// Ref names an object that is to be read.
type Ref struct{ APIVersion, Kind, Namespace, Name string }

// Cluster has what a release needs and no folder holds. It is safe for concurrent use, and its results are never modified.
type Cluster interface {
	// Get returns nil for an object or a kind that does not exist.
	Get(Ref) (object.Fields, error)
	// List returns the objects of a kind that match a label selector. The namespace may be empty, for all.
	List(kind Ref, selector string) ([]object.Fields, error)
}

// Inputs are all that an installer may read.
type Inputs struct {
	Cluster
	// Files are the repository's, and Dir is the target's folder.
	Files   workspace.Files
	Dir     string
	Fetcher *remote.Fetcher
	// Document returns what the folder renders of an object, or nil. It may hold a Secret's variables.
	// A sealed document is not what the cluster gets, and what that is must be taken for a Secret.
	Document func(object.ID) (fields object.Fields, sealed bool)
	// Documents returns all of a kind.
	Documents func(group, kind string) []object.Fields
	// IsHome reports whether a URL and a revision name the folder's own repository and branch.
	IsHome       func(url, revision string) bool
	Capabilities chart.Capabilities
}

// Spec is how one chart is installed.
type Spec struct {
	chart.Input
	// Title names the chart in messages.
	Title string
	// Layers are where its values come from, lowest first. The chart's own are none, unless there is no other to write to.
	Layers []Layer
	// Post is nil if the installer cannot patch what Helm renders.
	Post *Post
	// Metadata is added to each object at the very end.
	Labels, Annotations map[string]string
}

// Form is how a layer is spelled.
type Form int

const (
	// Map is values as they are.
	Map Form = iota
	// Text is YAML within a string.
	Text
	// Parameter is a string with one value, as --set takes it.
	Parameter
)

// Layer is the values of one file or field.
type Layer struct {
	Values object.Fields
	Form   Form
	// At is its place in a file, or with no file in the document of Object. With neither it is not in the folder.
	At     workspace.Place
	Object object.ID
	// Shared, if set, reports whether another release may read it. It is only asked before a write.
	Shared func() bool
}

// Post is the kustomizations that run on what Helm renders.
type Post struct {
	// Steps have patches and images, and run in order.
	Steps []object.Fields
	// Store puts other steps into the resource's fields.
	Store func(resource object.Fields, steps []object.Fields)
}
