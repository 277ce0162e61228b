// Package pending is what the operator and the commands agree on about changes
// that are not in Git yet: how one is worded, and how a decision is asked for.
package pending

import (
	"fmt"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/types"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// maxQuoted bounds the words of a folder or a Git host, so that the remedy after them fits into an Event.
const maxQuoted = 400

// Describe words a change of a target for an Event: its object, its reason and its [Message].
func Describe(target types.NamespacedName, change model.Change) string {
	return fmt.Sprintf("%s (%s): %s", Text(change.Object.String(), maxQuoted), change.Reason, Message(target, change))
}

// Message says why a change of a target is not on the branch, and what to run.
func Message(target types.NamespacedName, change model.Change) string {
	decide := func(verb string) string {
		return fmt.Sprintf("`backflow %s -n %s %s %s`", verb, target.Namespace, change.ID, target.Name)
	}
	approve, discard := decide("approve"), decide("discard")
	status := fmt.Sprintf("`backflow status -n %s %s`", target.Namespace, target.Name)
	what := noun(change.Op)
	if change.Undone && change.Op == model.Update && (change.Reason == model.ReasonPossibleSecret || change.Reason == model.ReasonRejected) {
		what += " (no longer live)"
	}
	choice := fmt.Sprintf("To commit it, run %s; to leave Git as it is, %s", approve, discard)
	switch change.Reason {
	case model.ReasonHeld:
		return fmt.Sprintf("The %s is held until the target's snapshots are in Git, or until a deletion has been looked into. If that lasts, run %s", what, status)
	case model.ReasonUnpushed:
		return fmt.Sprintf("The %s has not been pushed yet. If that outlasts the commit window, run %s", what, status)
	case model.ReasonInReview:
		lapsed := ""
		if change.Lapsed {
			lapsed = ", and is no longer kept live"
		}
		return fmt.Sprintf("The %s is in review%s. Merge %s to commit it, or close that to give it up", what, lapsed, Text(change.URL, maxQuoted))
	case model.ReasonRemoval:
		return "The object was deleted, perhaps only to have it made anew. " +
			fmt.Sprintf("To remove its document, run %s; to keep that, %s, or do nothing if the object is back", approve, discard)
	case model.ReasonMassDeletion:
		return "The object was deleted, with too many of its collection for their documents to be removed unasked. " +
			fmt.Sprintf("To remove this one, run %s; to keep it, %s", approve, discard)
	case model.ReasonConflict:
		if change.Problem.Reason != "" {
			return fmt.Sprintf("The %s waits, since %s. %s", what, Text(change.Problem.Reason, maxQuoted), choice)
		}
		return fmt.Sprintf("The %s would replace a change in Git. To commit it over that, run %s; to keep Git's, %s", what, approve, discard)
	case model.ReasonDrift:
		switch {
		case change.Op == model.Sweep:
			return "The document has no object, and may never have been applied. " + fmt.Sprintf("To remove it, run %s; to keep it, %s", approve, discard)
		case change.Undone:
			return fmt.Sprintf("The live object differed from Git, but that has been undone. To commit the value that it had, run %s; to forget it, %s", approve, discard)
		case len(change.Added) > 0:
			return "The live object has what Git lacks, as after a revert. " + removeAdded(change) + ". " + choice
		}
		return "The live object differs from Git, and may be left from an earlier commit or a backup. " + choice
	case model.ReasonPossibleSecret:
		return fmt.Sprintf("The %s may hold a credential: %s. Move that into a Secret; or if it may be published, run %s; to keep it out of Git, %s",
			what, Text(change.Problem.Reason, maxQuoted), approve, discard)
	case model.ReasonRejected:
		return fmt.Sprintf("The Git host rejected the %s: %q. If it rejects every commit, this one lands by itself once that ends. "+
			"To push it again, run %s; to give it up, %s",
			what, Text(change.Problem.Reason, maxQuoted), approve, discard)
	case model.ReasonRefused:
		return fmt.Sprintf("The folder cannot take the %s: %s. It is tried again when the folder changes; to give it up, run %s",
			what, Text(located(change.Problem), maxQuoted), discard)
	case model.ReasonNoHome:
		return fmt.Sprintf("The object is in no folder yet: %s. To leave it out of Git, run %s", Text(change.Problem.Reason, maxQuoted), discard)
	case model.ReasonUnknownActor:
		return fmt.Sprintf("The %s may be the applier's, and not a person's. %s", what, choice)
	case model.ReasonUnknownWriter:
		return unknownWriter(change) + choice
	case model.ReasonApplierMismatch:
		return fmt.Sprintf("The %s was made while the applier was missing, or applied something else. %s", what, choice)
	default:
		return choice
	}
}

// Remains says what the cluster still has of a change that is given up.
func Remains(change model.Change, applier object.Applier) string {
	switch {
	case change.Undone:
		return "It is no longer live"
	case change.Op == model.Delete || change.Op == model.Sweep:
		return "The object's document stays"
	case applier.IsZero():
		return "It is still live, until you undo it"
	case change.Op == model.Create:
		return "The object is still live, and an applier removes none that it has not applied; to be rid of it, delete it"
	case len(change.Added) > 0:
		return "It is still live. " + removeAdded(change)
	}
	return fmt.Sprintf("It is live until %s sets it back, but only if Git has the field; undo a scale yourself if the document has no replicas", applier)
}

func removeAdded(change model.Change) string {
	return "An applier may never remove a field that it has not applied, so to be rid of these, remove them with kubectl edit: " +
		Text(strings.Join(change.Added, ", "), maxQuoted)
}

// Elsewhere says why an object with a keeper and no document is not mirrored, and what to do. It follows the object's name.
func Elsewhere(o *object.Object) string {
	if o.OnlyMarked() {
		return fmt.Sprintf("has the labels or annotations of %s, which has not applied it; if it is a copy, make it anew without those", o.Keeper())
	}
	return fmt.Sprintf("is managed by %s, which may undo the edit; make the change where its manifest is", o.Keeper())
}

func unknownWriter(change model.Change) string {
	account := Text(strings.Replace(strings.TrimPrefix(change.Author.User, "system:serviceaccount:"), ":", "/", 1), maxQuoted/2)
	objects, manager := "this object", "its field manager"
	if change.Others > 0 {
		objects = fmt.Sprintf("this object and %d more", change.Others)
	}
	if change.Manager != "" {
		manager = fmt.Sprintf("%q", Text(change.Manager, maxQuoted/2))
	}
	return fmt.Sprintf("The account %s, which may be a controller, has written %s. If it acts for people, add %q to spec.editors; if not, add %s to spec.ignore.managers. ",
		account, objects, account, manager)
}

func noun(op model.Op) string {
	switch op {
	case model.Create:
		return "new object"
	case model.Delete, model.Sweep:
		return "deletion"
	case model.Restate:
		return "live state"
	default:
		return "edit"
	}
}

// located is a problem's words without its object, which the change names.
func located(p model.Problem) string {
	return strings.TrimPrefix(p.String(), p.Object.String()+": ")
}

// Text makes one printable line of at most limit bytes out of somebody else's words.
func Text(text string, limit int) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsGraphic(r) }), " ")
	if text = strings.ToValidUTF8(text, ""); len(text) > limit {
		return strings.ToValidUTF8(text[:limit-3], "") + "..."
	}
	return text
}
