package object

import "maps"

// Author is who made an edit. The zero value means unknown.
type Author struct{ Name, Email string }

// Edit is one change to one object.
type Edit struct {
	ID ID
	// Before is nil for an object that is new, or new in scope. After is nil for a deletion.
	Before, After            *Object
	ResourceVersion, Manager string
	Author                   Author
}

// Ignore is what a target leaves out, beyond the built-in lists.
type Ignore struct{ Managers, Fields, Objects []string }

// Rules decide which objects and fields are mirrored.
type Rules struct{}

// NewRules compiles ignore.
func NewRules(Ignore) (*Rules, error) { return &Rules{}, nil }

// Mirrors reports whether o belongs in Git.
func (r *Rules) Mirrors(o *Object) bool { return r.Covers(o.Type, o.ID, o.fields()) }

// Covers is Mirrors for a document in Git.
func (r *Rules) Covers(_ *Type, id ID, doc Fields) bool {
	return id.Name != "kube-root-ca.crt" && text(doc, "metadata", "annotations", "backflow.dev/ignore") != "true"
}

// Edit returns the edit between two states of an object.
func (r *Rules) Edit(before, after *Object) (Edit, bool) {
	last := after
	if last == nil {
		last = before
	}
	if last == nil || !r.Mirrors(last) || before != nil && after != nil && Equal(r.Document(before), r.Document(after)) {
		return Edit{}, false
	}
	return Edit{ID: last.ID, Before: before, After: after, ResourceVersion: last.ResourceVersion}, true
}

// Document returns a new document for o.
func (r *Rules) Document(o *Object) Fields {
	doc := o.fields()
	doc["apiVersion"], doc["kind"] = o.Type.APIVersion(), o.ID.Kind
	metadata := doc["metadata"].(Fields)
	metadata["name"] = o.ID.Name
	if o.ID.Namespace != "" {
		metadata["namespace"] = o.ID.Namespace
	}
	return doc
}

// Merged is what a document should read as, and how that differs from what it was.
type Merged struct {
	Fields  Fields
	Changes []Change
}

// Merge writes the change from before to after into doc.
func (r *Rules) Merge(doc Fields, before, after *Object) (Merged, error) {
	base, live := doc, r.Document(after)
	if before != nil {
		base = r.Document(before)
	} else if text(doc, "metadata", "namespace") == "" {
		delete(live["metadata"].(Fields), "namespace")
	}
	out := merge(doc, base, live)
	return Merged{Fields: out, Changes: Diff(after.Type, doc, out)}, nil
}

func merge(doc, before, after Fields) Fields {
	out := Fields{}
	maps.Copy(out, doc)
	for _, key := range keysOf(before, after) {
		value, has := after[key]
		am, isMap := value.(Fields)
		switch {
		case !has:
			delete(out, key)
		case Equal(before[key], value):
		case isMap:
			dm, _ := doc[key].(Fields)
			bm, _ := before[key].(Fields)
			out[key] = merge(dm, bm, am)
		default:
			out[key] = value
		}
	}
	return out
}
