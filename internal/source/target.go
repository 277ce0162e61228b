package source

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/render/child"
	"backflow.dev/backflow/internal/source/remote"
	"backflow.dev/backflow/internal/workspace"
)

// Target is what the sources of one folder share.
type Target struct {
	// Path is clean, and "." for the root.
	Path string
	// Namespace is that of the documents that name none, unless the context has
	// one. It is empty for a target of several, which refuses such documents.
	Namespace string
	Placement Placement
	Rules     *object.Rules
	// Applier is zero if nothing applies the folder.
	Applier object.Applier
	// Context is nil while it is not known.
	Context  *render.Context
	Renderer child.Renderer
	Fetcher  *remote.Fetcher
	Work     *workspace.Workspace
	// Nested, if set, reports whether a file is in a subfolder that another target has.
	Nested func(name string) bool
}

// HomeNamespace returns that of the documents that name none.
func (t *Target) HomeNamespace() string {
	if t.Context == nil {
		return t.Namespace
	}
	return cmp.Or(t.Context.Namespace, t.Context.DefaultNamespace, t.Namespace)
}

// SuppliesNamespace reports whether the applier would give a namespace to a document that names none.
func (t *Target) SuppliesNamespace(namespace string) bool {
	return t.Context != nil && namespace == cmp.Or(t.Context.Namespace, t.Context.DefaultNamespace)
}

// Gives reports whether a manifest gives a live object. One that declares no namespace goes
// to the folder's own, and the server disregards the namespace of a cluster-scoped kind.
func (t *Target) Gives(declared, live object.ID) bool {
	return declared.Anywhere() == live.Anywhere() && t.reaches(declared.Namespace, live.Namespace)
}

func (t *Target) reaches(declared, live string) bool {
	return live == "" || cmp.Or(declared, t.HomeNamespace()) == live
}

// Key is the same for an object and for every manifest that is, or may be meant as, its own.
func Key(id object.ID) object.ID {
	// Only Kubernetes has groups without a dot, and no two of those share a kind.
	if !strings.Contains(id.Group, ".") {
		id.Group = ""
	}
	return object.ID{Group: id.Group, Kind: strings.ToLower(strings.TrimRight(id.Kind, ".,;")), Name: id.Name}
}

// NearMiss says what keeps a manifest of the same Key from giving a live object that it may be meant for. It is empty if it is another's.
func (t *Target) NearMiss(declared, live object.ID) string {
	switch {
	case declared.Namespace == "" && live.Namespace != "" && t.HomeNamespace() == "":
		return "its document names no namespace, and the target has no single one; set metadata.namespace in Git"
	case !t.reaches(declared.Namespace, live.Namespace):
		return ""
	case declared.Kind != live.Kind:
		return fmt.Sprintf("its document has the kind %q, which Kubernetes does not know; write %s", declared.Kind, live.Kind)
	case declared.Group != live.Group:
		return fmt.Sprintf("its document has the wrong apiVersion for a %s; write one such as %s", live.Kind, path.Join(live.Group, "v1"))
	}
	return ""
}

// ApplierName is for messages.
func (t *Target) ApplierName() string {
	if t.Applier.IsZero() {
		return "the applier"
	}
	return t.Applier.String()
}

// UnreadReason is why a new document cannot go into a file that the applier does not read.
func (t *Target) UnreadReason() string {
	return fmt.Sprintf("%s would not read a new document in this file; %s", t.ApplierName(), t.Context.Tool.ReadRemedy())
}

// ImposedReason is why a field that the applier sets cannot be written.
func (t *Target) ImposedReason(field object.Path) string {
	return fmt.Sprintf("%s is set by %s; change it there, or add the field to spec.ignore.fields", field, t.ApplierName())
}

// TokenReason is why a field with a token that nothing is known to substitute cannot be written.
func TokenReason(field, token string) string {
	return fmt.Sprintf("%s holds the token %s, but the live value does not; "+
		"write the value out in Git, or add the field to spec.ignore.fields", field, token)
}

// Duplicate returns the problem with an object that is yielded a second time.
// One document may be behind both, and must then stay.
func Duplicate(first, again *Manifest) *model.Problem {
	at, problem := first.Blame(nil, ""), again.Blame(nil, "")
	switch same := at.File == problem.File && at.Line == problem.Line; {
	case same && first.Unit == again.Unit && first.Unit != "":
		problem.Reason = fmt.Sprintf("%s includes it twice; include it once, or give each use its own name or namespace", first.Unit)
	case first.Unit == again.Unit || first.Unit == "" || again.Unit == "":
		problem.Reason = fmt.Sprintf("it is also defined in %s; remove one of the two", at.File)
	case same:
		problem.Reason = fmt.Sprintf("it is built by both %s and %s; point spec.path at the one that is applied", first.Unit, again.Unit)
	default:
		problem.Reason = fmt.Sprintf("it is built by both %s, from %s, and %s; point spec.path at the one that is applied, or leave it out of one",
			first.Unit, at.File, again.Unit)
	}
	return problem
}
