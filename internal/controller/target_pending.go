package controller

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/pending"
)

// These bound an entry of status.pending, whose names are the users' to choose.
const (
	maxPendingFields = 10
	maxNameBytes     = 256
)

// setPending shows a target's pending changes in its status.
func setPending(target *v1alpha1.GitTarget, from model.Pending) {
	to := &target.Status
	to.Pending, to.PendingChanges, to.WaitingChanges, to.WaitingDigest = nil, 0, 0, from.Digest
	for reason, count := range from.Counts {
		to.PendingChanges += int32(count)
		if reason.Waits() {
			to.WaitingChanges += int32(count)
		}
	}
	for _, change := range from.Changes {
		entry := v1alpha1.PendingChange{
			ID: change.ID, Object: truncate(change.Object.String(), maxEventBytes), Group: change.Object.Group,
			Author: pending.Text(cmp.Or(change.Author.Name, change.Author.User), maxNameBytes),
			// The server keeps whole seconds, and a finer time would differ from it at every reconcile.
			Since:  metav1.NewTime(change.Since).Rfc3339Copy(),
			Reason: string(change.Reason), Message: pending.Message(client.ObjectKeyFromObject(target), change), URL: change.URL,
		}
		for _, field := range change.Fields[:min(len(change.Fields), maxPendingFields)] {
			entry.Fields = append(entry.Fields, pending.Text(field, maxNameBytes))
		}
		to.Pending = append(to.Pending, entry)
	}
}
