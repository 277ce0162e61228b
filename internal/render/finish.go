package render

import (
	"maps"
	"slices"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// Conflict is why no text in the files would give a field its live value. With
// neither Token nor Imposed, the applier's substitution would garble it.
type Conflict struct {
	// Field is spelled as in the files.
	Field object.Path
	// Token would be overwritten. Known is set if its value is.
	Token string
	Known bool
	// Imposed is set if the applier gives the field its value.
	Imposed bool
}

// Finishes reports whether the applier changes objects after it has built them.
func (c *Context) Finishes() bool {
	return c != nil && (c.Substitution != nil || len(c.Labels)+len(c.Annotations) > 0)
}

// Finish returns a built object as the applier sends it: with its variables
// and common metadata. The result may hold secrets, and share parts with built.
func (c *Context) Finish(built object.Fields) (object.Fields, error) {
	if !c.Finishes() {
		return built, nil
	}
	fields, err := c.Substitution.apply(built)
	if err != nil {
		return nil, err
	}
	for kind, key := range c.commonKeys {
		fields = withPair(fields, kind, key, c.pairs(kind)[key])
	}
	return fields, nil
}

// FinishID returns the identity that Finish gives a built object. Tokens stay
// where their values are not known.
func (c *Context) FinishID(id object.ID, built object.Fields) object.ID {
	if c == nil || !dollars.MatchString(id.Name+id.Namespace) || !c.Substitution.covers(built) {
		return id
	}
	for _, part := range []*string{&id.Name, &id.Namespace} {
		if text, err := c.Substitution.expand(*part); err == nil {
			*part = text
		}
	}
	return id
}

// SecretIn returns a variable from a Secret whose value is in text, and not in what the files have for it.
func (c *Context) SecretIn(text, written string) (name string, found bool) {
	if c == nil {
		return "", false
	}
	return c.Substitution.secretIn(text, written)
}

// HasSecrets reports whether any variable is from a Secret.
func (c *Context) HasSecrets() bool {
	return c != nil && c.Substitution != nil && len(c.Substitution.Secret) > 0
}

// SecretAdded returns a variable from a Secret whose value a change would put into a built object, which may be nil.
func (c *Context) SecretAdded(built object.Fields, change object.Change) (name string, found bool) {
	// The namespace is in the target's own spec.
	if c == nil || change.Path.String() == "metadata.namespace" {
		return "", false
	}
	return c.Substitution.secretIn([]any{change.New, namesOn(change.Path, built)}, change.Old)
}

// Conceal returns an identity as it may be shown: with the token in place of
// each value in its name that comes from a Secret.
func (c *Context) Conceal(id object.ID) object.ID {
	if c == nil || c.Substitution == nil {
		return id
	}
	s := c.Substitution
	names := slices.Sorted(maps.Keys(s.Secret))
	// One value may be a part of another.
	slices.SortStableFunc(names, func(a, b string) int { return len(s.Variables[b]) - len(s.Variables[a]) })
	var pairs []string
	for _, name := range names {
		if s.isTelling(name) {
			pairs = append(pairs, s.Variables[name], "${"+name+"}")
		}
	}
	id.Name = strings.NewReplacer(pairs...).Replace(id.Name)
	return id
}

// VariableIn returns a variable that may have been substituted into a text of a built object.
func (c *Context) VariableIn(built object.Fields, text string) (name string, found bool) {
	if c == nil || !c.Substitution.covers(built) {
		return "", false
	}
	for _, name := range slices.Sorted(maps.Keys(c.Substitution.Variables)) {
		if value := c.Substitution.Variables[name]; value != "" && value == text || len(value) >= minSecretLength && strings.Contains(text, value) {
			return name, true
		}
	}
	return "", false
}

// Lacks returns a label or an annotation that Finish adds, and some fields do not have.
func (c *Context) Lacks(fields object.Fields) (object.Path, bool) {
	for kind, key := range c.commonKeys {
		if pairsOf(fields, kind)[key] == nil {
			return pairPath(kind, key), true
		}
	}
	return nil, false
}

// Unfinish returns what an object must be built as for Finish to give want,
// keeping all it can of how it is built now. For a new object, built is nil.
// Common metadata that want lacks is no conflict: the applier will add it.
func (c *Context) Unfinish(t *object.Type, built, want object.Fields) (object.Fields, *Conflict) {
	if !c.Finishes() {
		return want, nil
	}
	s := c.Substitution
	have, err := s.apply(built)
	if err != nil {
		return nil, &Conflict{}
	}
	for kind, key := range c.commonKeys {
		if value, set := pairsOf(want, kind)[key]; set && value != c.pairs(kind)[key] {
			return nil, &Conflict{Field: pairPath(kind, key), Imposed: true}
		}
		want = withPair(want, kind, key, pairsOf(have, kind)[key])
	}
	out, r := want, restorer{Substitution: s}
	switch was, is := s.covers(built), s.covers(want); {
	case was && is:
		out = r.fields(built, have, want, nil)
	case was:
		r.discard(built, nil)
	case is:
		out = escaped(want).(object.Fields)
	}
	if r.conflict != nil {
		return nil, r.conflict
	}
	return out, s.check(t, built, out, want)
}

// check proves that out gives want.
func (s *Substitution) check(t *object.Type, built, out, want object.Fields) *Conflict {
	if s == nil {
		return nil
	}
	got, err := s.apply(out)
	if err != nil {
		return &Conflict{}
	}
	for _, change := range object.Diff(t, got, want) {
		// A token may be literal in the live object.
		if written, _ := change.Path.Get(built); written == nil || !object.Equal(written, change.New) {
			return &Conflict{}
		}
	}
	return nil
}

// namesOn returns the keys on a path that a manifest does not have yet.
func namesOn(path object.Path, manifest object.Fields) (names []any) {
	steps, _ := path.Resolve(manifest)
	for _, step := range path[len(steps):] {
		names = append(names, step.Key)
	}
	return names
}

// commonKeys yields the labels and annotations that are added after the build.
func (c *Context) commonKeys(yield func(kind, key string) bool) {
	if c == nil {
		return
	}
	for _, kind := range []string{"labels", "annotations"} {
		for _, key := range slices.Sorted(maps.Keys(c.pairs(kind))) {
			if !yield(kind, key) {
				return
			}
		}
	}
}

func (c *Context) pairs(kind string) map[string]string {
	if kind == "labels" {
		return c.Labels
	}
	return c.Annotations
}

func pairPath(kind, key string) object.Path {
	return object.Path{{Key: "metadata"}, {Key: kind}, {Key: key}}
}

func pairsOf(manifest object.Fields, kind string) object.Fields {
	metadata, _ := manifest["metadata"].(object.Fields)
	pairs, _ := metadata[kind].(object.Fields)
	return pairs
}

// withPair returns a manifest with a label or an annotation set, or for nil removed.
func withPair(manifest object.Fields, kind, key string, value any) object.Fields {
	metadata, named := manifest["metadata"].(object.Fields)
	if !named || object.Equal(pairsOf(manifest, kind)[key], value) {
		return manifest
	}
	pairs := object.Fields{}
	maps.Copy(pairs, pairsOf(manifest, kind))
	if pairs[key] = value; value == nil {
		delete(pairs, key)
	}
	manifest, metadata = maps.Clone(manifest), maps.Clone(metadata)
	if manifest["metadata"], metadata[kind] = metadata, pairs; len(pairs) == 0 {
		delete(metadata, kind)
	}
	return manifest
}
