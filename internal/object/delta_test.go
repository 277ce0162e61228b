package object_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"backflow.dev/backflow/internal/object"
)

// spellDeltas gives "path from to", with "-" for an absent value and "web" for the path of that container.
func spellDeltas(deltas []object.Delta) (lines []string) {
	for _, d := range deltas {
		line := fmt.Sprint(d.Path, " ", cmp.Or(string(d.From), "-"), " ", cmp.Or(string(d.To), "-"))
		if d.Order {
			line += " (order)"
		}
		lines = append(lines, strings.Replace(line, web, "web", 1))
	}
	return lines
}

// series is an object in the test server, and its latest state.
type series struct {
	*remote
	rules *object.Rules
	last  *object.Object
}

func startDeployment(t *testing.T) *series {
	s := &series{remote: place(t, parse(t, deployment)), rules: rules(t, object.Ignore{})}
	s.last = s.create("alice", s.manifest)
	return s
}

// edit sends a patch, which must be an edit.
func (s *series) edit(patch string) object.Edit {
	s.t.Helper()
	next := s.patch("bob", patch)
	edit, ok := s.rules.Edit(s.last, next)
	if !ok {
		s.t.Fatalf("%s is no edit", patch)
	}
	s.last = next
	return edit
}

func setEnv(name, value string) string {
	return inContainer(fmt.Sprintf(`env: [{name: %s, value: %s}]`, name, value))
}

func setLabel(name string) string { return `{metadata: {labels: {` + name + `: x}}}` }

func jsonPatch(op, path, rest string) string {
	return fmt.Sprintf(`[{op: %s, path: %s, %s}]`, op, path, rest)
}

var (
	setImage      = inContainer(`image: "web:2"`)
	removeEnvA    = jsonPatch("remove", container+"/env/0", "")
	swapEnv       = jsonPatch("move", container+"/env/0", "from: "+container+"/env/1")
	addSidecar    = jsonPatch("add", "/spec/template/spec/containers/-", `value: {name: proxy, image: "proxy:1"}`)
	addReadiness  = inContainer(`readinessProbe: {httpGet: {port: 81}}`)
	removeLimits  = inContainer(`resources: {limits: null}`)
	removeAllEnv  = inContainer(`env: null`)
	setSidecarArg = inPod(`{containers: [{name: proxy, args: [v]}]}`)
)

// deploymentEdits are patches of the deployment, with the deltas that each must give.
var deploymentEdits = map[string]struct {
	patch  string
	deltas []string
}{
	"a value":              {setImage, []string{`web.image "web:1" "web:2"`}},
	"a number":             {`{spec: {replicas: 0}}`, []string{`spec.replicas 3 0`}},
	"a value of an item":   {setEnv("B", "c"), []string{`web.env[name=B].value "b" "c"`}},
	"a list without keys":  {inContainer(`args: [b, a]`), []string{`web.args ["a","b"] ["b","a"]`}},
	"the first label":      {setLabel("tier"), []string{`metadata.labels.tier - "x"`}},
	"a new structure":      {addReadiness, []string{`web.readinessProbe.httpGet.port - 81`}},
	"a removed structure":  {inContainer(`livenessProbe: null`), []string{`web.livenessProbe.httpGet.port 80 -`}},
	"a removed map":        {removeLimits, []string{`web.resources.limits.cpu "250m" -`, `web.resources.limits.memory "2Gi" -`}},
	"a removed first item": {removeEnvA, []string{`web.env[name=A].name "A" -`, `web.env[name=A].value "a" -`}},
	"a removed list": {removeAllEnv, []string{
		`web.env[name=B].name "B" -`, `web.env[name=B].value "b" -`, `web.env[name=A].name "A" -`, `web.env[name=A].value "a" -`,
	}},
	"an item between two": {
		jsonPatch("add", container+"/env/1", `value: {name: C, value: c}`),
		[]string{`web.env[name=C].name - "C"`, `web.env[name=C].value - "c"`},
	},
	"two items before the others": {
		jsonPatch("replace", container+"/env", `value: [{name: D}, {name: C}, {name: A, value: a}, {name: B, value: b}]`),
		[]string{`web.env[name=D].name - "D"`, `web.env[name=C].name - "C"`},
	},
	"a new container": {addSidecar, []string{
		`spec.template.spec.containers[name=proxy].image - "proxy:1"`, `spec.template.spec.containers[name=proxy].name - "proxy"`,
	}},
	"a port that differs in its protocol": {
		jsonPatch("add", container+"/ports/-", `value: {containerPort: 80, protocol: UDP}`),
		[]string{`web.ports[containerPort=80,protocol=UDP].containerPort - 80`, `web.ports[containerPort=80,protocol=UDP].protocol - "UDP"`},
	},
	"a renumbered port": {
		jsonPatch("replace", container+"/ports/0/containerPort", `value: 81`),
		[]string{`web.ports[containerPort=80].containerPort 80 -`, `web.ports[containerPort=81].containerPort - 81`},
	},
	"reordered items": {swapEnv, []string{`web.env [{"name":"A"},{"name":"B"}] [{"name":"B"},{"name":"A"}] (order)`}},
}

func TestDeltasOfAnEdit(t *testing.T) {
	for name, c := range deploymentEdits {
		t.Run(name, func(t *testing.T) {
			edit := startDeployment(t).edit(c.patch)
			if diff := gocmp.Diff(c.deltas, spellDeltas(edit.Deltas)); diff != "" {
				t.Errorf("deltas (-want +got):\n%s", diff)
			}
			for _, d := range edit.Deltas {
				if held, holds := edit.Before.Holds()(d), edit.After.Holds()(d); held || !holds {
					t.Errorf("%s: held before = %t, after = %t", d.Path, held, holds)
				}
			}
		})
	}
}

func TestHoldsAfterALaterEdit(t *testing.T) {
	for name, c := range map[string]struct {
		first, later string
		want         bool
	}{
		"another field changes":                  {setImage, setEnv("A", "z"), true},
		"the value changes again":                {setImage, inContainer(`image: "web:3"`), false},
		"its item moves":                         {setEnv("A", "z"), swapEnv, true},
		"its item goes":                          {setEnv("A", "z"), removeEnvA, false},
		"a removed item is back":                 {removeEnvA, setEnv("A", "z"), false},
		"the list of a removed item goes":        {removeEnvA, removeAllEnv, true},
		"a label comes beside the first":         {setLabel("a"), setLabel("b"), true},
		"an item comes between reordered ones":   {swapEnv, jsonPatch("add", container+"/env/1", `value: {name: C}`), true},
		"one of the reordered items goes":        {swapEnv, removeEnvA, true},
		"the reordered items are put back again": {swapEnv, swapEnv, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := startDeployment(t)
			deltas := s.edit(c.first).Deltas
			holds := s.edit(c.later).After.Holds()
			if got := !slices.ContainsFunc(deltas, func(d object.Delta) bool { return !holds(d) }); got != c.want {
				t.Errorf("holds %q = %t, want %t", spellDeltas(deltas), got, c.want)
			}
		})
	}
}

func TestHoldsOfTheObjectItself(t *testing.T) {
	var absent *object.Object
	edit := startDeployment(t).edit(removeEnvA)
	for _, exists := range []bool{true, false} {
		d := object.Existence(exists)
		if live, gone := edit.After.Holds()(d), absent.Holds()(d); live != exists || gone == exists {
			t.Errorf("Existence(%t): a live object holds it = %t, an absent one = %t", exists, live, gone)
		}
	}
	if absent.Holds()(edit.Deltas[0]) {
		t.Error("an absent object holds the removal of a field")
	}
}

func TestTouchesAndReplaces(t *testing.T) {
	for name, c := range map[string]struct {
		first, later string
		// touches is for any two of their deltas, and replaces for all of the first's.
		touches, replaces bool
	}{
		"one value twice":                  {setImage, inContainer(`image: "web:3"`), true, true},
		"two fields of a container":        {setImage, inContainer(`args: [c]`), false, false},
		"two items":                        {setEnv("A", "z"), setEnv("B", "z"), false, false},
		"two new items":                    {setEnv("C", "z"), setEnv("D", "z"), false, false},
		"the first label and a second":     {setLabel("a"), setLabel("b"), false, false},
		"a value, and then its item goes":  {setEnv("A", "z"), removeEnvA, true, true},
		"a new container, and a field":     {addSidecar, setSidecarArg, true, false},
		"a new structure, and a field":     {addReadiness, inContainer(`readinessProbe: {periodSeconds: 3}`), true, false},
		"a removed item comes back":        {removeEnvA, setEnv("A", "z"), true, true},
		"an order, and an item's value":    {swapEnv, setEnv("A", "z"), false, false},
		"an item's value, and an order":    {setEnv("A", "z"), swapEnv, false, false},
		"an order twice":                   {swapEnv, swapEnv, true, true},
		"one limit, and then all of them":  {inContainer(`resources: {limits: {cpu: 1}}`), removeLimits, true, true},
		"all limits, and then one of them": {removeLimits, inContainer(`resources: {limits: {cpu: 1}}`), true, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := startDeployment(t)
			first, later := s.edit(c.first).Deltas, s.edit(c.later).Deltas
			touches, replaces := false, true
			for _, d := range first {
				touches = touches || slices.ContainsFunc(later, d.Touches)
				replaces = replaces && slices.ContainsFunc(later, func(l object.Delta) bool { return l.Replaces(d) })
				for _, l := range later {
					if d.Touches(l) != l.Touches(d) {
						t.Errorf("only one of %s and %s touches the other", d.Path, l.Path)
					}
				}
			}
			if touches != c.touches || replaces != c.replaces {
				t.Errorf("%q and then %q: touches = %t, replaces = %t; want %t, %t", spellDeltas(first), spellDeltas(later), touches, replaces, c.touches, c.replaces)
			}
		})
	}
}

func TestADeletionReplacesEveryField(t *testing.T) {
	d, deletion := startDeployment(t).edit(setImage).Deltas[0], object.Existence(false)
	if !deletion.Replaces(d) || d.Replaces(deletion) || !d.Touches(deletion) {
		t.Errorf("replaces = %t, is replaced = %t, touches = %t", deletion.Replaces(d), d.Replaces(deletion), d.Touches(deletion))
	}
}

func TestDeltasAt(t *testing.T) {
	s := startDeployment(t)
	var paths []object.Path
	for _, patch := range []string{setImage, inContainer(`args: null`), `{spec: {paused: true}}`} {
		paths = append(paths, s.edit(patch).Deltas[0].Path)
	}
	live := s.edit(setEnv("A", "z")).After
	deltas := live.DeltasAt(s.manifest, paths)
	want := []string{`web.image "web:1" "web:2"`, `web.args ["a","b"] -`, `spec.paused - true`}
	if diff := gocmp.Diff(want, spellDeltas(deltas)); diff != "" {
		t.Errorf("deltas (-want +got):\n%s", diff)
	}
	s.wantWritten(object.Edit{Deltas: deltas}.Onto(live, nil), `add spec.paused true`, `remove web.args ["a","b"]`, `set web.image "web:1" "web:2"`)
}
