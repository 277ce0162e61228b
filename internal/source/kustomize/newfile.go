package kustomize

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/workspace"
)

// patchForm is a kind of patch that an overlay may be given.
type patchForm struct {
	json bool
	// last patches are listed under transformers, where nothing overrides them.
	last bool
}

type patchKey struct {
	origin *build.Origin
	form   patchForm
}

// ownLastPatch matches the names that patchFile gives to last patches.
var ownLastPatch = regexp.MustCompile(`(^|/)patches/[^/]*\.last(\.ops)?(-[0-9]+)?\.yaml$`)

// patchFile is where a new patch goes, unless that is taken.
func (o *Overlay) patchFile(origin *build.Origin, form patchForm) string {
	name := source.Portable(strings.ToLower(origin.ID.Kind) + "-" + origin.ID.Name)
	if form.last {
		name += ".last"
	}
	if form.json {
		name += ".ops"
	}
	return path.Join(o.Dir, "patches", name+".yaml")
}

// freeName returns the name, with a number if something has it already.
func (d *draft) freeName(name string) string {
	entry, blocked, err := d.o.target.Work.Obstacle(path.Dir(name))
	if d.check(name, err); blocked {
		d.check(entry.Path, fmt.Errorf("a %s is where a new file needs a folder; move it", entry.Kind))
	}
	d.check(name, gitrepo.CheckPath(name))
	ext := path.Ext(name)
	for free, n := name, 2; ; n++ {
		_, exists, err := workspace.Lookup(d.o.target.Work, free)
		_, drafted := d.texts[free]
		d.check(free, err)
		if !exists && !drafted && d.sheets[sheetKey{file: free}] == nil && !d.o.target.Work.Clashes(free) && !build.IsKustomization(free) {
			return free
		}
		free = strings.TrimSuffix(name, ext) + "-" + strconv.Itoa(n) + ext
	}
}

// newPatch adds an empty patch for an object to the root, once in a draft.
func (d *draft) newPatch(origin *build.Origin, apiVersion any, form patchForm) *build.Patch {
	key := patchKey{origin, form}
	if d.patches[key] != nil {
		return d.patches[key]
	}
	if d.o.isRootless() {
		d.check(d.o.Dir, errors.New("the change needs a patch, and the folder has no kustomization that is applied; make the change in Git"))
		return &build.Patch{Text: workspace.Place{File: d.o.patchFile(origin, form)}}
	}
	root, id := d.o.view.Root(), origin.ID
	if origin.Namesake {
		id = origin.Entering
	}
	metadata := object.Fields{"name": id.Name}
	if id.Namespace != "" {
		metadata["namespace"] = id.Namespace
	}
	var content any = object.Fields{"apiVersion": apiVersion, "kind": id.Kind, "metadata": metadata}
	entry := object.Fields{}
	if form.json {
		content = []any{}
	}
	// Without a target, a patch fails the builds that lack its object, as the folder's own does one from the applier's components.
	if form.json || len(origin.Layers) > 0 && origin.Layers[0].Imposed {
		target := object.Fields{"kind": id.Kind, "name": id.Name}
		if origin.Namesake && id.Namespace != "" {
			target["namespace"] = id.Namespace
		}
		entry["target"] = target
	}
	name := d.freeName(d.o.patchFile(origin, form))
	p := &build.Patch{Text: workspace.Place{File: name}}
	if form.last {
		entry["apiVersion"], entry["kind"] = "builtin", "PatchTransformer"
		entry["metadata"] = object.Fields{"name": strings.TrimSuffix(path.Base(name), ".yaml")}
		p.Text = workspace.Place{File: name, Document: d.sheet(p.Text).add(entry)}.At("patch")
		d.push(root.At("transformers"), workspace.Relative(root.Dir, name))
	} else {
		entry["path"] = workspace.Relative(root.Dir, name)
		d.push(root.At("patches"), entry)
	}
	p.Position = d.sheet(p.Text).add(content)
	d.patches[key] = p
	return p
}

// addResource puts a document in a new file of the root, or after those of a
// file that the root lists already.
func (d *draft) addResource(name string, doc object.Fields) {
	// The MAC of a SOPS document covers its whole file.
	if id, _ := object.Identify(doc); id.IsSecret() || d.o.view.hasEncrypted(name) {
		name = d.freeName(name)
	}
	if d.o.isRootless() {
		if d.o.view.Inputs[name] != build.Resource && d.sheets[sheetKey{file: name}] == nil {
			name = d.freeName(name)
		}
		d.sheet(workspace.Place{File: name}).add(doc)
		return
	}
	root := d.o.view.Root()
	listed := func(entry any) bool { ref, _ := entry.(string); return path.Join(root.Dir, ref) == name }
	if _, exists, _ := workspace.Lookup(d.o.target.Work, name); (exists || d.sheets[sheetKey{file: name}] != nil) &&
		slices.ContainsFunc(object.AsList(d.get(root.At("resources"))), listed) && d.o.owns(name) {
		d.sheet(workspace.Place{File: name}).add(doc)
		return
	}
	name = d.freeName(name)
	d.sheet(workspace.Place{File: name}).add(doc)
	d.push(root.At("resources"), workspace.Relative(root.Dir, name))
}
