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

// Of goes by the kind of user that [Accounts.Of] gave, and otherwise by
// managedFields. The applier is zero for a target that has none.
func Of(a object.Applier, user model.Actor, e object.Edit) model.Actor {
	byApplier := e.After != nil && e.Trace.Writer == object.ByApplier
	switch {
	case e.Ignored, a.IsZero() && user == model.Unknown && e.ByTool():
		return model.Controller
	case a.IsZero() && user == model.Unknown:
		return model.Person
	case a.IsZero():
		return user
	case isAccountOf(a.Tool, e.Author.User), isAccountOf(a.Tool.Traits().Installer, e.Author.User), e.After == nil && a.Disposes(e.Before):
		return model.Applier
	case byApplier && user == model.Person:
		// Either a person borrows its field manager's name, or it runs under a person's.
		return model.Unknown
	case byApplier:
		return model.Applier
	case e.Trace.Helm && e.Trace.Writer == object.ByPerson && (user == model.Person || user == model.Unknown):
		// An upgrade or a rollback by hand deploys another release, and is no edit of single fields.
		return model.Unknown
	case user != model.Unknown, e.After == nil:
		return user
	case e.Trace.Writer == object.ByEither && e.Before != nil && !a.Stamps(e.Before) && a.Stamps(e.After):
		return model.Applier
	case e.Trace.Writer == object.ByEither:
		return model.Unknown
	}
	return model.Person
}

// Applies reports whether a write may be an applier's, going by its user and its field manager, which anyone may borrow. The
// user is the tool's own account, or one that the tool impersonates.
func Applies(a object.Applier, editors []string, e object.Edit) (may, impersonated bool) {
	user, accounts := e.Author.User, serviceAccount
	switch {
	case a.IsZero():
		return false, false
	case isAccountOf(a.Tool, user):
		return true, false
	case a.Tool.Traits().ImpersonatesLocally:
		accounts += a.Namespace + ":"
	}
	return e.Manager == a.Tool.Traits().Manager && strings.HasPrefix(user, accounts) && !IsEditor(editors, user), true
}

func isAccountOf(tool object.Tool, user string) bool {
	return strings.HasPrefix(user, serviceAccount) && strings.HasSuffix(user, tool.Traits().Account)
}

// MayBeAutomatic reports whether an edit is nameless, is not kubectl's, and changed only metadata.
func MayBeAutomatic(e object.Edit) bool {
	return e.Author.User == "" && !IsPersonsTool(e.Manager) &&
		!slices.ContainsFunc(e.Deltas, func(d object.Delta) bool { return d.Path[0].Key != "metadata" })
}
