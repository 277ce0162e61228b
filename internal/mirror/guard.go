package mirror

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	. "backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// guarded returns the absences that need a person's approval to be swept.
func (c *collection) guarded() []object.ID {
	s, policy := &c.sweep, c.target.policy
	if policy.Prune != PruneAlways || s.approved || c.awaiting || c.snapshot != nil {
		return nil
	}
	ids := s.unexplained()
	if s.fromEmpty || len(ids) > 1 && len(ids)*100 > policy.MaxPrunePercent*s.documents {
		return ids
	}
	return nil
}

func (t *target) pendingPrune() PendingPrune {
	var p PendingPrune
	for _, c := range t.collections {
		p.Objects = append(p.Objects, c.guarded()...)
	}
	if len(p.Objects) > 0 {
		hash := sha256.New()
		for _, id := range p.Objects {
			_, _ = fmt.Fprintf(hash, "%q %q %q %q\n", id.Group, id.Kind, id.Namespace, id.Name)
		}
		p.Digest = hex.EncodeToString(hash.Sum(nil)[:8])
	}
	return p
}

// approveSweeps passes the absences that are few enough, or that the target's digest names.
func (t *target) approveSweeps() {
	confirmed := t.policy.PruneDigest != "" && t.policy.PruneDigest == t.pendingPrune().Digest
	for _, c := range t.collections {
		if t.policy.Prune == PruneAlways && c.maySweep() && !c.sweep.approved && (confirmed || len(c.guarded()) == 0) {
			c.sweep.approved, c.sweep.due = true, true
		}
	}
}
