package folder

import (
	"fmt"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/credential"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// suspect is something in a change that may not be published unasked.
type suspect struct {
	// change is the path of the built change that has it.
	change object.Path
	words  string
}

// screen keeps credentials out of a change. It looks at what the files are to build, so a token
// that the applier substitutes is no credential, and nothing gets in beside another edit.
func (f *Folder) screen(r readied) readied {
	if r.cleared || r.ID.IsSecret() || f.config.Cleared != nil && f.config.Cleared(r.Live) {
		// No approval publishes what the applier keeps in a Secret.
		if copies := f.copiesIn(r); len(copies) > 0 {
			r.Change = r.Refused(&model.Problem{Object: r.ID, Reason: copies[0].words})
		}
		return r
	}
	suspects := f.suspectsIn(r)
	if len(suspects) == 0 {
		return r
	}
	r.withheld = &model.Doubt{Reason: model.ReasonPossibleSecret, Problem: model.Problem{Object: r.ID, Reason: wordsFor(suspects)}}
	if r.whole || r.Found == nil {
		r.Change = r.Skipped()
		return r
	}
	var left []object.Path
	for _, field := range r.Merged.Changes {
		if slices.ContainsFunc(suspects, func(s suspect) bool { return s.change.Equal(field.Path) }) {
			left = append(left, field.Path)
		}
	}
	isLeft := func(field object.Change) bool { return slices.ContainsFunc(left, field.Path.Equal) }
	r.Change = r.Without(isLeft)
	// A new structure that is valid only as a whole comes back with any of its fields.
	if r.want, r.Refusal = f.wanted(r.Change); r.Refusal != nil || len(f.suspectsIn(r)) > 0 {
		for _, field := range r.Merged.Changes {
			if !isLeft(field) {
				left = append(left, field.Path)
			}
		}
		r.Change = r.Skipped()
	}
	r.withheld.Deltas = r.Live.DeltasAt(r.Found.Built, left)
	return r
}

func (f *Folder) suspectsIn(r readied) []suspect {
	suspects := f.copiesIn(r)
	before, paths := object.Fields(nil), []object.Path{nil}
	if r.Found != nil {
		before, paths = r.Found.Built, nil
		for _, field := range withoutOrders(r.want.Changes) {
			paths = append(paths, field.Path)
		}
	}
	for _, found := range credential.Added(before, r.want.Fields, paths) {
		// A field whose name is such a copy has been told without that name.
		if !f.revealsSecret(found.String()) {
			suspects = append(suspects, suspect{found.Change, found.String()})
		}
	}
	return suspects
}

// copiesIn returns the fields of a change that have the value of a variable from a Secret.
func (f *Folder) copiesIn(r readied) (copies []suspect) {
	if !f.config.Context.HasSecrets() && !f.config.Present.HasSecrets() {
		return nil
	}
	var (
		before object.Fields
		fields = r.want.Changes
	)
	if r.Found != nil {
		before = r.Found.Built
	} else {
		fields = object.Diff(r.Live.Type, nil, r.want.Fields)
	}
	for _, field := range withoutOrders(fields) {
		name, copied := f.config.Present.SecretAdded(before, field)
		if !copied {
			name, copied = f.config.Context.SecretAdded(before, field)
		}
		if !copied {
			continue
		}
		place := field.Path.String()
		if f.revealsSecret(place) || credential.HasShape(place) {
			place = "the name of a field"
		}
		copies = append(copies, suspect{field.Path, fmt.Sprintf(
			"%s has the value of %s, which %s reads from a Secret, and which no approval publishes; make the change in Git, with ${%[2]s}",
			place, name, f.target.ApplierName())})
	}
	return copies
}

func (f *Folder) revealsSecret(text string) bool {
	_, present := f.config.Present.SecretIn(text, "")
	_, applied := f.config.Context.SecretIn(text, "")
	return present || applied
}

// withoutOrders leaves out each change to a list whose items have changes of their own: it is to their order alone.
func withoutOrders(changes []object.Change) (rest []object.Change) {
	for i, field := range changes {
		if i == 0 || !changes[i-1].Path.Overlaps(field.Path) {
			rest = append(rest, field)
		}
	}
	return rest
}

// wordsFor names the first few suspects, so that a person who approves one knows of the others.
func wordsFor(suspects []suspect) string {
	const most = 3
	var words []string
	for _, s := range suspects {
		words = append(words, s.words)
	}
	if words = slices.Compact(words); len(words) > most {
		words = append(words[:most], fmt.Sprintf("and there are %d more", len(words)-most))
	}
	return strings.Join(words, ", ")
}
