// Package actor says who made an edit, as far as the edit itself tells. What it
// calls unknown, the state machine settles from what it knows of Git and the
// applier, or leaves to a person.
package actor

import (
	"slices"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// Of goes by the user name where the webhook gave one, and otherwise by
// managedFields. The applier is zero for a target that has none.
func Of(a object.Applier, e object.Edit) model.Actor {
	person := e.Author.User != "" && (!e.Author.IsSystem() || e.Author.User == "system:admin")
	switch {
	case a.IsZero():
		return model.Person
	case isAccountOf(a.Tool, e.Author.User):
		return model.Applier
	case e.After == nil:
		return ofDeletion(a, e.Before, person)
	case e.Trace.Writer == object.ByApplier && person:
		// Either a person borrows its field manager's name, or it runs under a person's.
		return model.Unknown
	case e.Trace.Writer == object.ByApplier:
		return model.Applier
	case person:
		return model.Person
	case e.Trace.Writer == object.ByEither && e.Before != nil && !a.Stamps(e.Before) && a.Stamps(e.After):
		return model.Applier
	case e.Trace.Writer == object.ByEither:
		return model.Unknown
	case isAutomatic(e):
		return model.Controller
	}
	return model.Person
}

// isAccountOf knows a tool's own service account. A chart may put its release's name in front.
func isAccountOf(tool object.Tool, user string) bool {
	name := "kustomize-controller"
	if tool == object.ArgoCD {
		name = "argocd-application-controller"
	}
	return strings.HasPrefix(user, "system:serviceaccount:") && strings.HasSuffix(user, name)
}

func ofDeletion(a object.Applier, last *object.Object, person bool) model.Actor {
	switch {
	case a.Disposes(last):
		return model.Applier
	case person, !a.Stamps(last) && !a.Wrote(last):
		return model.Person
	}
	return model.Unknown
}

// isAutomatic takes a nameless write of nothing but metadata for a controller's, unless kubectl made it.
func isAutomatic(e object.Edit) bool {
	switch {
	case strings.HasPrefix(e.Manager, "kubectl"):
		return false
	case e.Author.User != "":
		return true
	}
	return e.Before != nil && !slices.ContainsFunc(e.Deltas, func(d object.Delta) bool { return d.Path[0].Key != "metadata" })
}
