package journal

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"backflow.dev/backflow/internal/model"
)

func decode(data []byte, key Key) (model.Journal, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return model.Journal{}, fmt.Errorf("its entry %s is not gzip", dataKey)
	}
	const limit = headerPlainBytes + entryPlainBytes
	text, err := io.ReadAll(io.LimitReader(reader, limit+1))
	if err != nil {
		return model.Journal{}, fmt.Errorf("unpacking it: %w", err)
	}
	if len(text) > limit {
		return model.Journal{}, fmt.Errorf("it unpacks to more than %d MiB", limit>>20)
	}
	return parse(text, key)
}

func parse(text []byte, key Key) (model.Journal, error) {
	first, rest, _ := bytes.Cut(text, []byte{'\n'})
	var h header
	switch err := utiljson.Unmarshal(first, &h); {
	case h.Format != 0 && h.Format != format:
		return model.Journal{}, fmt.Errorf("it has format %d, and this release reads format %d", h.Format, format)
	case err != nil || h.Format == 0:
		return model.Journal{}, errors.New("it has no header")
	}
	entries, err := parseEntries(rest)
	if err != nil {
		return model.Journal{}, err
	}
	if len(entries) != h.Entries {
		return model.Journal{}, fmt.Errorf("it has %d entries in place of %d", len(entries), h.Entries)
	}
	if uid, _, _ := strings.Cut(h.Owner, " "); h.Owner != key.Owner {
		if strings.HasPrefix(key.Owner, uid+" ") {
			return model.Journal{Entries: entries}.InAnotherCluster(), nil
		}
		if slices.ContainsFunc(entries, func(e model.Entry) bool { return e.Stage != model.StagePushed && e.Stage != model.StageDiscarded }) {
			return model.Journal{}, ErrOrphaned
		}
		return model.Journal{}, nil
	}
	if h.Fingerprint != key.Fingerprint {
		j := model.Journal{Entries: slices.DeleteFunc(entries, func(e model.Entry) bool { return e.Stage == model.StagePushed })}
		for _, p := range h.Proposals {
			p.Stale = true // the folder may be another
			j.Proposals = append(j.Proposals, p.load())
		}
		return j, nil
	}
	j := model.Journal{
		Cursors: map[model.CollectionID]model.Position{}, Since: model.Revision(h.Since), Applier: h.Applier,
		Recent: retype[model.Revision](h.Recent), Prunable: convert(h.Prunable, identity.load), Unsettled: h.Unsettled, Entries: entries,
		Base: model.Revision(h.Base), ForeignSinceBase: h.Foreign, Agreements: h.Agreements, Unproven: loadUnproven(h.Unproven),
		Removals: convert(h.Removals, removal.load), Proposals: convert(h.Proposals, proposal.load),
	}
	for id, p := range h.Cursors {
		j.Cursors[model.CollectionID(id)] = p.load()
	}
	return j, nil
}

func parseEntries(text []byte) ([]model.Entry, error) {
	var entries []entry
	for line := range bytes.Lines(text) {
		var e entry
		// Unlike encoding/json, this reads a whole number as an int64.
		if utiljson.Unmarshal(line, &e) != nil {
			return nil, fmt.Errorf("line %d is no entry", len(entries)+2)
		}
		if err := e.check(); err != nil {
			return nil, fmt.Errorf("line %d: %w", len(entries)+2, err)
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.Place, b.Place) })
	return convert(entries, entry.load), nil
}
