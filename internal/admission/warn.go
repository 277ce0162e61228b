package admission

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/author"
	"backflow.dev/backflow/internal/credential"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/pending"
)

// maxWarningBytes leaves room for long names. The API server cuts a write's warnings once they pass 4,096 together.
const maxWarningBytes = 800

// warnings tell a person whose write will not simply be committed what to do next. They hold no value of an object.
func (ts *Targets) warnings(r *admissionv1.AdmissionRequest) (warnings []string) {
	var elsewhere, mirrored []string
	for t, c := range ts.watching(resourceOf(r), r.Namespace) {
		e, isEdit := t.editOf(c, r)
		if !isEdit || actor.Of(t.Applier, t.Accounts.Of(t.Editors, e), e) != model.Person {
			continue
		}
		if o := cmp.Or(e.After, e.Before); !t.Applier.Rivals(o) || t.Documented[o.ID] {
			mirrored = append(mirrored, t.warning(e, c))
		} else if e.After != nil && !e.ByKeeper() { // nothing tells a person's deletion from that of helm uninstall
			elsewhere = append(elsewhere, fmt.Sprintf("this will not be committed: %s %s", t.nameOf(o.ID), pending.Elsewhere(o)))
		}
	}
	if len(mirrored) == 0 {
		mirrored = elsewhere
	}
	for _, text := range slices.Compact(slices.Sorted(slices.Values(mirrored))) {
		if text != "" {
			warnings = append(warnings, "backflow: "+pending.Text(text, maxWarningBytes))
		}
	}
	return warnings
}

// editOf returns the edit that the target will see if a write is stored.
func (t *Target) editOf(c Collection, r *admissionv1.AdmissionRequest) (e object.Edit, isEdit bool) {
	chosen := func(raw []byte) *object.Object {
		if o := decode(c.Type, raw); o != nil && !o.Deleting && object.Selects(c.Selectors, o.ID.Namespace, o.Labels) {
			return o
		}
		return nil
	}
	switch before, after := chosen(r.OldObject.Raw), chosen(r.Object.Raw); {
	case r.SubResource != "" && c.Stream == nil:
		// A Scale has the name of its object, and nothing else of it.
		e.Before, e.After, isEdit = before, after, after != nil && t.Rules.Mirrors(after)
	case r.SubResource != "":
		o := c.Stream.Object(object.ID{Group: c.Type.Group, Kind: c.Type.Kind, Namespace: r.Namespace, Name: r.Name})
		e.Before, e.After, isEdit = o, o, o != nil && object.Selects(c.Selectors, o.ID.Namespace, o.Labels) && t.Rules.Mirrors(o)
	case after != nil || r.Operation == admissionv1.Delete:
		e, isEdit = t.Rules.Edit(before, after)
	}
	e.Author.User, e.Manager = r.UserInfo.Username, cmp.Or(author.Manager(r), e.Manager)
	return e, isEdit
}

// warning is empty for an ordinary edit.
func (t *Target) warning(e object.Edit, c Collection) string {
	o := cmp.Or(e.After, e.Before)
	name, status := t.nameOf(o.ID), fmt.Sprintf("`backflow status -n %s %s`", t.Name.Namespace, t.Name.Name)
	decide := func(verb string) string {
		return fmt.Sprintf("`backflow %s -n %s %s %s`", verb, t.Name.Namespace, name, t.Name.Name)
	}
	here, undecided := true, ""
	if t.Home != nil && o.ManagedBy() == "" {
		here, undecided = t.Home(o)
	}
	switch {
	case !here, o.Generated() || o.RunsOnce() && !object.Names(c.Selectors, o):
		return "" // such an object gets no document, and seldom has one
	case undecided != "" && e.Before == nil:
		return fmt.Sprintf("%s is not committed yet: %s", name, undecided)
	case t.Trouble != "":
		return fmt.Sprintf("GitTarget %s %s, so this change of %s will not reach Git for now; run %s", t.Name, t.Trouble, name, status)
	case t.Diverging[o.ID]:
		return fmt.Sprintf("%s diverges from what Git renders, so this change will not be committed; run %s", name, status)
	case e.After != nil:
		if found := credentialIn(e); found != "" {
			return fmt.Sprintf("this change of %s may hold a credential, and waits: %s. Move that into a Secret; or if it may be published, run %s",
				name, found, decide("approve"))
		}
		return t.reviewWarning(name)
	}
	subject := name
	// The webhook does not know the files. What the applier has not written may never have been committed.
	if !t.Applier.Wrote(o) && !t.Documented[o.ID] {
		subject = "if it was ever committed, " + name
	}
	stays := "stays in Git"
	if !t.Applier.IsZero() {
		stays += fmt.Sprintf(", so %s may bring it back", t.Applier)
	}
	switch t.Policy.Prune {
	case model.PruneNever:
		return fmt.Sprintf("%s %s. GitTarget %s never prunes; to be rid of it, remove its document by hand", subject, stays, t.Name)
	case model.PruneConfirm:
		return fmt.Sprintf("%s %s. To remove it there too, wait %s and run %s", subject, stays, t.Policy.PruneDelay, decide("approve"))
	}
	if t.Proposing.Enabled() {
		return fmt.Sprintf("%s %s, until a pull request that removes it is merged. %s", subject, stays, t.findPullRequest())
	}
	return fmt.Sprintf("%s will be removed from Git in %s. To keep it there, run %s before that", subject, t.Policy.PruneDelay, decide("discard"))
}

// reviewWarning is empty without pull requests.
func (t *Target) reviewWarning(name string) string {
	meanwhile := ""
	switch {
	case !t.Proposing.Enabled():
		return ""
	case t.Keep != nil && t.Proposing.KeepLiveFor > 0:
		meanwhile = ", and is kept live for up to " + duration.HumanDuration(t.Proposing.KeepLiveFor)
	case !t.Applier.IsZero():
		meanwhile = fmt.Sprintf(", and until that is merged %s may undo it", t.Applier)
	}
	return fmt.Sprintf("this change of %s goes into a pull request%s. %s", name, meanwhile, t.findPullRequest())
}

func (t *Target) findPullRequest() string {
	return fmt.Sprintf("For its address, run `backflow pending -n %s %s`", t.Name.Namespace, t.Name.Name)
}

// credentialIn says what in an edit looks like a credential, if anything does. It does not compare
// with the values that an applier takes from Secrets, since that would let anyone test guesses unseen.
func credentialIn(e object.Edit) string {
	if e.ID.IsSecret() || len(e.Deltas) == 0 {
		return ""
	}
	var (
		before object.Fields
		paths  []object.Path
	)
	if e.Before != nil {
		before = e.Before.Content()
	}
	for _, d := range e.Deltas {
		paths = append(paths, d.Path)
	}
	if found := credential.Added(before, e.After.Content(), paths); len(found) > 0 {
		return found[0].String()
	}
	return ""
}

// nameOf spells an object as the commands take it.
func (t *Target) nameOf(id object.ID) string {
	if id.Namespace == t.Name.Namespace {
		id.Namespace = ""
	}
	return strings.Replace(id.String(), " ", "/", 1)
}
