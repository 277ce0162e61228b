package sim

import (
	"fmt"
	"strings"
	"time"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/tools"
	"backflow.dev/backflow/internal/object"
)

var thingType = &object.Type{Version: "v1", Kind: "Thing", Resource: "things", Tools: tools.All()}

// objectAt returns the state that a write left, as the API server would send it.
func (w *world) objectAt(version int) *object.Object {
	e := w.cluster.events[version]
	if e.object == nil {
		var err error
		if e.object, err = object.Decode(thingType, encode(e.thing, e.after, w.applierID(e.thing.tenant()))); err != nil {
			violate("the model made a bad object: %v", err)
		}
	}
	return e.object
}

func encode(o thing, s state, a object.Applier) []byte {
	section, marks, ownedMarks := "labels", `"kustomize.toolkit.fluxcd.io/name":"`+a.Name+`","kustomize.toolkit.fluxcd.io/namespace":"gitops"`,
		`"f:kustomize.toolkit.fluxcd.io/name":{},"f:kustomize.toolkit.fluxcd.io/namespace":{}`
	names := [numManagers]string{"kubectl-edit", "console", "kustomize-controller"}
	if a.Tool == argotool.Tool {
		names[tool] = "argocd-controller"
		section, marks, ownedMarks = "annotations", `"argocd.argoproj.io/tracking-id":"`+a.Name+`:/Thing:/`+o.String()+`"`,
			`"f:argocd.argoproj.io/tracking-id":{}`
	}
	var entries []string
	add := func(manager, operation string, at int64, owned ...string) {
		entries = append(entries, `{"manager":"`+manager+`","operation":"`+operation+`","apiVersion":"v1","time":"`+
			time.Unix(at, 0).UTC().Format(time.RFC3339)+`","fieldsV1":{`+strings.Join(owned, ",")+`}}`)
	}
	for m, e := range s.entries {
		if e.empty() {
			continue
		}
		operation, owned := "Update", e.ownedData()
		if manager(m) == tool && s.recorded {
			ownedMarks += `,"f:kubectl.kubernetes.io/last-applied-configuration":{}`
		} else if manager(m) == tool {
			operation = "Apply"
		}
		if e.marks {
			owned = append(owned, `"f:metadata":{"f:`+section+`":{`+ownedMarks+`}}`)
		}
		add(names[m], operation, e.time, owned...)
	}
	if s.recorded {
		marks += fmt.Sprintf(`,"kubectl.kubernetes.io/last-applied-configuration":%q`, "{"+s.record.json()+"}")
	}
	metadata := ""
	switch {
	case s.stamped:
		metadata = `"` + section + `":{` + marks + `},`
	case s.hidden:
		metadata = `"labels":{"hidden":"yes"},`
		add("kubectl-label", "Update", 0, `"f:metadata":{"f:labels":{"f:hidden":{}}}`)
	}
	return fmt.Appendf(nil, `{"metadata":{"name":"%v","uid":"%d","resourceVersion":"%d",%s"managedFields":[%s]},%s}`,
		o, s.by[existence], s.version, metadata, strings.Join(entries, ","), s.fields.json())
}

// ownedData returns the member of fieldsV1 for the data that an entry owns, if it owns any.
func (e entry) ownedData() []string {
	var keys []string
	for f, owns := range e.owns {
		if owns {
			keys = append(keys, `"f:`+"01"[f:f+1]+`":{}`)
		}
	}
	if e.rest {
		keys = append(keys, `"f:rest":{}`)
	}
	if len(keys) == 0 {
		return nil
	}
	return []string{`"f:data":{` + strings.Join(keys, ",") + `}`}
}

func (content fields) json() string {
	data := `"data":{`
	for f, value := range content {
		if value != 0 {
			data += `"` + "01"[f:f+1] + `":"` + "01234"[value:value+1] + `",`
		}
	}
	return data + `"rest":"x"}`
}
