package folder_test

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/snapshot"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// world is a repository, and a cluster to which its overlay was applied.
type world struct {
	*repository
	objects map[object.ID]object.Fields
	// order is that of creation, and versions are the resource versions.
	order    []object.ID
	versions map[object.ID]int
	clock    int
	// down is set while the folder hears nothing.
	down bool
	// pared edits are written from their deltas alone, as after a restart.
	pared bool
}

// newWorld applies and adopts the overlay prod.
func newWorld(t tester, content files) *world {
	w := &world{repository: open(t, "prod", content), objects: map[object.ID]object.Fields{}, versions: map[object.ID]int{}, down: true}
	w.apply()
	if v := w.restart(); v.Changed || problems(v) != nil || v.Absent != nil {
		t.Fatalf("adoption gave %+v", v)
	}
	return w
}

func (w *world) build(dir string) map[object.ID]object.Fields {
	w.t.Helper()
	result, err := build.NewBuilder(renderer).Build(w.dir, dir)
	check(w.t, err)
	objects := map[object.ID]object.Fields{}
	for _, o := range result.Objects {
		objects[place(o.Fields)] = o.Fields
	}
	return objects
}

func (w *world) copyOf(id object.ID) object.Fields {
	return parse(w.t, string(encode(w.t, w.objects[id])))
}

func (w *world) state(id object.ID) *object.Object {
	if w.objects[id] == nil {
		return nil
	}
	o := decode(w.t, w.objects[id])
	o.ResourceVersion = strconv.Itoa(w.versions[id])
	return o
}

// put writes an object to the cluster, or deletes it for nil.
func (w *world) put(id object.ID, fields object.Fields) model.Verdict {
	before := w.state(id)
	if w.objects[id] = fields; fields == nil {
		delete(w.objects, id)
		w.order = slices.DeleteFunc(w.order, func(other object.ID) bool { return other == id })
	} else if before == nil {
		w.order = append(w.order, id)
	}
	w.clock++
	w.versions[id] = w.clock
	edit, changed := w.config.Rules.Edit(before, w.state(id))
	if w.down || !changed {
		return model.Verdict{}
	}
	if w.pared && edit.Before != nil && edit.After != nil {
		edit = edit.Onto(edit.Before, nil)
	}
	defer w.commit()
	return w.writeEdit(edit)
}

// apply is kubectl apply -k, which prunes nothing.
func (w *world) apply() (all model.Verdict) {
	rendered := w.build(w.config.Path)
	for _, id := range slices.SortedFunc(maps.Keys(rendered), object.ID.Compare) {
		if !object.Equal(w.objects[id], rendered[id]) {
			all = join(all, w.put(id, rendered[id]))
		}
	}
	return all
}

func (w *world) restart() (all model.Verdict) {
	w.reopen()
	w.down = false
	var snapshots []snapshot.Snapshot
	for _, kind := range slices.Sorted(maps.Keys(types)) {
		for _, in := range []string{namespace, "far"} {
			s := snapshotOf(kind)
			if types[kind].Namespaced {
				s.Scope.Namespace = in
			}
			for _, id := range w.order {
				if id.Kind == kind && id.Namespace == s.Scope.Namespace {
					s.Contents.Objects = append(s.Contents.Objects, w.state(id))
				}
			}
			snapshots = append(snapshots, s)
		}
	}
	for _, v := range w.Snapshots(snapshots, false, nil) {
		all = join(all, v)
	}
	w.commit()
	return all
}

func join(a, b model.Verdict) model.Verdict {
	return model.Verdict{
		Changed: a.Changed || b.Changed, Refused: append(a.Refused, b.Refused...),
		Diverged: append(a.Diverged, b.Diverged...), Absent: append(a.Absent, b.Absent...),
	}
}

var hashSuffix = regexp.MustCompile(`-[2456789bcdfghkmt]{10}"`)

// rendersLive checks that the overlay renders just what is live, hashes aside.
// Of several generations, one must be rendered.
func (w *world) rendersLive() {
	w.t.Helper()
	unhashed := func(fields object.Fields) (object.ID, object.Fields) {
		fields = parse(w.t, hashSuffix.ReplaceAllString(string(encode(w.t, fields)), `-HASH"`))
		return place(fields), fields
	}
	generations := map[object.ID][]object.Fields{}
	for _, fields := range w.objects {
		id, fields := unhashed(fields)
		generations[id] = append(generations[id], fields)
	}
	for _, fields := range w.build(w.config.Path) {
		id, fields := unhashed(fields)
		if !slices.ContainsFunc(generations[id], func(live object.Fields) bool { return w.isSame(fields, live) }) {
			w.t.Fatalf("%s renders as\n%s\nbut is live as\n%s", id, encode(w.t, fields), encode(w.t, generations[id]))
		}
		delete(generations, id)
	}
	for id := range generations {
		w.t.Fatalf("%s is live, but is not rendered", id)
	}
}

// isSame reports whether two manifests give one object. The server reads its own kinds into
// Go types, in which an empty list or map is the same as none.
func (w *world) isSame(a, b object.Fields) bool {
	if len(object.Diff(types[a["kind"].(string)], a, b)) == 0 {
		return true
	}
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	typedA, _, errA := decoder.Decode(encode(w.t, a), nil, nil)
	typedB, _, errB := decoder.Decode(encode(w.t, b), nil, nil)
	return errA == nil && errB == nil && equality.Semantic.DeepEqual(typedA, typedB)
}
