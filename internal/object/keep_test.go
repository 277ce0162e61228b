package object_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/object"
)

const flux = "kustomize-controller"

// put replaces the object with one of its states. The server keeps the managedFields that it is given.
func (r *remote) put(o *object.Object) *object.Object {
	r.t.Helper()
	doc := parse(r.t, string(o.JSON()))
	doc["apiVersion"], doc["kind"] = r.typ.APIVersion(), r.typ.Kind
	return r.decode(r.send(api.RESTClient().Put().SetHeader("Content-Type", "application/json").Body(encode(r.t, doc)), flux, r.name))
}

// wouldReplace and wouldApply return an applier's write as admission sees it.
func (r *remote) wouldReplace(doc object.Fields) *object.Object {
	r.t.Helper()
	request := api.RESTClient().Put().Param("dryRun", "All").SetHeader("Content-Type", "application/json").Body(encode(r.t, doc))
	return r.decode(r.send(request, flux, r.name))
}

func (r *remote) wouldApply(doc object.Fields) *object.Object {
	r.t.Helper()
	request := api.RESTClient().Patch(types.ApplyYAMLPatchType).Param("force", "true").Param("dryRun", "All").Body(encode(r.t, doc))
	return r.decode(r.send(request, flux, r.name))
}

// committed returns the manifest as it is after a patch.
func committed(t *testing.T, patch string) object.Fields {
	s := startDeployment(t)
	doc := s.rules.Document(s.edit(patch).After)
	delete(metadata(doc), "namespace")
	return doc
}

// However a Deployment is edited, a write of the manifest that it had leaves it as it is.
// A failure prints its seed, and -rapid.seed tries another.
func TestKeepProperties(t *testing.T) {
	rules := rules(t, object.Ignore{})
	rapid.Check(t, func(t *rapid.T) {
		doc := drawDeployment(t, nil)
		r := place(t, doc)
		live, edited := r.create(flux, doc), doc
		var edits [][]object.Delta
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			edited = drawDeployment(t, edited)
			next := r.decode(r.send(api.RESTClient().Put().SetHeader("Content-Type", "application/json").Body(encode(t, edited)), "bob", r.name))
			edit, _ := rules.Edit(live, next)
			t.Logf("deltas:\n%s", strings.Join(spellDeltas(edit.Deltas), "\n"))
			live, edits = next, append(edits, edit.Deltas)
		}
		want := r.content()
		amended, _ := rules.Keep(live, r.wouldReplace(doc), edits)
		r.put(amended)
		wantFields(t, "the object after the amended write", want, r.content())
	})
}

// Whatever else a commit changes, an amendment keeps the applier's own metadata, and brings no value of its own.
func TestKeepOnlyMakesAWriteChangeLess(t *testing.T) {
	rules := rules(t, object.Ignore{})
	rapid.Check(t, func(t *rapid.T) {
		doc := drawDeployment(t, nil)
		r := place(t, doc)
		before := r.create(flux, doc)
		live := r.decode(r.send(api.RESTClient().Put().SetHeader("Content-Type", "application/json").Body(encode(t, drawDeployment(t, doc))), "bob", r.name))
		edit, _ := rules.Edit(before, live)
		commit := drawDeployment(t, doc)
		stamps := object.Fields{"kubectl.kubernetes.io/last-applied-configuration": "{}", "argocd.argoproj.io/tracking-id": "shop"}
		metadata(commit)["annotations"] = stamps
		write := r.wouldReplace(commit)
		amended, _ := rules.Keep(live, write, [][]object.Delta{edit.Deltas})
		wantFields(t, "annotations", stamps, metadata(parse(t, string(amended.JSON())))["annotations"].(object.Fields))
		for _, change := range object.Diff(r.typ, rules.Document(write), rules.Document(amended)) {
			was, _ := change.Path.Get(live.Content())
			if change.New != nil && object.IsScalar(change.New) && !object.Equal(change.New, was) {
				t.Errorf("%s is amended to %v, and is %v live", change.Path, change.New, was)
			}
		}
	})
}

func TestKeepATopLevelField(t *testing.T) {
	s := &series{remote: place(t, parse(t, configMap)), rules: rules(t, object.Ignore{})}
	s.last = s.create(flux, s.manifest)
	edit := s.edit("{data: null}")
	metadata(s.manifest)["annotations"] = object.Fields{"argocd.argoproj.io/tracking-id": "shop"}
	amended, _ := s.rules.Keep(edit.After, s.wouldReplace(s.manifest), [][]object.Delta{edit.Deltas})
	wantFields(t, "the amended write", parse(t, "metadata: {annotations: {argocd.argoproj.io/tracking-id: shop}}"), amended.Content())
}

// Argo CD first adds to a Role whatever Git grants beyond the live one.
func TestKeepFromAUnionOfRules(t *testing.T) {
	role := func(rules string) object.Fields {
		return parse(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}, rules: ["+rules+"]}")
	}
	const get, both = "{apiGroups: [''], resources: [pods], verbs: [get]}", "{apiGroups: [''], resources: [pods], verbs: [get, delete]}"
	s := &series{remote: place(t, role(both)), rules: rules(t, object.Ignore{})}
	s.last = s.create("argocd-controller", s.manifest)
	edit := s.edit("{rules: [" + get + "]}")
	union := api.RESTClient().Put().Param("dryRun", "All").SetHeader("Content-Type", "application/json").
		Body(encode(t, role(get+", {apiGroups: [''], resources: [pods], verbs: [delete]}")))
	amended, _ := s.rules.Keep(edit.After, s.decode(s.send(union, "argocd-application-controller", s.name)), [][]object.Delta{edit.Deltas})
	wantFields(t, "the Role", s.rules.Document(edit.After), s.rules.Document(amended))
}

func TestKeepBesideACommit(t *testing.T) {
	for name, c := range map[string]struct {
		edit, commit string
		// want is what the amended write changes of the live object.
		want []string
	}{
		"another field":    {setImage, setEnv("A", "z"), []string{`web.env[name=A].value "a" "z"`}},
		"a third value":    {setImage, inContainer(`image: "web:3"`), []string{`web.image "web:2" "web:3"`}},
		"the same value":   {setImage, setImage, nil},
		"another item":     {removeEnvA, setEnv("B", "z"), []string{`web.env[name=B].value "b" "z"`}},
		"another leaf":     {inContainer(`args: [a, c]`), inContainer(`args: [z, a, b]`), []string{`web.args ["a","c"] ["z","a","c"]`}},
		"the same leaf":    {inContainer(`args: [a, c]`), inContainer(`args: [a, z]`), []string{`web.args ["a","c"] ["a","z"]`}},
		"the removed item": {removeEnvA, setEnv("A", "z"), []string{`web.env[name=A].name - "A"`, `web.env[name=A].value - "z"`}},
		"the list's other items": {setEnv("C", "c"), removeAllEnv, []string{
			`web.env[name=B].name "B" -`, `web.env[name=B].value "b" -`, `web.env[name=A].name "A" -`, `web.env[name=A].value "a" -`,
		}},
		"the edited structure": {inContainer(`livenessProbe: {initialDelaySeconds: 5}`), inContainer(`livenessProbe: null`), []string{
			`web.livenessProbe.httpGet.port 80 -`, `web.livenessProbe.initialDelaySeconds 5 -`,
		}},
		"one half of the edit": {
			inContainer(`env: [{name: A, value: null, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]`), setEnv("A", "z"),
			[]string{`web.env[name=A].value - "z"`, `web.env[name=A].valueFrom.fieldRef.fieldPath "metadata.name" -`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startDeployment(t)
			edit := s.edit(c.edit)
			amended, _ := s.rules.Keep(edit.After, s.wouldReplace(committed(t, c.commit)), [][]object.Delta{edit.Deltas})
			written, _ := s.rules.Edit(edit.After, s.put(amended))
			if diff := cmp.Diff(c.want, spellDeltas(written.Deltas)); diff != "" {
				t.Errorf("the write changes (-want +got):\n%s", diff)
			}
		})
	}
}

// An applier removes only what it owns, so a field that was kept must stay its own.
func TestAKeptFieldKeepsItsOwners(t *testing.T) {
	for _, addition := range []string{setEnv("C", "c"), addSidecar, setLabel("tier"), addReadiness} {
		s := &series{remote: place(t, parse(t, deployment)), rules: rules(t, object.Ignore{})}
		before := s.apply(flux, s.manifest)
		live := s.apply(flux, committed(t, addition)) // as after Flux has taken over kubectl's fields
		edit, _ := s.rules.Edit(before, live)
		amended, kept := s.rules.Keep(live, s.wouldApply(s.manifest), [][]object.Delta{nil, edit.Deltas})
		if stored := s.put(amended); !slices.Equal(kept, []int{1}) || !stored.SameContent(live) {
			t.Fatalf("%s: kept the edits %v, and the object is %s", addition, kept, stored.JSON())
		}
		wantFields(t, "after an apply that is not amended", s.rules.Document(before), s.rules.Document(s.apply(flux, s.manifest)))
	}
}

func TestAKeptValueStaysThePersons(t *testing.T) {
	s := &series{remote: place(t, parse(t, deployment)), rules: rules(t, object.Ignore{})}
	s.last = s.apply(flux, s.manifest)
	edit := s.edit(setImage)
	amended, _ := s.rules.Keep(edit.After, s.wouldApply(s.manifest), [][]object.Delta{edit.Deltas})
	if writer := s.rules.Writers(object.Applier{Tool: fluxtool.Tool}, amended)(edit.Deltas[0].Path); writer != object.ByPerson {
		t.Errorf("the image is not the person's in %s", amended.JSON())
	}
}
