package build

import (
	"encoding/json"
	"reflect"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"backflow.dev/backflow/internal/object"
)

// restSize is the most that a build may count towards maxSize, and still be scanned anew in a few milliseconds.
const restSize = 512 << 10

// rested is all that is kept of a build whose files are to be read again.
type rested struct {
	// request is the digest of what kustomize was given.
	request digest
	// objects has, as JSON, a list of the origin's index, Hashed and the packed fields for each.
	objects []byte
}

// IsSmall reports whether the build is cheap to have again after [Builder.Rest].
func (r *Result) IsSmall() bool { return r.request != digest{} }

// Outline returns the result with only its inputs, and the place of its root.
func (r *Result) Outline() *Result {
	return &Result{Inputs: r.Inputs, root: &Layer{Place: r.root.Place}}
}

// Rest frees the files, documents and objects of a small build, and keeps only what kustomize changed in
// them. If the next build finds the same files, it runs no kustomize. Otherwise it is whole.
func (b *Builder) Rest(last *Result) {
	position := make(map[*Origin]int, len(last.Origins))
	for i, origin := range last.Origins {
		position[origin] = i + 1 // 0 is for an object that could not be traced
	}
	objects := []any{}
	for _, o := range last.Objects {
		objects = append(objects, []any{position[o.Origin], o.Hashed, pack(o.Fields, o.Origin.Fields)})
	}
	text, _ := json.Marshal(objects) // the values were read from JSON
	b.parsed, b.last, b.rested = nil, nil, rested{last.request, text}
}

// restore fills in the result of a scan, and reports false if that has other files.
func (r rested) restore(result *Result) bool {
	var objects []any
	if !result.IsSmall() || r.request != result.request || utiljson.Unmarshal(r.objects, &objects) != nil {
		return false
	}
	for _, item := range objects {
		var declared object.Fields
		entry := object.AsList(item)
		if position := entry[0].(int64); position > 0 {
			declared = result.Origins[position-1].Fields
		}
		o := &Object{Hashed: entry[1].(bool), Fields: object.AsMap(unpack(entry[2], declared)), shared: true}
		o.ID, _ = object.Identify(o.Fields)
		o.size = sizeOf(o.Fields)
		result.Objects = append(result.Objects, o)
	}
	trace(result)
	return true
}

// pack returns nil for a value that is as declared, a map with packed values for another map, and else the value in a list.
func pack(rendered, declared any) any {
	fields, isMap := rendered.(object.Fields)
	switch {
	case reflect.DeepEqual(rendered, declared):
		return nil
	case !isMap:
		return []any{rendered}
	}
	packed := object.Fields{}
	for key, value := range fields {
		packed[key] = pack(value, object.AsMap(declared)[key])
	}
	return packed
}

func unpack(packed, declared any) any {
	switch v := packed.(type) {
	case []any:
		return v[0]
	case object.Fields:
		for key, value := range v {
			v[key] = unpack(value, object.AsMap(declared)[key])
		}
		return v
	}
	return declared
}
