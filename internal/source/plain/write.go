package plain

import (
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/yamledit"
)

// Write implements [source.Source]. It composes new documents on every core, as a snapshot may bring very many.
func (p *Manifests) Write(changes []source.Change) []source.Outcome {
	newcomers, outcomes := make([]newcomer, len(changes)), make([]source.Outcome, len(changes))
	source.InParallel(len(changes), func(i int) {
		if changes[i].Found == nil {
			newcomers[i] = p.compose(changes[i])
		}
	})
	for i, c := range changes {
		if c.Found == nil {
			outcomes[i].Problem = p.create(newcomers[i])
		} else {
			outcomes[i] = source.Outcome{Problem: p.rewrite(c), Written: c.Want}
		}
	}
	return outcomes
}

// rewrite edits or removes an object's document.
func (p *Manifests) rewrite(c source.Change) *model.Problem {
	d := p.documents(c.ID)[0]
	if p.around.Use(d.file) == build.Resource {
		return p.problem(c.ID, d, nil, sharedReason)
	}
	o, err := p.open(d)
	switch {
	case err != nil:
	case c.Cipher != nil:
		content, problem := c.Cipher.Encrypt(d.place(), o.parsed.Bytes(), c.Want.Fields)
		if problem == nil {
			p.target.Work.Write(d.file, content)
			d.encrypted = true
		}
		return problem
	case c.Live == nil:
		err = p.remove(o)
	default:
		err = p.update(o, c.Want.Fields)
	}
	if err != nil {
		return p.refusal(c.ID, d, err)
	}
	return nil
}

// opened is a document with its file parsed.
type opened struct {
	*document
	parsed *yamledit.File
	// whole is the YAML document, and fields the manifest. They differ in a List.
	whole, fields object.Fields
	// reading is what the applier makes of the manifest. It is nil if that is the same.
	reading object.Fields
}

func (p *Manifests) open(d *document) (opened, error) {
	parsed, err := p.target.Work.Open(d.file)
	if err != nil {
		return opened{}, err
	}
	value, err := parsed.Value(d.position)
	if err != nil {
		return opened{}, err
	}
	o := opened{document: d, parsed: parsed}
	o.whole, _ = value.(object.Fields)
	o.fields = o.whole
	if items, _ := source.ListItems(o.whole); d.item >= 0 && d.item < len(items) {
		o.fields, _ = items[d.item].(object.Fields)
	}
	if id, _ := object.Identify(o.fields); id != d.declared {
		return opened{}, fmt.Errorf("%s is not where the index has it", d.declared)
	}
	if d.item < 0 && !d.encrypted && !d.id.IsSecret() {
		if c := p.target.Context; c != nil && c.Tool.Kustomizes() == render.Always {
			o.reading, err = build.Reading(p.target.Renderer, parsed.Text(d.position), o.fields)
		}
	}
	return o, err
}

func (p *Manifests) update(o opened, want object.Fields) error {
	want, err := p.spell(o, want)
	if err != nil {
		return err
	}
	if items, _ := source.ListItems(o.whole); o.item >= 0 {
		items[o.item], want = want, o.whole
	}
	if err := o.parsed.Update(o.position, want); err != nil {
		return err
	}
	p.target.Work.Save(o.file, o.parsed)
	return nil
}

func (p *Manifests) remove(o opened) error {
	items, _ := source.ListItems(o.whole)
	whole := o.item < 0 || len(items) == 1
	var err error
	if whole {
		err = o.parsed.Remove(o.position)
	} else {
		o.whole["items"] = slices.Delete(items, o.item, o.item+1)
		err = o.parsed.Update(o.position, o.whole)
	}
	if err != nil {
		return err
	}
	p.index.dropDocument(o.document, whole)
	if len(p.index.files[o.file]) == 0 && source.IsSpent(o.parsed) && !p.around.IsListed(o.file) {
		p.index.drop(o.file)
		p.target.Work.Remove(o.file)
	} else {
		p.target.Work.Save(o.file, o.parsed)
	}
	return nil
}
