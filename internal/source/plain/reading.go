package plain

import (
	"errors"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/source/patch"
	"backflow.dev/backflow/internal/yamledit"
)

// Files are edited in terms of what kubectl reads in them. An applier that builds them with kustomize may read something else.

// spell returns what kubectl must read in a document for the applier to read want.
func (p *Manifests) spell(o opened, want object.Fields) (object.Fields, error) {
	if o.reading == nil {
		return want, nil
	}
	for _, candidate := range []object.Fields{object.AsMap(asWritten(o.fields, o.reading, want)), want} {
		trial, err := yamledit.Parse([]byte(o.parsed.Text(o.position)))
		if err != nil || trial.Update(trial.Len()-1, candidate) != nil {
			continue
		}
		got, err := build.Reading(p.target.Renderer, string(trial.Bytes()), candidate)
		if err != nil {
			return nil, err
		} else if got == nil {
			got = candidate
		}
		if object.Equal(withoutHollowPairs(got), withoutHollowPairs(want)) {
			return candidate, nil
		}
	}
	return nil, errors.New("the applier would not read the live value in the edited document; quote its dates, and write true and false for yes and no")
}

// withoutHollowPairs leaves out empty labels and annotations, as a build does.
func withoutHollowPairs(manifest object.Fields) object.Fields {
	manifest, metadata := maps.Clone(manifest), maps.Clone(object.AsMap(manifest["metadata"]))
	maps.DeleteFunc(metadata, func(_ string, value any) bool { return value == nil || object.IsHollow(value) })
	manifest["metadata"] = metadata
	return manifest
}

// asWritten returns want, with each part that is still as it was read taken from what is written.
func asWritten(written, read, want any) any {
	if object.Equal(read, want) {
		return written
	}
	switch want := want.(type) {
	case object.Fields:
		was, out := object.AsMap(read), maps.Clone(object.AsMap(written))
		nameOf := func(key string) string {
			_, wasRead := was[key]
			if _, isWritten := object.AsMap(written)[key]; isWritten || !wasRead {
				return key
			}
			return patch.BooleanKey(key)
		}
		for key := range was {
			delete(out, nameOf(key))
		}
		for key, value := range want {
			if old, had := was[key]; had {
				value = asWritten(object.AsMap(written)[nameOf(key)], old, value)
			}
			out[nameOf(key)] = value
		}
		return out
	case []any:
		if len(object.AsList(written)) == len(object.AsList(read)) {
			out := slices.Clone(want)
			for i, from := range (object.Keys{"name"}).Pair(object.AsList(read), want) {
				if from >= 0 {
					out[i] = asWritten(object.AsList(written)[from], object.AsList(read)[from], want[i])
				}
			}
			return out
		}
	}
	return want
}
