package mirror

import (
	"maps"
	"slices"

	"backflow.dev/backflow/internal/object"
)

// maxAccounts bounds the users remembered for one applier.
const maxAccounts = 32

// accounts has the users who were seen to write as an applier. The value is
// false for one that others may use too, whose name therefore tells nothing.
type accounts map[string]bool

// writerOf goes by the user name where that tells, and otherwise by ownership.
func (a *applier) writerOf(edit object.Edit) object.Writer {
	traced := edit.Trace.Writer
	if edit.After == nil {
		traced = object.ByEither
	}
	if edit.Author.User == "" {
		return traced
	}
	a.learnAccount(edit, traced)
	switch exclusive, known := a.accounts[edit.Author.User]; {
	case exclusive:
		return object.ByApplier
	case known, edit.Author.IsSystem():
		return traced
	case traced == object.ByApplier && !a.accounts.anyExclusive():
		return traced // it may run outside the cluster, and there was no room to note that
	default:
		return object.ByPerson
	}
}

func (as accounts) anyExclusive() bool { return slices.Contains(slices.Collect(maps.Values(as)), true) }

func (a *applier) learnAccount(edit object.Edit, traced object.Writer) {
	user, system := edit.Author.User, edit.Author.IsSystem()
	switch _, known := a.accounts[user]; {
	case known:
		if traced == object.ByPerson && edit.Manager != "" {
			a.accounts[user] = false // another program uses it too
		}
	case traced != object.ByApplier, len(a.accounts) == maxAccounts:
	case system && edit.Before == nil: // a restored or copied object brings its field managers along
	case !system && a.accounts.anyExclusive(): // a person has borrowed the field manager's name
	default:
		if a.accounts == nil {
			a.accounts = accounts{}
		}
		a.accounts[user] = system
	}
}
