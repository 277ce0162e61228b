package cursor

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	formatVersion = 1
	// recordBytes keeps a cursor within the 256 KiB that annotations may take. A
	// collection past it is not replayed after a restart, and its snapshot serves.
	recordBytes = 240 << 10
	// A deletion past deletionBytes is forgotten by a restart, and its document is retained.
	deletionBytes = 160 << 10
	// prunableBytes has room for some 600 objects.
	prunableBytes = 32 << 10
)

// record is the stored form. It outlives releases, so it shares no type with
// the rest of the program.
type record struct {
	Format      int                   `json:"format"`
	Fingerprint string                `json:"fingerprint"`
	Since       string                `json:"since,omitempty"`
	Collections map[string]checkpoint `json:"collections"`
	// Prunable are group, kind, namespace and name.
	Prunable [][4]string `json:"prunable,omitempty"`
}

type checkpoint struct {
	Version string `json:"version"`
	Lineage string `json:"lineage"`
	// Deletions are group, kind, namespace, name and version.
	Deletions [][5]string `json:"deletions,omitempty"`
	Applier   string      `json:"applier,omitempty"`
}

func encode(cursor model.Cursor, fingerprint string) string {
	r := record{Format: formatVersion, Fingerprint: fingerprint, Since: string(cursor.Since), Collections: map[string]checkpoint{}}
	room, deletionRoom := recordBytes, deletionBytes
	for _, id := range cursor.Prunable {
		fields := [4]string{id.Group, id.Kind, id.Namespace, id.Name}
		encoded, _ := json.Marshal(fields)
		if recordBytes-room+len(encoded) < prunableBytes {
			r.Prunable, room = append(r.Prunable, fields), room-len(encoded)-1
		}
	}
	// No snapshot makes up for a deletion, so collections that have some come first.
	ids := slices.SortedFunc(maps.Keys(cursor.Collections), func(a, b model.CollectionID) int {
		return cmp.Or(len(cursor.Collections[b].Deletions)-len(cursor.Collections[a].Deletions), cmp.Compare(a, b))
	})
	for _, id := range ids {
		from := cursor.Collections[id]
		to := checkpoint{Version: from.Version, Lineage: from.Lineage, Applier: from.Applier}
		for _, d := range from.Deletions {
			fields := [5]string{d.Object.Group, d.Object.Kind, d.Object.Namespace, d.Object.Name, d.Version}
			encoded, _ := json.Marshal(fields) // strings always encode
			if deletionRoom -= len(encoded) + 1; deletionRoom >= 0 {
				to.Deletions = append(to.Deletions, fields)
			}
		}
		encoded, _ := json.Marshal(to)
		if room -= len(id) + len(encoded) + len(`"":,`); room < 0 {
			break
		}
		r.Collections[string(id)] = to
	}
	encoded, _ := json.Marshal(r)
	return string(encoded)
}

// decode gives an empty cursor for text that it cannot trust. The snapshot alone then serves.
func decode(text, fingerprint string) model.Cursor {
	var r record
	if json.Unmarshal([]byte(text), &r) != nil || r.Format != formatVersion || r.Fingerprint != fingerprint {
		return model.Cursor{}
	}
	cursor := model.Cursor{Since: model.Revision(r.Since), Collections: map[model.CollectionID]model.Checkpoint{}}
	for _, id := range r.Prunable {
		cursor.Prunable = append(cursor.Prunable, object.ID{Group: id[0], Kind: id[1], Namespace: id[2], Name: id[3]})
	}
	for id, from := range r.Collections {
		to := model.Checkpoint{Position: model.Position{Version: from.Version, Lineage: from.Lineage}, Applier: from.Applier}
		for _, d := range from.Deletions {
			to.Deletions = append(to.Deletions, model.Deletion{
				Object: object.ID{Group: d[0], Kind: d[1], Namespace: d[2], Name: d[3]}, Version: d[4],
			})
		}
		cursor.Collections[model.CollectionID(id)] = to
	}
	return cursor
}
