package folder

import (
	"cmp"
	"fmt"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/render"
)

// finish gives a manifest the fields that the applier makes of the built ones.
func (c *Config) finish(m *manifest) *manifest {
	var err error
	if m.fields, err = c.Context.Finish(m.built); err != nil {
		m.fields, m.sealed = m.built, cmp.Or(m.sealed, err.Error())
	}
	m.config = c
	return m
}

// unfinish turns the merged fields into those that the files must build.
func (c *change) unfinish(found *manifest) {
	config := found.config
	if c.built = c.merged; !config.Context.Finishes() {
		return
	}
	if c.built = (object.Merged{Fields: found.built}); len(c.merged.Changes) == 0 {
		return
	}
	fields, conflict := config.Context.Unfinish(c.live.Type, found.built, c.merged.Fields)
	if conflict != nil {
		c.problem, c.token = found.blame(conflict.Field, config.conflictReason(conflict)), conflict.Token != ""
		return
	}
	c.built = object.Merged{Fields: fields, Changes: object.Diff(c.live.Type, found.built, fields)}
	for i, field := range c.built.Changes {
		c.built.Changes[i].Foreign = slices.ContainsFunc(c.merged.Changes, func(m object.Change) bool {
			return m.Foreign && overlap(m.Path, field.Path)
		})
	}
}

// fit works out what the files must build for a change, if the applier lets them, and they may hold it.
func (c *Config) fit(ch *change) {
	if ch.found == nil {
		if !c.Context.Yields(ch.id) {
			ch.problem = &model.Problem{Object: ch.id, Reason: fmt.Sprintf("%s would give it another name or namespace; "+
				"create it under those, or add it to spec.ignore.objects", c.applierName())}
			return
		}
		if err := c.Rules.Incomplete(ch.live); err != nil {
			ch.problem = &model.Problem{Object: ch.id, Reason: err.Error()}
			return
		}
		var conflict *render.Conflict
		if ch.document, conflict = c.Context.Unfinish(ch.live.Type, nil, c.Rules.Document(ch.live)); conflict != nil {
			ch.problem = &model.Problem{Object: ch.id, Reason: c.conflictReason(conflict)}
		}
		c.screen(ch)
		return
	}
	// A commit's message names the object.
	written, _ := object.Identify(ch.found.built)
	if name, secret := c.Context.SecretIn(ch.id.Name, written.Name); secret {
		ch.problem = ch.found.blame(nil, fmt.Sprintf("its name holds the value of %s, which comes from a Secret; "+
			"make the change in Git, or move the variable to a ConfigMap", name))
	} else if ch.live != nil {
		ch.unfinish(ch.found)
		ch.idle = ch.problem == nil && len(ch.built.Changes) == 0 && ch.secret == nil
		c.screen(ch)
	}
}

func (c *Config) conflictReason(conflict *render.Conflict) string {
	switch {
	case conflict.Imposed:
		return c.imposedReason(conflict.Field)
	case conflict.Known:
		return fmt.Sprintf("%s holds the token %s, and the live value is not what %s makes of it; "+
			"change the variable, write the value out in Git, or add the field to spec.ignore.fields", conflict.Field, conflict.Token, c.applierName())
	case conflict.Token != "":
		return tokenReason(conflict.Field.String(), conflict.Token)
	}
	return fmt.Sprintf("%s would not substitute its way to the live values; make the change in Git", c.applierName())
}

func (c *Config) imposedReason(field object.Path) string {
	return fmt.Sprintf("%s is set by %s; change it there, or add the field to spec.ignore.fields", field, c.applierName())
}

func (c *Config) applierName() string {
	if c.Applier.IsZero() {
		return "the applier"
	}
	return c.Applier.String()
}
