package helm

import (
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/sops"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/helm/chart"
	"backflow.dev/backflow/internal/source/patch"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/internal/yamledit"
)

// draft is one trial's changes of values. Files are planned at once, and documents among the batch's drafts.
type draft struct {
	*batch
	// problem is the first file or text that could not be edited.
	problem *model.Problem
}

// draft leaves the earlier drafts as they are, for an undo.
func (b *batch) draft() *draft {
	b.drafts = maps.Clone(b.drafts)
	for id, fields := range b.drafts {
		b.drafts[id] = object.AsMap(object.Copy(fields))
	}
	return &draft{batch: b}
}

// document returns fields that may be changed.
func (d *draft) document(id object.ID) object.Fields {
	if d.drafts[id] == nil {
		d.drafts[id] = object.AsMap(object.Copy(d.owners.Document(id).Fields))
	}
	return d.drafts[id]
}

// mayWrite reports whether a layer is the target's, and no other release's. Any change would spoil an encrypted one.
func (c *installation) mayWrite(l Layer) bool {
	own := l.At.File != "" && workspace.Within(c.target.Path, l.At.File) || l.At.File == "" && l.Object != (object.ID{})
	return own && !sops.Document(l.Values).Encrypted() && (l.Shared == nil || !l.Shared())
}

func (d *draft) write(changes chart.Candidate) {
	if d.writable == nil {
		for _, l := range d.state.Layers {
			d.writable = append(d.writable, d.mayWrite(l))
		}
	}
	for _, c := range changes {
		if c, left := d.writeParameters(c); left {
			for _, i := range chart.Homes(d.state.layers(d.writable), c) {
				d.update(d.state.Layers[i], func(values any) any { return chart.Apply(values, c) })
			}
		}
	}
}

// layers returns those of a state as places for new values, which a parameter is not.
func (s state) layers(writable []bool) (layers []chart.Layer) {
	for i, l := range s.Layers {
		layers = append(layers, chart.Layer{Values: l.Values, Writable: writable[i] && l.Form != Parameter})
	}
	return layers
}

// writeParameters writes the parts of a change that parameters set, and returns what is left of it.
func (d *draft) writeParameters(c object.Change) (rest object.Change, left bool) {
	for i, l := range slices.Backward(d.state.Layers) {
		if l.Form != Parameter || !d.writable[i] {
			continue
		}
		if text, rest, taken := chart.ParameterIn(l.Values).Take(c); taken {
			c = rest
			d.update(l, func(any) any { return text })
		}
	}
	return c, !object.Equal(c.Old, c.New)
}

func (d *draft) update(l Layer, change func(any) any) {
	if l.Form == Text {
		inner := change
		change = func(text any) any {
			old, _ := text.(string)
			return string(d.edited(l, []byte(old), nil, inner))
		}
	}
	if l.At.File == "" {
		patch.Updated(d.document(l.Object), l.At.Path, change)
		return
	}
	content, err := d.target.Work.Read(l.At.File)
	if d.check(l, err); err == nil {
		d.target.Work.Write(l.At.File, d.edited(l, content, l.At.Path, change))
	}
}

// edited returns YAML with a value changed, and all its other bytes as they are.
func (d *draft) edited(l Layer, content []byte, path []any, change func(any) any) []byte {
	edited, err := yamledit.Edit(l.At.File, content, func(value any) any { return patch.Updated(value, path, change) })
	d.check(l, err)
	return edited
}

func (d *draft) check(l Layer, err error) {
	if err != nil && d.problem == nil {
		if d.problem = source.Problem(object.ID{}, l.At.File, err); l.At.File == "" {
			d.problem = d.owners.Document(l.Object).Blame(nil, "in its values, "+d.problem.Reason)
		}
	}
}
