package folder

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
	"backflow.dev/backflow/internal/yamledit"
)

// Files are edited in terms of what kubectl reads in them. Flux may read something else.

// spell returns what kubectl must read in a document for the applier to read want.
func (p *plain) spell(o opened, want object.Fields) (object.Fields, error) {
	if o.reading == nil {
		return want, nil
	}
	for _, candidate := range []object.Fields{asMap(asWritten(o.fields, o.reading, want)), want} {
		trial, err := yamledit.Parse([]byte(o.parsed.Text(o.position)))
		if err != nil || trial.Update(trial.Len()-1, candidate) != nil {
			continue
		}
		got, err := build.Reading(p.config.Renderer, string(trial.Bytes()), candidate)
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
	manifest, metadata := maps.Clone(manifest), maps.Clone(asMap(manifest["metadata"]))
	maps.DeleteFunc(metadata, func(_ string, value any) bool { return value == nil || isHollow(value) })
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
		was, out := asMap(read), maps.Clone(asMap(written))
		nameOf := func(key string) string {
			_, wasRead := was[key]
			if _, isWritten := asMap(written)[key]; isWritten || !wasRead {
				return key
			}
			return booleanKey(key)
		}
		for key := range was {
			delete(out, nameOf(key))
		}
		for key, value := range want {
			if old, had := was[key]; had {
				value = asWritten(asMap(written)[nameOf(key)], old, value)
			}
			out[nameOf(key)] = value
		}
		return out
	case []any:
		if len(asList(written)) == len(asList(read)) {
			return itemsAsWritten(asList(written), asList(read), want)
		}
	}
	return want
}

// itemsAsWritten pairs each item with an equal one, else with its namesake, else with the one in its place.
func itemsAsWritten(written, read, want []any) []any {
	out := slices.Clone(want)
	for i, item := range want {
		from := slices.IndexFunc(read, func(old any) bool { return object.Equal(old, item) })
		if name, _ := asMap(item)["name"].(string); from < 0 && name != "" {
			from = slices.IndexFunc(read, func(old any) bool { return asMap(old)["name"] == name })
		} else if from < 0 && len(read) == len(want) {
			from = i
		}
		if from >= 0 {
			out[i] = asWritten(written[from], read[from], item)
		}
	}
	return out
}

// booleanKey returns what kubectl makes of a key such as y.
func booleanKey(key string) string {
	switch strings.ToLower(key) {
	case "y", "yes", "on":
		return "true"
	case "n", "no", "off":
		return "false"
	}
	return key
}
