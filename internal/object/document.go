package object

// Document returns a new document for o: what its authors chose, and nothing
// that the cluster would supply again. The caller owns the result.
func (r *Rules) Document(o *Object) Fields {
	r = r.forDocument(o, nil)
	rd := r.read(o)
	// What others added to an ignored writer's object would not apply by itself.
	if creators := rd.ignoredCreators(); len(creators) > 0 {
		for _, w := range creators {
			w.ignored = false
		}
		rd = r.readAs(o, rd.writers)
	}
	doc, _ := rd.top.intent().(Fields)
	identity := Fields{"name": o.ID.Name}
	if o.ID.Namespace != "" {
		identity["namespace"] = o.ID.Namespace
	}
	doc["apiVersion"], doc["kind"], doc["metadata"] = o.Type.APIVersion(), o.ID.Kind, overlay(doc["metadata"], identity)
	return doc
}

// ignoredCreators returns the ignored writers who seem to have made the object.
// At its top or in its spec, they alone own a required field or a default.
func (rd *reading) ignoredCreators() (creators []*writer) {
	search := func(section *field, at place) {
		parent, _ := section.value.(Fields)
		for key, f := range section.fields {
			if !f.claims.ignored() {
				continue
			}
			next := at.field(key)
			if next.excluded || rd.isReplicaCount(next) {
				continue
			}
			standard := rd.defaultOf(at.schema, parent, key)
			if next.required || standard != nil && IsScalar(standard) && Equal(standard, f.value) {
				for _, c := range f.claims {
					creators = append(creators, c.writer)
				}
			}
		}
	}
	search(rd.top, rd.at)
	if spec := rd.top.fields["spec"]; spec != nil {
		search(spec, rd.at.field("spec"))
	}
	return creators
}
