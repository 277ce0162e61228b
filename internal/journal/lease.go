package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	cursorLabel      = "backflow.dev/cursor"
	cursorAnnotation = "backflow.dev/cursor"
	cursorFormat     = 1
)

// cursor is what earlier releases kept in a Lease, in place of a journal.
type cursor struct {
	Format      int    `json:"format"`
	Fingerprint string `json:"fingerprint"`
	Since       string `json:"since"`
	Collections map[string]struct {
		position
		// Deletions are group, kind, namespace, name and version.
		Deletions [][5]string `json:"deletions"`
		Applier   string      `json:"applier"`
	} `json:"collections"`
	Prunable []identity `json:"prunable"`
}

// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=backflow,resources=leases,verbs=get;list;delete

func (s *Store) lease(target types.NamespacedName) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: s.named("backflow-cursor-", target)}
}

// loadLease gives nothing under another fingerprint, since a cursor does not name its owner apart from it.
func (s *Store) loadLease(ctx context.Context, key Key) (model.Journal, error) {
	lease := s.lease(key.Target)
	name := client.ObjectKeyFromObject(lease)
	if err := s.Client.Get(ctx, name, lease); apierrors.IsNotFound(err) {
		return model.Journal{}, nil
	} else if err != nil {
		return model.Journal{}, fmt.Errorf("reading the journal in Lease %s: %w", name, err)
	}
	var c cursor
	if json.Unmarshal([]byte(lease.Annotations[cursorAnnotation]), &c) != nil || c.Format != cursorFormat {
		return model.Journal{}, damaged("Lease", name, errors.New("it holds no cursor of format 1"))
	}
	if c.Fingerprint != key.Fingerprint {
		return model.Journal{}, nil
	}
	return c.journal(lease.CreationTimestamp.Time), nil
}

func (c cursor) journal(arrived time.Time) model.Journal {
	j := model.Journal{
		Since: model.Revision(c.Since), Prunable: convert(c.Prunable, identity.load),
		Cursors: map[model.CollectionID]model.Position{},
	}
	var appliers []string
	for _, name := range slices.Sorted(maps.Keys(c.Collections)) {
		id, checkpoint := model.CollectionID(name), c.Collections[name]
		j.Cursors[id], appliers = checkpoint.load(), append(appliers, checkpoint.Applier)
		for _, d := range checkpoint.Deletions {
			deleted := identity(d[:4]).load()
			// A cursor calls an object prunable from its deletion on, and a journal only once Git has that.
			// Left in, it would have the deletion taken for its own prune.
			j.Prunable = slices.DeleteFunc(j.Prunable, func(id object.ID) bool { return id == deleted })
			j.Entries = append(j.Entries, model.Entry{
				Collection: id, Object: deleted, Op: model.Delete, Version: d[4],
				Actor: model.Unknown, Arrived: arrived, Stage: model.StageUnconfirmed,
			})
		}
	}
	if appliers = slices.Compact(appliers); len(appliers) == 1 {
		j.Applier = appliers[0]
	}
	slices.SortStableFunc(j.Entries, func(a, b model.Entry) int { return compareVersions(a.Version, b.Version) })
	return j
}
