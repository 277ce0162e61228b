package sim

import (
	"fmt"
	"strings"
	"time"

	"backflow.dev/backflow/internal/object"
)

// manager is a field manager. Flux takes over what kubectl owns, and leaves a console's fields alone.
type manager int

const (
	kubectl manager = iota
	console
	tool
	numManagers
)

// entry is one item of managedFields.
type entry struct {
	owns [len(fields{})]bool
	// rest is a field that never changes, and marks what an applier adds.
	rest, marks bool
	time        int64
}

func (e entry) empty() bool { return e == entry{time: e.time} }

// ownership is what an object shows of its writers. With an applier, a field that is zero is absent.
type ownership struct {
	entries [numManagers]entry
	stamped bool
	// record is the last client-side apply, if recorded.
	record   fields
	recorded bool
}

// update writes one field as a PUT or a patch does. A removal leaves no trace of its writer.
func (s *state) update(m manager, f int, value uint8, now int64) {
	if s.fields[f] == value {
		return
	}
	s.fields[f] = value
	for other := range s.entries {
		s.entries[other].owns[f] = false
	}
	if value != 0 {
		s.entries[m].owns[f], s.entries[m].time = true, now
	}
}

func created(m manager, content fields, now int64) state {
	s := state{exists: true, selected: true}
	s.entries[m] = entry{rest: true, time: now}
	for f, value := range content {
		s.update(m, f, value, now)
	}
	return s
}

// takeOver folds kubectl's entry into the applier's, which keeps its time if it has one.
func (s *state) takeOver() {
	from, to := s.entries[kubectl], &s.entries[tool]
	if to.empty() {
		to.time = from.time
	}
	for f, owned := range from.owns {
		to.owns[f] = to.owns[f] || owned
	}
	to.rest, to.marks, s.entries[kubectl] = to.rest || from.rest, to.marks || from.marks, entry{}
}

// applyServerSide forces conflicts. A field that it lets go stays if another manager has it.
func (s *state) applyServerSide(content fields, now int64) {
	was, own := *s, &s.entries[tool]
	for f, value := range content {
		shared := s.entries[kubectl].owns[f] || s.entries[console].owns[f]
		if value != 0 || own.owns[f] && !shared {
			s.update(tool, f, value, now)
		}
		own.owns[f] = value != 0
	}
	own.rest, own.marks, s.stamped = true, true, true
	if s.fields != was.fields || !was.stamped {
		own.time = now
	}
}

// applyClientSide removes only what its last apply had.
func (s *state) applyClientSide(content fields, now int64) {
	for f, value := range content {
		if value != 0 || s.record[f] != 0 {
			s.update(tool, f, value, now)
		}
	}
	if own := &s.entries[tool]; !s.recorded || s.record != content {
		own.marks, own.time = true, now
	}
	s.record, s.recorded, s.stamped = content, true, true
}

// decode returns a state as the API server would send it.
func (a *applier) decode(o thing, s state) *object.Object {
	section, marks, ownedMarks := "labels", `"kustomize.toolkit.fluxcd.io/name":"`+a.id.Name+`","kustomize.toolkit.fluxcd.io/namespace":"gitops"`,
		`"f:kustomize.toolkit.fluxcd.io/name":{},"f:kustomize.toolkit.fluxcd.io/namespace":{}`
	names := [numManagers]string{"kubectl-edit", "console", "kustomize-controller"}
	if a.id.Tool == object.ArgoCD {
		names[tool] = "argocd-controller"
		section, marks, ownedMarks = "annotations", fmt.Sprintf(`"argocd.argoproj.io/tracking-id":"%s:/Thing:/%v"`, a.id.Name, o),
			`"f:argocd.argoproj.io/tracking-id":{}`
	}
	var entries []string
	for m, e := range s.entries {
		if e.empty() {
			continue
		}
		operation, data, owned := "Update", []string(nil), []string(nil)
		if manager(m) == tool && !a.clientSide {
			operation = "Apply"
		}
		for f, owns := range e.owns {
			if owns {
				data = append(data, fmt.Sprintf(`"f:%d":{}`, f))
			}
		}
		if e.rest {
			data = append(data, `"f:rest":{}`)
		}
		if len(data) > 0 {
			owned = append(owned, `"f:data":{`+strings.Join(data, ",")+`}`)
		}
		if e.marks && manager(m) == tool && s.recorded {
			ownedMarks += `,"f:kubectl.kubernetes.io/last-applied-configuration":{}`
		}
		if e.marks {
			owned = append(owned, `"f:metadata":{"f:`+section+`":{`+ownedMarks+`}}`)
		}
		entries = append(entries, fmt.Sprintf(`{"manager":%q,"operation":%q,"apiVersion":"v1","time":%q,"fieldsV1":{%s}}`,
			names[m], operation, time.Unix(e.time, 0).UTC().Format(time.RFC3339), strings.Join(owned, ",")))
	}
	if s.recorded {
		marks += fmt.Sprintf(`,"kubectl.kubernetes.io/last-applied-configuration":%q`, "{"+s.record.json()+"}")
	}
	if marks = fmt.Sprintf(`%q:{%s},`, section, marks); !s.stamped {
		marks = ""
	}
	decoded, err := object.Decode(&object.Type{Version: "v1", Kind: "Thing", Resource: "things"}, fmt.Appendf(nil,
		`{"metadata":{"name":"%v","resourceVersion":"%d",%s"managedFields":[%s]},%s}`,
		o, s.version, marks, strings.Join(entries, ","), s.fields.json()))
	if err != nil {
		violate("the model made a bad object: %v", err)
	}
	return decoded
}

func (content fields) json() string {
	data := `"data":{`
	for f, value := range content {
		if value != 0 {
			data += fmt.Sprintf(`"%d":"%d",`, f, value)
		}
	}
	return data + `"rest":"x"}`
}

func (s state) String() string {
	if !s.exists {
		return fmt.Sprintf("gone@%d", s.version)
	}
	text := fmt.Sprintf("%v@%d selected=%t", s.fields, s.version, s.selected)
	for m, e := range s.entries {
		if !e.empty() {
			text += fmt.Sprintf(" %s:%v:%ds", [...]string{"kubectl", "console", "tool"}[m], e.owns, e.time)
		}
	}
	if s.stamped {
		text += " stamped"
	}
	return text
}
