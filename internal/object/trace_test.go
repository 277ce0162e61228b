package object_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/object"
)

// contest is an object that an applier and people both write.
type contest struct {
	*remote
	applier object.Applier
	rules   *object.Rules
	// sync applies a manifest as the applier does.
	sync func(c *contest, doc object.Fields) *object.Object
	// serverSide is set if that is a server-side apply.
	serverSide bool
	// oneSecond shows every write as made in the same second.
	oneSecond bool
	last      *object.Object
}

var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

const (
	fluxName    = "kustomize-controller"
	argoName    = "argocd-controller"
	lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
)

func setIn(doc object.Fields, section, key, value string) {
	if metadata(doc)[section] == nil {
		metadata(doc)[section] = object.Fields{}
	}
	metadata(doc)[section].(object.Fields)[key] = value
}

func syncFlux(c *contest, doc object.Fields) *object.Object {
	setIn(doc, "labels", "kustomize.toolkit.fluxcd.io/name", c.applier.Name)
	setIn(doc, "labels", "kustomize.toolkit.fluxcd.io/namespace", c.applier.Namespace)
	return c.apply(fluxName, doc)
}

func (c *contest) track(doc object.Fields) {
	setIn(doc, "annotations", "argocd.argoproj.io/tracking-id", c.applier.Name+":"+c.typ.Group+"/"+c.typ.Kind+":"+c.namespace+"/"+c.name)
}

func syncArgoServerSide(c *contest, doc object.Fields) *object.Object {
	c.track(doc)
	return c.apply(argoName, doc)
}

// syncArgoClientSide removes only the keys of data that its last manifest had.
func syncArgoClientSide(c *contest, doc object.Fields) *object.Object {
	c.track(doc)
	setIn(doc, "annotations", lastApplied, string(encode(c.t, doc)))
	if c.last == nil {
		return c.create(argoName, doc)
	}
	annotations, _ := metadata(parse(c.t, string(c.raw())))["annotations"].(object.Fields)
	if record, recorded := annotations[lastApplied].(string); recorded {
		earlier, _ := parse(c.t, record)["data"].(object.Fields)
		for key := range earlier {
			if data := doc["data"].(object.Fields); data[key] == nil {
				data[key] = nil
			}
		}
	}
	return c.patch(argoName, string(encode(c.t, doc)))
}

func withEachApplier(t *testing.T, manifest string, test func(c *contest)) {
	flux := object.Applier{Tool: fluxtool.Tool, Namespace: "flux-system", Name: "shop"}
	argo := object.Applier{Tool: argotool.Tool, Namespace: "argocd", Name: "shop"}
	for name, c := range map[string]*contest{
		"flux":             {applier: flux, sync: syncFlux, serverSide: true},
		"argo server-side": {applier: argo, sync: syncArgoServerSide, serverSide: true},
		"argo client-side": {applier: argo, sync: syncArgoClientSide},
	} {
		t.Run(name, func(t *testing.T) {
			c.remote, c.rules = place(t, parse(t, manifest)), rules(t, object.Ignore{}).WithApplier(c.applier)
			test(c)
		})
	}
}

func (c *contest) synced(manifest string) *object.Object { return c.sync(c, parse(c.t, manifest)) }

// want checks who made a new state, and that its values tell it from the last one.
func (c *contest) want(writer object.Writer, next *object.Object, paths ...string) object.Edit {
	c.t.Helper()
	next = c.seen(next)
	edit, ok := c.rules.Edit(c.last, next)
	if !ok {
		c.t.Fatalf("the write is no edit")
	}
	if edit.Trace.Writer != writer {
		c.t.Errorf("Writer = %d, want %d", edit.Trace.Writer, writer)
	}
	var got []string
	for _, v := range edit.Deltas {
		got = append(got, v.Path.String())
		if held, holds := c.last.Holds()(v), next.Holds()(v); held || !holds {
			c.t.Errorf("%s: held before = %t, after = %t", v.Path, held, holds)
		}
	}
	if diff := cmp.Diff(paths, got); len(paths) > 0 && diff != "" {
		c.t.Errorf("values (-want +got):\n%s", diff)
	}
	c.last = next
	return edit
}

func (c *contest) wantNoEdit(next *object.Object) {
	c.t.Helper()
	if next = c.seen(next); next.ResourceVersion == c.last.ResourceVersion {
		c.t.Fatalf("the write changed nothing")
	}
	if edit, ok := c.rules.Edit(c.last, next); ok {
		c.t.Errorf("the write is an edit: %+v", edit.Trace)
	}
	c.last = next
}

// rewrite changes the entries of managedFields, as any client may. The server
// ignores a write that changes only their times, so a label comes and goes.
func (c *contest) rewrite(change func(entries []any) []any) {
	c.t.Helper()
	entries := change(metadata(parse(c.t, string(c.raw())))["managedFields"].([]any))
	c.patch("test", string(encode(c.t, object.Fields{"metadata": object.Fields{"managedFields": entries, "labels": object.Fields{"test": "test"}}})))
	c.wantNoEdit(c.patch("test", `{metadata: {labels: {test: null}}}`))
}

func backdate(entries []any) []any {
	for _, entry := range entries {
		if entry := entry.(object.Fields); entry["time"] != nil {
			entry["time"] = longAgo.Format(time.RFC3339)
		}
	}
	return entries
}

// age makes every write so far an old one, so that the next shows in its entry's time.
func (c *contest) age() {
	c.t.Helper()
	c.rewrite(backdate)
}

// seen returns the latest state as the test should see it.
func (c *contest) seen(latest *object.Object) *object.Object {
	if !c.oneSecond {
		return latest
	}
	doc := parse(c.t, string(c.raw()))
	backdate(metadata(doc)["managedFields"].([]any))
	return c.decode(encode(c.t, doc))
}

// onceApplied runs a test with writes that move their entries' times, and with writes that do not.
func onceApplied(t *testing.T, manifest string, test func(c *contest)) {
	for name, oneSecond := range map[string]bool{"over time": false, "in one second": true} {
		t.Run(name, func(t *testing.T) {
			withEachApplier(t, manifest, func(c *contest) {
				c.oneSecond = oneSecond
				c.want(object.ByApplier, c.synced(manifest))
				c.age()
				test(c)
			})
		})
	}
}

// unmarked is the writer found when a person removes one of the applier's fields.
func (c *contest) unmarked() object.Writer {
	if c.serverSide {
		return object.ByEither
	}
	return object.ByPerson // a client-side apply would have changed its record
}

// removal is the writer of an apply that only removes.
func (c *contest) removal() object.Writer {
	if c.serverSide && c.oneSecond {
		return object.ByEither
	}
	return object.ByApplier
}

func TestTraceOfChangedValues(t *testing.T) {
	onceApplied(t, deployment, func(c *contest) {
		const image = `{spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}}`
		made := c.want(object.ByPerson, c.patch("kubectl-edit", image), web+".image")
		if made.Trace.Time.IsZero() {
			c.t.Errorf("a person's edit has no time")
		}
		c.age()
		c.want(object.ByApplier, c.synced(deployment), web+".image")
		if c.last.Holds()(made.Deltas[0]) || !c.applier.Owns(c.last, made.Deltas[0].Path) {
			c.t.Errorf("the applier has not overwritten the image")
		}

		// A person's undo gives the same content as the applier's.
		c.age()
		c.want(object.ByPerson, c.patch("kubectl-edit", image))
		c.age()
		c.want(object.ByPerson, c.patch("kubectl-edit", edited(image, "web:2", "web:1")), web+".image")
		if c.applier.Owns(c.last, made.Deltas[0].Path) {
			c.t.Errorf("the applier owns a person's image")
		}
	})
}

func TestTraceOfScaling(t *testing.T) {
	onceApplied(t, deployment, func(c *contest) {
		c.want(object.ByPerson, c.patch("kubectl", `{spec: {replicas: 5}}`, "scale"), "spec.replicas")
		c.want(object.ByPerson, c.patch("kubectl", `{spec: {replicas: 0}}`, "scale"), "spec.replicas")
		c.want(object.ByApplier, c.synced(deployment), "spec.replicas")
	})
}

func TestTraceOfRemovals(t *testing.T) {
	without := edited(configMap, `, b: ""`, "")
	onceApplied(t, configMap, func(c *contest) {
		if made := c.want(c.unmarked(), c.patch("kubectl-edit", `{data: {b: null}}`), "data.b"); made.Deltas[0].To != nil {
			c.t.Errorf("a removed field has a value")
		}
		c.want(object.ByApplier, c.synced(configMap), "data.b")
		c.age()
		c.want(c.removal(), c.synced(without), "data.b")

		c.want(object.ByPerson, c.patch("kubectl-edit", `{data: {c: c}}`), "data.c")
		c.want(object.ByPerson, c.patch("kubectl-edit", `{data: {c: null}}`), "data.c")
	})
}

// Applying the commit that mirrors an edit changes who owns the field, and nothing else.
func TestApplyOfAMirroredEdit(t *testing.T) {
	onceApplied(t, configMap, func(c *contest) {
		c.want(object.ByPerson, c.patch("kubectl-edit", `{data: {c: c}}`))
		c.age()
		c.wantNoEdit(c.synced(edited(configMap, `b: ""`, `b: "", c: c`)))
		c.want(object.ByPerson, c.patch("kubectl-edit", `{data: {c: null}}`), "data.c")
	})
}

// Flux reverts an added field in two steps: it takes over kubectl's entry, and then applies.
func TestTraceOfATakeover(t *testing.T) {
	onceApplied(t, configMap, func(c *contest) {
		if c.applier.Tool != fluxtool.Tool {
			return
		}
		added := c.want(object.ByPerson, c.patch("kubectl-edit", `{data: {c: c}}`), "data.c")
		c.rewrite(func(entries []any) []any {
			own := entries[0].(object.Fields) // applies are sorted first
			own["fieldsV1"].(object.Fields)["f:data"].(object.Fields)["f:c"] = object.Fields{}
			return entries[:1]
		})
		if !c.applier.MayHaveWritten(c.last, longAgo) || c.applier.MayHaveWritten(c.last, longAgo.Add(time.Second)) {
			c.t.Errorf("a takeover has moved the time of the last write")
		}
		c.want(c.removal(), c.synced(configMap), "data.c")
		if !c.applier.MayHaveWritten(c.last, added.Trace.Time) {
			c.t.Errorf("the apply is before the edit at %s", added.Trace.Time)
		}
	})
}

// Under Replace=true, Argo CD creates and puts objects under its program's name.
func TestTraceOfAReplacement(t *testing.T) {
	const replacer = "argocd-application-controller"
	c := &contest{applier: object.Applier{Tool: argotool.Tool, Namespace: "argocd", Name: "shop"}, remote: place(t, parse(t, configMap))}
	c.rules = rules(t, object.Ignore{}).WithApplier(c.applier)
	replace := func() *object.Object {
		return c.decode(c.send(api.RESTClient().Put().Body(encode(t, c.manifest)), replacer, c.name))
	}
	c.track(c.manifest)
	c.want(object.ByApplier, c.create(replacer, c.manifest))
	c.want(object.ByPerson, c.patch("kubectl-edit", `{data: {b: b}}`), "data.b")
	c.want(object.ByApplier, replace(), "data.b")

	c.age()
	added := c.want(object.ByPerson, c.patch("kubectl-edit", `{data: {c: c}}`), "data.c")
	c.want(object.ByEither, replace(), "data.c")
	if !c.applier.MayHaveWritten(c.last, added.Trace.Time) {
		t.Error("a replacement that only removes is ruled out by its time")
	}
}

func TestAdoptionKeepsTheValuesOfANewObject(t *testing.T) {
	for _, manifest := range []string{configMap, deployment, service, widget} {
		withEachApplier(t, manifest, func(c *contest) {
			created := c.want(object.ByPerson, c.create("kubectl-create", c.manifest))
			if c.applier.Stamps(c.last) || c.applier.Wrote(c.last) || len(created.Deltas) == 0 {
				t.Errorf("a person's object has the applier's marks, or no values: %+v", created)
			}
			c.wantNoEdit(c.synced(manifest))
			if !c.applier.Stamps(c.last) || !c.applier.Wrote(c.last) {
				t.Errorf("an adopted object lacks the applier's marks")
			}
			other := c.applier
			if other.Name = "blog"; other.Stamps(c.last) {
				t.Errorf("it has the stamp of another applier")
			}
			for _, v := range created.Deltas {
				if !c.last.Holds()(v) {
					t.Errorf("adoption has changed %s", v.Path)
				}
			}
		})
	}
}

func TestTraceOfListItems(t *testing.T) {
	const env = web + ".env"
	onceApplied(t, deployment, func(c *contest) {
		c.want(object.ByPerson, c.patch("kubectl-edit", `[{op: add, path: `+container+`/env/-, value: {name: C, value: c}}]`),
			env+"[name=C].name", env+"[name=C].value")
		c.want(object.ByPerson, c.patch("kubectl-edit", `[{op: add, path: `+container+`/args/-, value: c}]`), web+".args")
		c.want(object.ByPerson, c.patch("kubectl-edit", `[{op: remove, path: `+container+`/env/2}]`),
			env+"[name=C].name", env+"[name=C].value")
		c.want(object.ByApplier, c.synced(deployment), web+".args")

		// A new order changes no owner, and only a server-side apply moves its time for it.
		c.age()
		c.want(object.ByEither, c.patch("kubectl-edit", `[{op: move, from: `+container+`/env/1, path: `+container+`/env/0}]`), env)
		if c.serverSide {
			c.want(c.removal(), c.synced(deployment), env)
		} else {
			c.want(object.ByEither, c.synced(deployment), env)
		}
	})
}

func TestMarksOfAnApplier(t *testing.T) {
	flux, argo := object.Applier{Tool: fluxtool.Tool, Namespace: "ns", Name: "shop"}, object.Applier{Tool: argotool.Tool, Namespace: "ns", Name: "shop"}
	marks := map[string]func(object.Applier, *object.Object) bool{
		"stamps": object.Applier.Stamps, "recreates": object.Applier.Recreates, "disposes": object.Applier.Disposes,
		"spares": object.Applier.Spares,
	}
	for _, test := range []struct {
		applier        object.Applier
		metadata, want string
	}{
		{flux, `labels: {kustomize.toolkit.fluxcd.io/name: shop, kustomize.toolkit.fluxcd.io/namespace: other}`, ""},
		{flux, `labels: {kustomize.toolkit.fluxcd.io/force: Enabled}`, "recreates"},
		{flux, `annotations: {kustomize.toolkit.fluxcd.io/force: enabled, helm.sh/hook: test}`, "recreates"},
		{flux, `annotations: {kustomize.toolkit.fluxcd.io/prune: Disabled}`, "spares"},
		{argo, `annotations: {argocd.argoproj.io/sync-options: Prune=false}`, "spares"},
		{argo, `labels: {app.kubernetes.io/instance: shop}`, "stamps"},
		{argo, `annotations: {argocd.argoproj.io/tracking-id: "ns_shop:/ConfigMap:a/web"}`, "stamps"},
		{argo, `labels: {app.kubernetes.io/instance: shop}, annotations: {argocd.argoproj.io/tracking-id: "blog:/ConfigMap:a/web"}`, ""},
		{argo, `annotations: {argocd.argoproj.io/sync-options: "Force=true,Replace=true"}`, "recreates"},
		{argo, `annotations: {argocd.argoproj.io/hook: PreSync}`, "disposes"},
		{object.Applier{}, `labels: {app.kubernetes.io/instance: ""}`, ""},
	} {
		r := place(t, parse(t, strings.Replace(configMap, "name: web", "name: web, "+test.metadata, 1)))
		o := r.create("alice", r.manifest)
		for name, mark := range marks {
			if got := mark(test.applier, o); got != (name == test.want) {
				t.Errorf("%s, %s: %s = %t", test.applier, test.metadata, name, got)
			}
		}
	}
}

func TestHelmLeavesNoTraceOfARemovalOnTheClientSide(t *testing.T) {
	const manifest = `{apiVersion: v1, kind: ConfigMap, data: {a: "1", b: "1", c: "1"}, metadata: {name: web,
  labels: {helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: shop}}}`
	flux := object.Applier{Tool: fluxtool.Tool, Namespace: "flux-system", Name: "shop"}
	c := &contest{remote: place(t, parse(t, manifest)), rules: rules(t, object.Ignore{}).WithApplier(flux)}
	c.want(object.ByApplier, c.create("helm-controller", parse(t, manifest)))
	c.age()
	for _, write := range []struct {
		manager, data string
		by            object.Writer
		helm          bool
	}{
		{"helm-controller", "a: null", object.ByEither, true},
		{"helm", "b: rolled-back", object.ByPerson, true},
		{"kubectl-patch", "d: added", object.ByPerson, false},
		{"kubectl-patch", "d: null", object.ByPerson, false},
	} {
		if edit := c.want(write.by, c.patch(write.manager, "{data: {"+write.data+"}}")); edit.Trace.Helm != write.helm {
			t.Errorf("%+v gave %+v", write, edit.Trace)
		}
	}
	if by := c.rules.Writers(flux, c.last)(object.Path{{Key: "data"}, {Key: "b"}}); by != object.ByEither {
		t.Errorf("a snapshot would take the value of a rollback for that of %d", by)
	}
}
