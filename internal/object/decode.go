package object

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Decode reads an object of type t from the API server's JSON. It keeps no
// reference to raw. As in the items of a LIST, apiVersion and kind may be missing.
func Decode(t *Type, raw []byte) (*Object, error) { return NewDecoder(t).object(raw) }

// Decoder reads the API server's answers about one type. It checks each once,
// and reuses its buffers, so it is not safe for concurrent use.
type Decoder struct {
	t                *Type
	message, content []byte
	// labels are some that were read, by their text. The objects of one applier or chart share them.
	labels map[string]map[string]string
}

// sharedLabels is how many sets of labels a decoder remembers.
const sharedLabels = 64

// NewDecoder returns one for objects of type t.
func NewDecoder(t *Type) *Decoder { return &Decoder{t: t, labels: map[string]map[string]string{}} }

// Page is a part of a list.
type Page struct {
	Objects []*Object
	Version string
	// Continue is empty on the last page.
	Continue string
}

// Event is one message of a watch.
type Event struct {
	Type string
	// Object is nil unless one was added, modified or deleted. Then Other is what
	// came in its place, and is valid until the decoder's next use.
	Object *Object
	Other  []byte
}

// Page fails for an answer that is not a list, which must not pass for an empty one.
func (d *Decoder) Page(raw []byte) (page Page, err error) {
	var kind, metadata, items rawJSON
	whole, err := d.check(raw)
	for key, value := range whole.members() {
		switch string(key) {
		case `"kind"`:
			kind = value
		case `"metadata"`:
			metadata = value
		case `"items"`:
			items = value
		}
	}
	noItems := items == nil || string(items) == "null"
	if err != nil || metadata == nil || metadata[0] != '{' || kind.text() == "Status" || !noItems && items[0] != '[' {
		return Page{}, errors.New("the server's answer is not a complete list")
	}
	for item := range items.elements() {
		o, err := d.read(item)
		if err != nil {
			return Page{}, err
		}
		page.Objects = append(page.Objects, o)
	}
	page.Version, page.Continue = metadata.get("resourceVersion").text(), metadata.get("continue").text()
	return page, nil
}

// Event has no type if raw is not an event.
func (d *Decoder) Event(raw []byte) (e Event, err error) {
	whole, _ := d.check(raw) // nil, if it is not JSON
	switch e.Type = whole.get("type").text(); e.Type {
	case "ADDED", "MODIFIED", "DELETED":
		e.Object, err = d.read(whole.get("object"))
	default:
		e.Other = whole.get("object")
	}
	return e, err
}

func (d *Decoder) check(raw []byte) (whole rawJSON, err error) {
	d.message, err = compactInto(d.message, raw)
	return d.message, err
}

func (d *Decoder) object(raw []byte) (*Object, error) {
	whole, err := d.check(raw)
	if err != nil {
		return nil, fmt.Errorf("decode an object of %s: %w", d.t.GroupResource(), err)
	}
	return d.read(whole)
}

func (d *Decoder) read(whole rawJSON) (*Object, error) {
	o := &Object{ID: ID{Group: d.t.Group, Kind: d.t.Kind}, Type: d.t}
	d.content = append(slices.Grow(d.content[:0], len(whole)), '{')
	for key, value := range whole.members() {
		switch string(key) {
		case `"apiVersion"`, `"kind"`, `"status"`:
		case `"metadata"`:
			d.content = d.readMetadata(o, appendMember(d.content, key, nil), value)
		default:
			d.content = appendMember(d.content, key, value)
		}
	}
	if o.ID.Name == "" {
		return nil, fmt.Errorf("decode an object of %s: it has no metadata.name", d.t.GroupResource())
	}
	o.content = slices.Clone(append(d.content, '}'))
	return o, nil
}

// readMetadata fills in o's own fields, and appends the rest of metadata to content.
func (d *Decoder) readMetadata(o *Object, content []byte, metadata rawJSON) []byte {
	content = append(content, '{')
	for key, value := range metadata.members() {
		switch string(key) {
		case `"name"`:
			o.ID.Name = value.text()
		case `"namespace"`:
			o.ID.Namespace = value.text()
		case `"uid"`:
			o.UID = value.text()
		case `"resourceVersion"`:
			o.ResourceVersion = value.text()
		case `"deletionTimestamp"`:
			o.Deleting = value.text() != ""
		case `"managedFields"`:
			o.managedFields = slices.Clone(value)
		case `"creationTimestamp"`:
			o.Created, _ = time.Parse(time.RFC3339, value.text()) // zero if there is none
		case `"generation"`, `"deletionGracePeriodSeconds"`, `"selfLink"`:
		case `"labels"`:
			o.Labels = d.readLabels(value)
			fallthrough
		default:
			content = appendMember(content, key, value)
		}
	}
	return append(content, '}')
}

func (d *Decoder) readLabels(raw rawJSON) map[string]string {
	if labels, known := d.labels[string(raw)]; known {
		return labels
	}
	if len(d.labels) == sharedLabels {
		clear(d.labels)
	}
	labels := map[string]string{}
	for name, label := range raw.members() {
		labels[name.text()] = label.text()
	}
	d.labels[string(raw)] = labels
	return labels
}
