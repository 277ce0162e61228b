package kustomize

import (
	"cmp"
	"fmt"
	"maps"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/prove"
	"backflow.dev/backflow/internal/source"
)

// encrypt gives the batch's Secrets their values, once all else of them is written as for any object.
func (b *batch) encrypt() *prove.Setback {
	o := b.o
	before, ciphers, blamed := o.view, map[object.ID]source.Cipher{}, map[int]*model.Problem{}
	for i, c := range b.changes {
		if c.Cipher == nil {
			continue
		}
		r := o.lookup(c.ID)[0]
		ciphers[r.key] = c.Cipher
		if problem := o.encrypt(*c, r); problem != nil {
			blamed[i] = problem
		}
	}
	switch {
	case len(blamed) > 0:
		return &prove.Setback{Blamed: blamed}
	case len(ciphers) == 0:
		return nil
	}
	if failure := o.rebuild(); failure != nil {
		return &prove.Setback{Failure: *failure}
	}
	if !maps.EqualFunc(before.byKey, o.view.byKey, func(was, is *rendered) bool {
		if cipher := ciphers[is.key]; cipher != nil {
			return cipher.Intact(was.fields, is.fields, is.Origin.Fields)
		}
		return object.Equal(was.fields, is.fields)
	}) {
		return &prove.Setback{Failure: prove.Failure{Problem: model.Problem{
			File:   cmp.Or(o.view.Root().File, o.Dir),
			Reason: "a patch or a replacement of the kustomization sets or copies one of its values; make the change in Git",
		}}}
	}
	return nil
}

func (o *Overlay) encrypt(c source.Change, r *rendered) *model.Problem {
	origin := r.Origin
	switch {
	case origin.Fields == nil || len(origin.Generators) > 0:
		return o.problem(c.ID, r, nil, "a secretGenerator has a part in it, and would hold its values in the clear; make the change in Git")
	case !o.owns(origin.Document.File) || origin.Repeated:
		return o.problem(c.ID, r, nil, fmt.Sprintf("its document is shared with more than %s, and a patch cannot be encrypted; "+
			"move the document there, or make the change in Git", o.Dir))
	}
	content, err := o.target.Work.Read(origin.Document.File)
	if err != nil {
		return source.Problem(c.ID, origin.Document.File, err)
	}
	content, problem := c.Cipher.Encrypt(origin.Document, content, origin.Fields)
	if problem == nil {
		o.target.Work.Write(origin.Document.File, content)
	}
	return problem
}
