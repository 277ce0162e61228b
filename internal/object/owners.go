package object

import (
	"slices"
	"strings"
)

// writer is one entry of managedFields.
type writer struct {
	manager, subresource, apiVersion, time string
	// applies is true for a server-side apply, which owns what it states. An
	// update also owns what was defaulted during it.
	applies bool
	ignored bool
	fields  *fieldSet
	// tool is the one that applies under the manager's name, or nil.
	tool *Traits
	// forPeople is set if the manager writes what people have typed.
	forPeople bool
}

// writers returns the entries of o's managedFields.
func (r *Rules) writers(o *Object) []*writer {
	var writers []*writer
	for entry := range o.managedFields.elements() {
		w := &writer{
			manager:     entry.get("manager").text(),
			subresource: entry.get("subresource").text(),
			apiVersion:  entry.get("apiVersion").text(),
			time:        entry.get("time").text(),
			applies:     entry.get("operation").text() == "Apply",
			fields:      parseFieldSet(entry.get("fieldsV1")),
		}
		w.tool, w.forPeople = o.tools().applying(w.manager), o.tools().actsForPeople(w.manager)
		w.ignored = r.ignoresWriter(o, w.manager, w.subresource)
		writers = append(writers, w)
	}
	return writers
}

// sameEntry reports whether another state's entry is this one, with the same time.
func (w *writer) sameEntry(other *writer) bool {
	return other.manager == w.manager && other.applies == w.applies && other.subresource == w.subresource && other.time == w.time
}

// latestWriters returns the entries that the write between two states has renewed or
// enlarged. One that only removes fields does neither, and none is then known.
func latestWriters(before, after []*writer) []*writer {
	return slices.DeleteFunc(slices.Clone(after), func(w *writer) bool {
		return w.subresource != "" || slices.ContainsFunc(before, func(old *writer) bool { return w.sameEntry(old) && old.fields.covers(w.fields) })
	})
}

// isKubectl reports whether the writer is a person's tool, whatever it wrote.
func (w *writer) isKubectl() bool { return strings.HasPrefix(w.manager, "kubectl") }

// appliesClientSide reports whether the last-applied annotation is the writer's.
func (w *writer) appliesClientSide() bool {
	return !w.applies && (w.manager == "kubectl-client-side-apply" || w.tool != nil && w.tool.ClientSide && w.manager == w.tool.Manager)
}

// mayBeController is false for an apply, and for the tools and consoles through
// which people write.
func (w *writer) mayBeController() bool { return !w.applies && !w.forPeople }

// actsForPeople reports whether a field manager writes what people have typed, here or in a manifest.
func (ts Tools) actsForPeople(manager string) bool {
	switch manager {
	case "oc", "k9s", "Mozilla", "node-fetch":
		return true
	}
	return strings.HasPrefix(manager, "kubectl") || ts.keeps(manager) || ts.find(func(t *Traits) bool { return manager != "" && manager == t.Console }) != nil
}

// ownsSection reports whether the writer owns a field such as spec itself, as
// the creator of a custom object does, and not just something in it.
func (w *writer) ownsSection() bool {
	for key, set := range w.fields.keys {
		if key != "metadata" && key != "status" && (set.leaf || set.itself) {
			return true
		}
	}
	return false
}

// ownsContent reports whether the writer owns anything outside metadata.
func (w *writer) ownsContent() bool {
	for key := range w.fields.keys {
		if key != "metadata" && key != "status" {
			return true
		}
	}
	return false
}

// fieldSet is a tree of owned fields, for reading them. With a fieldpath.Set in its place,
// BenchmarkEdit takes about 15% more time, 30% more bytes and 35% more allocations.
type fieldSet struct {
	keys  map[string]*fieldSet
	items []itemSet
	leaf  bool
	// itself is set if the map or list is owned along with some of what it holds.
	itself bool
}

// itemSet is the owned part of the list item with some keys, or with some value.
type itemSet struct {
	keys  Fields
	value any
	*fieldSet
}

func parseFieldSet(raw rawJSON) *fieldSet {
	set := &fieldSet{leaf: string(raw) == "{}"}
	for quoted, value := range raw.members() {
		kind, name, _ := strings.Cut(quoted.text(), ":")
		switch kind {
		case ".":
			set.itself = true
		case "f":
			if set.keys == nil {
				set.keys = map[string]*fieldSet{}
			}
			set.keys[name] = parseFieldSet(value)
		default:
			selector, err := compact([]byte(name))
			if err != nil {
				continue
			}
			item := itemSet{value: selector.decode(), fieldSet: parseFieldSet(value)}
			if kind == "k" {
				item.keys, _ = item.value.(Fields)
			}
			set.items = append(set.items, item)
		}
	}
	return set
}

// has reports whether s, which may be nil, holds anything under a chain of keys.
func (s *fieldSet) has(keys ...string) bool {
	return s != nil && (len(keys) == 0 || s.keys[keys[0]].has(keys[1:]...))
}

// covers reports whether s, which may be nil, has every field of another set.
func (s *fieldSet) covers(other *fieldSet) bool {
	if s == nil {
		return false
	}
	for key, set := range other.keys {
		if !s.keys[key].covers(set) {
			return false
		}
	}
	return !slices.ContainsFunc(other.items, func(item itemSet) bool {
		return !slices.ContainsFunc(s.items, func(own itemSet) bool { return Equal(own.value, item.value) && own.covers(item.fieldSet) })
	})
}

func (s itemSet) selects(item any) bool {
	if s.keys == nil {
		return Equal(s.value, item)
	}
	for name, value := range s.keys {
		// A key that has its default may be missing from the item.
		if own := dig(item, name); own != nil && !Equal(value, own) {
			return false
		}
	}
	return true
}

// claim says that a writer owns a field, or something in it.
type claim struct {
	*writer
	// set is what the writer owns there. It is nil within an atomic value,
	// which has one owner for all that it holds.
	set *fieldSet
}

// whole reports whether the claim covers all of the field.
func (c claim) whole() bool { return c.set == nil || c.set.leaf }

// wrote is false for the stand-in that the server makes the owner of every
// field, when an object without managedFields is first applied.
func (c claim) wrote() bool { return c.manager != "before-first-apply" }

// renumberedPort reports whether the claim, on a Service's port, looks like that
// of someone who edited its number. That makes a new item, of which they own
// every field. Whoever created the Service owns its defaults as well.
func (c claim) renumberedPort() bool {
	return !c.applies && c.set.has("port") && !c.fields.has("spec", "sessionAffinity")
}

type claims []claim

// key returns the claims on a field of a map. Owning a granular map, as one
// does who wrote it empty, is no claim on what others put in it.
func (cs claims) key(key string, granular bool) claims {
	var out claims
	for _, c := range cs {
		switch {
		case c.set == nil || c.set.leaf && !granular:
			out = append(out, claim{writer: c.writer})
		case c.set.keys[key] != nil:
			out = append(out, claim{c.writer, c.set.keys[key]})
		}
	}
	return out
}

// item returns the claims on an item of a list. Owning an itemized list, as one
// does whose items have all been replaced, is no claim on the others.
func (cs claims) item(item any, itemized bool) claims {
	var out claims
	for _, c := range cs {
		if c.set == nil || c.set.leaf && !itemized {
			out = append(out, claim{writer: c.writer})
		} else if i := slices.IndexFunc(c.set.items, func(s itemSet) bool { return s.selects(item) }); i >= 0 {
			out = append(out, claim{c.writer, c.set.items[i].fieldSet})
		}
	}
	return out
}

// holding returns those of the claims on a map that include its field key.
func (cs claims) holding(key string) claims {
	return slices.DeleteFunc(slices.Clone(cs), func(c claim) bool { return !c.set.has(key) })
}

// heeded returns the claims as they would be if no writer were ignored.
func (cs claims) heeded() claims {
	out := make(claims, len(cs))
	for i, c := range cs {
		w := *c.writer
		w.ignored = false
		out[i] = claim{&w, c.set}
	}
	return out
}

// all reports whether there are claims, and each one passes the test.
func (cs claims) all(test func(claim) bool) bool {
	return len(cs) > 0 && !slices.ContainsFunc(cs, func(c claim) bool { return !test(c) })
}

func (cs claims) ignored() bool { return cs.all(func(c claim) bool { return c.ignored }) }

// accountsForAll reports whether the claims on an object cover all that clients
// wrote, so that a field without an owner is one that the server added. They do
// not once managedFields were cleared or cut, or are in another version's shape.
func (cs claims) accountsForAll(t *Type, content Fields) bool {
	version := t.APIVersion()
	sameShape := func(c claim) bool { return c.apiVersion == version || c.subresource == "status" || !c.ownsContent() }
	if t.Schema == nil || !cs.all(sameShape) {
		return false
	}
	for _, section := range [...]string{"spec", "data", "binaryData"} {
		fields, _ := content[section].(Fields)
		owners, p := cs.key(section, true), t.Schema.property(section)
		if len(fields) > 0 && len(owners) == 0 {
			return false
		}
		for key := range fields {
			field := p.schema.property(key)
			defaulted := field.fallback != nil && !p.schema.isBuiltin()
			if field.required && !defaulted && !isZero(fields[key]) && len(owners.key(key, p.granular())) == 0 {
				return false
			}
		}
	}
	return true
}
