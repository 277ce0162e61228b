package message

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/object"
)

// maxSubject is where `git log --oneline` and most Git hosts cut a subject.
const maxSubject = 72

// subject is the most telling line that fits, or else the shortest.
func subject(c Commit) string {
	var candidates []string
	switch {
	case c.Cause == Snapshot && len(c.Targets) > 0:
		candidates = []string{fmt.Sprintf("Snapshot %s: %s", c.Targets[0], cmp.Or(strings.ToLower(tally(c.Objects)), "set up the folder"))}
	case len(c.Objects) == 1:
		candidates = objectSubjects(c.Objects[0])
	case len(c.Objects) == 0:
		candidates = []string{"Rewrite documents with the same meaning"}
	default:
		candidates = []string{enumerate(c.Objects), tally(c.Objects)}
	}
	for _, candidate := range candidates {
		if len(candidate) <= maxSubject {
			return oneLine(candidate)
		}
	}
	return oneLine(candidates[len(candidates)-1])
}

func verb(op object.Op) string {
	switch op {
	case object.Add:
		return "Create"
	case object.Remove:
		return "Delete"
	default:
		return "Update"
	}
}

func objectSubjects(o folder.ObjectChange) []string {
	id := o.ID.String()
	plain := verb(o.Op) + " " + id
	if from, to, rekeyed := rekeyedItem(o.Fields); rekeyed {
		return []string{fmt.Sprintf("Change %s of %s to %s", from, id, to), plain}
	}
	if len(o.Fields) != 1 {
		var fields []string
		for _, c := range o.Fields {
			if field := fieldName(c.Path); !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
		if len(fields) == 0 {
			return []string{plain}
		}
		return []string{fmt.Sprintf("Update %s of %s", join(fields), id), plain}
	}

	c := o.Fields[0]
	field, path := fieldName(c.Path), c.Path.String()
	update := fmt.Sprintf("Update %s of %s", field, id)
	switch {
	case path == "spec.replicas" && c.Op == object.Set:
		return []string{fmt.Sprintf("Scale %s from %s to %s", id, object.Brief(c.Old), object.Brief(c.New))}
	case path == "spec.replicas" && c.Op == object.Add:
		return []string{fmt.Sprintf("Scale %s to %s", id, object.Brief(c.New))}
	case c.Op != object.Remove && isRestart(c):
		return []string{"Restart " + id}
	case c.Op == object.Remove && isItemValue(c.Path):
		return []string{fmt.Sprintf("Clear %s of %s", field, id), plain}
	case c.Op == object.Remove:
		return []string{fmt.Sprintf("Remove %s from %s", field, id), plain}
	case imageNames(c) != nil:
		var candidates []string
		for _, name := range imageNames(c) {
			candidates = append(candidates, fmt.Sprintf("Set %s of %s to %s", field, id, name))
		}
		return append(candidates, update, plain)
	case object.IsScalar(c.New) && isShort(c.New):
		return []string{fmt.Sprintf("Set %s of %s to %s", field, id, object.Brief(c.New)), update, plain}
	case c.Op == object.Add:
		return []string{fmt.Sprintf("Add %s to %s", field, id), plain}
	default:
		return []string{update, plain}
	}
}

// rekeyedItem recognises a list item that gave way to another, as when a port is renumbered.
func rekeyedItem(changes []object.Change) (from, to string, found bool) {
	if len(changes) != 2 {
		return "", "", false
	}
	removed, added := changes[0], changes[1]
	if removed.Op == object.Add {
		removed, added = added, removed
	}
	last := len(added.Path) - 1
	if removed.Op != object.Remove || added.Op != object.Add || last < 1 || len(removed.Path) != last+1 ||
		added.Path[last].Item == nil || removed.Path[:last].String() != added.Path[:last].String() {
		return "", "", false
	}
	return fieldName(removed.Path), object.Brief(added.Path[last].Item[0].Value), true
}

// isItemValue is true of a path such as env[name=LEVEL].value.
func isItemValue(p object.Path) bool {
	return len(p) > 1 && p[len(p)-1].Key == "value" && p[len(p)-2].Item != nil
}

func isRestart(c object.Change) bool {
	return strings.HasPrefix(c.Path.String(), "spec.") &&
		strings.Contains(c.Path.String()+object.Brief(c.New), "kubectl.kubernetes.io/restartedAt")
}

// fieldName is what a person would call a field: "image", "env LOG_LEVEL", "label tier".
func fieldName(p object.Path) string {
	if isItemValue(p) {
		p = p[:len(p)-1]
	}
	if len(p) < 2 {
		return p.String()
	}
	parent, last := p[len(p)-2], p[len(p)-1]
	switch {
	case last.Item != nil:
		return strings.TrimSuffix(parent.Key, "s") + " " + object.Brief(last.Item[0].Value)
	case parent.Key == "labels" || parent.Key == "annotations" || parent.Key == "selector" || parent.Key == "nodeSelector":
		return strings.TrimSuffix(parent.Key, "s") + " " + last.Key
	case parent.Key == "limits" || parent.Key == "requests":
		return last.Key + " " + strings.TrimSuffix(parent.Key, "s")
	default:
		return last.Key
	}
}

// enumerate names every object: "Create a and b, delete c".
func enumerate(objects []folder.ObjectChange) string {
	return byVerb(objects, func(ids []object.ID) string {
		var names []string
		for _, id := range ids {
			names = append(names, id.String())
		}
		return join(names)
	})
}

// tally counts them: "Create 2 services, update 5 objects".
func tally(objects []folder.ObjectChange) string {
	return byVerb(objects, func(ids []object.ID) string {
		noun := strings.ToLower(ids[0].Kind)
		if slices.ContainsFunc(ids, func(id object.ID) bool { return id.Kind != ids[0].Kind }) {
			noun = "object"
		}
		if len(ids) > 1 {
			noun = plural(noun)
		}
		return fmt.Sprintf("%d %s", len(ids), noun)
	})
}

func byVerb(objects []folder.ObjectChange, phrase func([]object.ID) string) string {
	var clauses []string
	ids := make([]object.ID, 0, len(objects))
	for _, op := range []object.Op{object.Add, object.Set, object.Remove} {
		ids = ids[:0]
		for _, o := range objects {
			if o.Op == op {
				ids = append(ids, o.ID)
			}
		}
		if len(ids) > 0 && len(clauses) == 0 {
			clauses = append(clauses, verb(op)+" "+phrase(ids))
		} else if len(ids) > 0 {
			clauses = append(clauses, strings.ToLower(verb(op))+" "+phrase(ids))
		}
	}
	return strings.Join(clauses, ", ")
}

func plural(noun string) string {
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: noun})
	if strings.HasSuffix(noun, "ay") || strings.HasSuffix(noun, "ey") {
		return noun + "s"
	}
	return resource.Resource
}

func join(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}
