package folder

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/yamledit"
)

// plain is the manifests outside any kustomization: each renders as itself.
type plain struct {
	work   *workspace0
	config *Config
	index  *index
	// use says what the kustomizations beside them want of a file.
	use func(file string) build.Use
	// listedAbove has what the kustomizations above the folder name. It is read at most once for each write.
	listedAbove map[string]bool
}

// documents returns an object's documents in the order of their files.
func (p *plain) documents(id object.ID) (found []*document) {
	for _, d := range p.index.documents[anywhere(id)] {
		if p.config.appliesTo(d.id.Namespace, id.Namespace) && p.use(d.file.path) != build.Support {
			found = append(found, d)
		}
	}
	slices.SortFunc(found, compareDocuments)
	return found
}

func (p *plain) find(id object.ID, _ ...*object.Object) (*manifest, *model.Problem) {
	found := p.documents(id)
	switch len(found) {
	case 0:
		for _, d := range p.index.documents[anywhere(id)] {
			if p.config.isHomeless(d.id, id) && p.use(d.file.path) != build.Support {
				return nil, p.problem(id, d, nil, homelessReason)
			}
		}
		return nil, nil
	case 1:
		return p.manifest(id, found[0])
	}
	return nil, p.problem(id, found[1], nil, twiceReason(found[0].file.path))
}

func (p *plain) manifest(id object.ID, d *document) (*manifest, *model.Problem) {
	o, err := p.open(d)
	if err != nil {
		return nil, p.refusal(id, d, err)
	}
	fields := o.fields
	if o.reading != nil {
		fields = o.reading
	}
	blame := func(field object.Path, reason string) *model.Problem {
		steps, _ := field.Resolve(fields)
		return p.problem(id, d, steps, reason)
	}
	return p.config.finish(&manifest{store: p, file: d.file.path, built: fields, sealed: cmp.Or(seal(id, fields), p.shared(d)), blame: blame}), nil
}

func (p *plain) shared(d *document) string {
	if p.use(d.file.path) == build.Resource {
		return "a kustomization builds another object from this file; give that one a file of its own"
	}
	return ""
}

func compareDocuments(a, b *document) int {
	return cmp.Or(cmp.Compare(a.file.path, b.file.path), cmp.Compare(a.position, b.position), cmp.Compare(a.item, b.item))
}

func (p *plain) templated(id object.ID) *model.Problem {
	var first *document
	for d, template := range p.index.templates {
		if template.MayYield(id) && (first == nil || compareDocuments(d, first) < 0) {
			first = d
		}
	}
	if first == nil {
		return nil
	}
	template := p.index.templates[first]
	return p.problem(id, first, nil, tokenReason(template.Field, template.Token))
}

func (p *plain) objects(t *object.Type, namespace string) (ids []object.ID) {
	for _, documents := range p.index.documents {
		for _, d := range documents {
			if id, found := p.config.inScope(d.id, t, namespace); found {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// batchSize is how many new documents are held as fields at once.
const batchSize = 128

// write fits the new objects itself, a batch at a time and on every core, as a
// snapshot may bring very many.
func (p *plain) write(changes []*change) {
	defer func() { p.listedAbove = nil }()
	for batch := range slices.Chunk(changes, batchSize) {
		newcomers := make([]newcomer, len(batch))
		inParallel(len(batch), func(i int) {
			if c := batch[i]; c.found == nil {
				if p.config.fit(c); c.pending() {
					newcomers[i], c.document = p.compose(c.live, c.document), nil
				}
			}
		})
		for i, c := range batch {
			if c.found != nil {
				c.problem = p.rewrite(c)
			} else if c.pending() {
				c.problem = p.create(newcomers[i])
			}
		}
	}
}

// rewrite edits or removes an object's document.
func (p *plain) rewrite(c *change) *model.Problem {
	d := p.documents(c.id)[0]
	if reason := p.shared(d); reason != "" {
		return p.problem(c.id, d, nil, reason)
	}
	o, err := p.open(d)
	if err == nil && c.live == nil {
		err = p.remove(o)
	} else if err == nil {
		err = p.update(o, c.built.Fields)
	}
	if err != nil {
		return p.refusal(c.id, d, err)
	}
	return nil
}

// problem points at a field of a document, given as keys and indexes.
func (p *plain) problem(id object.ID, d *document, field []any, reason string) *model.Problem {
	at := d.place()
	return &model.Problem{Object: id, File: at.File, Line: p.work.line(at.At(field...)), Reason: reason}
}

func (p *plain) refusal(id object.ID, d *document, err error) *model.Problem {
	line, reason := describe(err)
	problem := p.problem(id, d, nil, reason)
	problem.Line = cmp.Or(line, problem.Line)
	return problem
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

func (p *plain) open(d *document) (opened, error) {
	parsed, err := p.work.open(d.file.path)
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
	if items, _ := listItems(o.whole); d.item >= 0 && d.item < len(items) {
		o.fields, _ = items[d.item].(object.Fields)
	}
	if id, _ := object.Identify(o.fields); id != d.declared {
		return opened{}, fmt.Errorf("%s is not where the index has it", d.declared)
	}
	if d.item < 0 && !d.encrypted && !d.id.IsSecret() {
		if c := p.config.Context; c != nil && c.Tool.Kustomizes() == render.Always {
			o.reading, err = build.Reading(p.config.Renderer, parsed.Text(d.position), o.fields)
		}
	}
	return o, err
}

func (p *plain) update(o opened, want object.Fields) error {
	want, err := p.spell(o, want)
	if err != nil {
		return err
	}
	if items, _ := listItems(o.whole); o.item >= 0 {
		items[o.item], want = want, o.whole
	}
	if err := o.parsed.Update(o.position, want); err != nil {
		return err
	}
	p.work.save(o.file.path, o.parsed)
	return nil
}

func (p *plain) remove(o opened) error {
	items, _ := listItems(o.whole)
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
	if len(o.file.documents) == 0 && isSpent(o.parsed) && !p.isListedAbove(o.file.path) {
		p.index.drop(o.file.path)
		p.work.remove(o.file.path)
	} else {
		p.work.save(o.file.path, o.parsed)
	}
	return nil
}

// isListedAbove reports whether a kustomization above the folder names a file, and would not build without it.
func (p *plain) isListedAbove(file string) bool {
	if p.listedAbove != nil {
		return p.listedAbove[file]
	}
	p.listedAbove = map[string]bool{}
	for dir := p.config.Path; dir != "."; {
		dir = path.Dir(dir)
		for _, base := range konfig.RecognizedKustomizationFileNames() {
			name := path.Join(dir, base)
			content, _ := p.work.Read(name) // most do not exist
			if len(content) == 0 || len(content) > MaxFileSize {
				continue
			}
			for _, listed := range build.OutlineOf(name, content).Paths {
				p.listedAbove[listed] = true
			}
		}
	}
	return p.listedAbove[file]
}

// isSpent reports whether a file has nothing left but a header.
func isSpent(file *yamledit.File) bool {
	for i := range file.Len() {
		if value, err := file.Value(i); value != nil || err != nil || i > 0 && strings.Contains(file.Text(i), "#") {
			return false
		}
	}
	return true
}
