package journal

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
)

const (
	// The header and the entries each have their own room, packed and unpacked.
	// Packed, they take at most three quarters of what a Secret can hold.
	headerBytes, headerPlainBytes = 128 << 10, 2 << 20
	entryBytes, entryPlainBytes   = 640 << 10, 14 << 20
	// batchBytes of entries are compressed together. An entry that is longer is large.
	batchBytes = 128 << 10
)

// line is an encoded entry.
type line struct {
	entry *model.Entry
	text  []byte
}

// encode also returns how many pending entries it had to leave out.
func encode(j model.Journal, key Key, compressor *gzip.Writer) (data []byte, omitted int, err error) {
	var pushed []line
	var pending [ranks][]line
	for i := range j.Entries {
		l := line{entry: &j.Entries[i]}
		if l.text, err = marshalLine(storeEntry(i, *l.entry)); err != nil {
			return nil, 0, fmt.Errorf("%s: %w", l.entry.Object, err)
		}
		if l.entry.Stage == model.StagePushed {
			pushed = append(pushed, l)
		} else {
			pending[l.rank()] = append(pending[l.rank()], l)
		}
	}

	entries := &packer{writer: compressor, limit: entryBytes, plainRoom: entryPlainBytes}
	var left []line
	for _, lines := range pending {
		left = append(left, entries.fill(lines)...)
	}
	h := header{
		Format: format, Owner: key.Owner, Fingerprint: key.Fingerprint, Since: string(j.Since), Applier: j.Applier, Recent: retype[string](j.Recent),
		Unsettled: j.Unsettled, Cursors: rewound(j.Cursors, left), Prunable: convert(j.Prunable, storeID),
		Base: string(j.Base), Foreign: j.ForeignSinceBase, Agreements: j.Agreements, Unproven: storeUnproven(j.Unproven),
		Removals: convert(j.Removals, storeRemoval), Proposals: convert(j.Proposals, storeProposal), Entries: len(j.Entries) - len(left),
	}
	if len(left) > 0 {
		h.Since = "" // the replay now begins earlier, and any commit may have what it brings
	}
	// Pushed entries are stored all or none, since one of them may take back another.
	if len(pushed) > 0 && (len(left) > 0 || !entries.add(pushed...)) {
		h.Unsettled, h.Entries = true, h.Entries-len(pushed)
	}
	data, err = packHeader(h, compressor)
	return append(data, entries.packed.Bytes()...), len(left), err
}

func marshalLine(v any) ([]byte, error) {
	text, err := json.Marshal(v)
	return append(text, '\n'), err
}

const ranks = 4

// rank orders pending entries by their claim to room. No snapshot makes up for
// a decision, a deletion or a pull request, so those come first. Large entries come after all
// small ones, of which they would displace hundreds.
func (l line) rank() int {
	rank := 1
	if e := l.entry; e.Stage == model.StageWaiting || e.Stage == model.StageDiscarded || e.Proposal != "" && e.Op != model.Restate || e.Op == model.Delete || e.Op == model.Sweep {
		rank = 0
	}
	if len(l.text) > batchBytes {
		rank += 2
	}
	return rank
}

// rewound moves cursors back, so that a replay finds again the edits that were left out.
func rewound(cursors map[model.CollectionID]model.Position, left []line) map[string]position {
	stored := map[string]position{}
	for id, p := range cursors {
		stored[string(id)] = storePosition(p)
	}
	for _, l := range left {
		id, previous := string(l.entry.Collection), storePosition(l.entry.Previous)
		// A replay cannot begin in another lineage.
		if p, ok := stored[id]; ok && previous.Version != "" && previous.Lineage == p.Lineage &&
			compareVersions(previous.Version, p.Version) < 0 {
			stored[id] = previous
		}
	}
	return stored
}

// compareVersions orders resourceVersions, which are decimal numbers.
func compareVersions(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// packHeader makes room by calling every object prunable or unproven, and by leaving
// out removals, what has left proposals, and cursors. A collection without one is not replayed, and its snapshot serves.
func packHeader(h header, compressor *gzip.Writer) ([]byte, error) {
	p := &packer{writer: compressor, limit: headerBytes, plainRoom: headerPlainBytes}
	for {
		text, err := marshalLine(h)
		switch {
		case err != nil:
			return nil, err
		case p.add(line{text: text}):
			return p.packed.Bytes(), nil
		case len(h.Prunable) > 1:
			h.Prunable = []identity{{}}
		case len(h.Removals) > 0:
			h.Removals = h.Removals[:len(h.Removals)*3/4]
		case slices.ContainsFunc(h.Proposals, func(p proposal) bool { return len(p.Left) > 0 }):
			for i, p := range h.Proposals {
				h.Proposals[i].Left = p.Left[:len(p.Left)*3/4]
			}
		case len(h.Unproven) > 0:
			h.Agreements = maps.Clone(h.Agreements)
			for _, u := range h.Unproven {
				h.Agreements[u.Collection] = model.AgreementLost
			}
			h.Unproven = nil
		case len(h.Cursors) > 0:
			for _, id := range slices.Sorted(maps.Keys(h.Cursors))[len(h.Cursors)*3/4:] {
				delete(h.Cursors, id)
			}
		case len(h.Agreements) > 0:
			h.Agreements = nil
		default:
			return nil, fmt.Errorf("its header takes %d bytes", len(text))
		}
	}
}

// packer appends gzip members, which a reader takes for one stream. So an
// addition that does not fit is undone without compressing the earlier ones again.
type packer struct {
	packed           bytes.Buffer
	writer           *gzip.Writer
	limit, plainRoom int
}

// add appends all the lines or none, and reports which.
func (p *packer) add(lines ...line) bool {
	size := 0
	for _, l := range lines {
		size += len(l.text)
	}
	if size > p.plainRoom {
		return false
	}
	before := p.packed.Len()
	p.writer.Reset(&p.packed)
	for _, l := range lines {
		for chunk := range slices.Chunk(l.text, batchBytes) {
			if p.packed.Len() <= p.limit {
				_, _ = p.writer.Write(chunk) // a buffer takes every write
			}
		}
	}
	_ = p.writer.Close()
	if p.packed.Len() > p.limit {
		p.packed.Truncate(before)
		return false
	}
	p.plainRoom -= size
	return true
}

// fill adds as many lines as fit, the shortest first, and returns the others.
func (p *packer) fill(lines []line) (left []line) {
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(len(a.text), len(b.text)) })
	for batch := batchBytes; len(lines) > 0; {
		n, size := 1, len(lines[0].text)
		for ; n < len(lines) && size+len(lines[n].text) <= batch; n++ {
			size += len(lines[n].text)
		}
		switch {
		case p.add(lines[:n]...):
			lines = lines[n:]
		case n > 1:
			batch = size / 2
		case size > batchBytes:
			// A longer one may still compress better.
			left, lines = append(left, lines[0]), lines[1:]
		default:
			return append(left, lines...)
		}
	}
	return left
}
