package mirror_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"backflow.dev/backflow/internal/actor"
	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// liveObject is an object of a target with an applier. It has managedFields as
// the API server keeps them, so that its edits get their real traces.
type liveObject struct {
	id      object.ID
	version int
	data    map[string]string
	// applied are the fields that the applier owns. The others belong to their managers, or else to kubectl.
	applied  map[string]bool
	managers map[string]string
	// applier is zero until one has written the object, or a person has copied its stamp.
	applier             object.Applier
	appliedAt, editedAt time.Time
	// release, unless it is empty, keeps the object on the applier's behalf.
	release string
}

func appliedLongAgo(id object.ID, a object.Applier) *liveObject {
	return &liveObject{
		id: id, version: 1, data: map[string]string{"x": "1"}, applied: map[string]bool{"x": true},
		applier: a, appliedAt: time.Unix(-3600, 0),
	}
}

func (s *session) state(o *liveObject) *object.Object {
	if o == nil {
		return nil
	}
	var entries []object.Fields
	own := func(manager, operation string, at time.Time, applied bool) {
		owned := object.Fields{}
		for key := range o.data {
			if o.applied[key] == applied && (applied || cmp.Or(o.managers[key], "kubectl-edit") == manager) {
				owned["f:"+key] = object.Fields{}
			}
		}
		if len(owned) > 0 || applied && !at.IsZero() {
			entries = append(entries, object.Fields{
				"manager": manager, "operation": operation, "apiVersion": "v1", "time": at.UTC().Format(time.RFC3339),
				"fieldsV1": object.Fields{"f:data": owned},
			})
		}
	}
	metadata := object.Fields{"name": o.id.Name, "resourceVersion": strconv.Itoa(o.version)}
	a := o.applier
	if o.release != "" {
		a.Tool, a.Name = a.Tool.Traits().Installer, o.release
	}
	switch a.Tool {
	case fluxtool.Releases:
		own("helm-controller", "Apply", o.appliedAt, true)
		metadata["labels"] = object.Fields{"helm.toolkit.fluxcd.io/name": a.Name, "helm.toolkit.fluxcd.io/namespace": a.Namespace}
	case fluxtool.Tool:
		own("kustomize-controller", "Apply", o.appliedAt, true)
		metadata["labels"] = object.Fields{"kustomize.toolkit.fluxcd.io/name": a.Name, "kustomize.toolkit.fluxcd.io/namespace": a.Namespace}
	case argotool.Tool:
		own("argocd-controller", "Apply", o.appliedAt, true)
		annotations := object.Fields{"argocd.argoproj.io/tracking-id": a.Name + ":/" + o.id.Kind + ":/" + o.id.Name}
		if metadata["annotations"] = annotations; o.id.Name == "hook" {
			annotations["argocd.argoproj.io/hook"] = "PreSync"
		}
	}
	for _, manager := range slices.Compact(append(slices.Sorted(maps.Values(o.managers)), "kubectl-edit")) {
		own(manager, "Update", o.editedAt, false)
	}
	metadata["managedFields"] = entries
	raw, err := json.Marshal(object.Fields{"metadata": metadata, "data": o.data})
	s.check(err)
	state, err := object.Decode(typeOf(o.id.Kind), raw)
	s.check(err)
	return state
}

func (s *session) check(err error) {
	if err != nil {
		s.t.Fatal(err)
	}
}

// applierOf returns that of the target which has the object "cm/a" or the collection "cm".
func (s *session) applierOf(name string) object.Applier {
	return s.targets[s.source(idOf(name).Kind).Target].Applier
}

// write changes objects as an applier does or, with a zero one, as a person.
func (s *session) write(c *command, by object.Applier) {
	unseen, stamped, author := c.flag("unseen"), c.flag("stamped"), object.Author{Name: c.option("by", "")}
	author.User = c.option("user", "")
	manager, helm := c.option("manager", ""), c.flag("helm")
	fields := c.options
	c.options = nil
	for _, name := range c.rest() {
		id := idOf(name)
		s.version = max(s.version, 1) + 1
		old := s.objects[id]
		if exists := old != nil; by.IsZero() && exists == (c.verb == "create") {
			s.t.Fatalf("%s %s: exists=%t", c.verb, name, exists)
		}
		if old != nil && c.verb == "delete" {
			old.version = s.version
			delete(s.objects, id)
		} else {
			old = s.set(id, fields, by)
			s.objects[id].manage(fields, manager)
		}
		if stamped {
			s.objects[id].applier = s.applierOf(name)
		}
		edit, changed := s.rules.WithApplier(s.applierOf(name)).Edit(s.state(old), s.state(s.objects[id]))
		if !changed {
			continue
		}
		edit.Author, edit.Manager, edit.Trace.Helm = author, cmp.Or(manager, edit.Manager), helm
		s.edits = append(s.edits, s.edited(edit))
		if in := s.edits[len(s.edits)-1]; unseen {
			s.unseen = append(s.unseen, in)
		} else {
			s.step(in)
		}
	}
}

// try has an applier's write admitted, and stores nothing.
func (s *session) try(c *command, by object.Applier) {
	in := model.Keep{DryRun: c.flag("dry"), Impersonated: c.flag("impersonated")}
	in.Release = model.ReleaseRun{Forces: c.flag("forcing"), RolledBack: c.flag("rollback")}
	id, fields := idOf(c.word()), c.options
	in.Target, c.options = s.source(id.Kind).Target, nil
	live := *s.objects[id]
	live.applied = maps.Clone(live.applied)
	in.Live = s.state(&live)
	s.set(id, fields, by)
	in.Write, s.objects[id] = s.state(s.objects[id]), &live
	if s.targets[in.Target].Applier.IsZero() && s.machine.MayKeep(in.Target, id) {
		s.t.Error("the worker would read an applier that the target does not have")
	}
	s.step(in)
}

func (s *session) edited(edit object.Edit) model.Edited {
	source := s.source(edit.ID.Kind)
	target := s.targets[source.Target]
	return model.Edited{Source: source, Edit: edit, Actor: actor.Of(target.Applier, s.accounts.Of(target.Editors, edit), edit)}
}

// set returns the state before the write. An empty value removes a field.
func (s *session) set(id object.ID, fields map[string]string, by object.Applier) *liveObject {
	old, next := s.objects[id], liveObject{id: id, data: map[string]string{}, applied: map[string]bool{}}
	if old != nil {
		next = *old
		next.data, next.applied = maps.Clone(old.data), maps.Clone(old.applied)
	}
	next.version = s.version
	for key, value := range fields {
		if !by.IsZero() && old != nil {
			old.applied[key] = true // Flux first takes a field over, which is no edit
		}
		if next.data[key], next.applied[key] = value, !by.IsZero(); value == "" {
			delete(next.data, key)
		} else if by.IsZero() {
			next.editedAt = s.now // an update that only removes leaves no time
		}
	}
	if !by.IsZero() {
		if old == nil || old.applier != by || !maps.Equal(old.data, next.data) {
			next.appliedAt = s.now
		}
		next.applier = by
	}
	s.objects[id] = &next
	return old
}

func (o *liveObject) manage(fields map[string]string, manager string) {
	managers := map[string]string{}
	maps.Copy(managers, o.managers)
	for key := range fields {
		if delete(managers, key); manager != "" {
			managers[key] = manager
		}
	}
	o.managers = managers
}

func (s *session) liveStates(kind string) (states []*object.Object) {
	for _, id := range slices.SortedFunc(maps.Keys(s.objects), object.ID.Compare) {
		if id.Kind == kind {
			states = append(states, s.state(s.objects[id]))
		}
	}
	return states
}

// replay gives a stream that was opened again the edits after its cursor.
func (s *session) replay(c *command) {
	stateless, source := c.flag("stateless"), s.source(c.word())
	from := c.number(s.watchedFrom[source].Version)
	for _, in := range s.edits {
		if in.Source == source && c.number(in.Edit.ResourceVersion) > from {
			if stateless {
				in.Edit, _ = s.rules.Edit(nil, in.Edit.After)
			}
			s.step(in)
		}
	}
}
