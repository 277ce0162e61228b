package flux

import (
	"fmt"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

// commitOf takes a revision such as main@sha1:1a2b. A branch's name has no colon.
func commitOf(revision string) model.Revision {
	return model.Revision(revision[strings.LastIndexByte(revision, ':')+1:])
}

// artifact returns the revision that the source offers, if any.
func (v view) artifact() string {
	if v.source == nil || v.source.Status.Artifact == nil {
		return ""
	}
	return v.source.Status.Artifact.Revision
}

// offered returns the revision that the Kustomization gets, if any.
func (v view) offered() string {
	if v.extract != nil {
		return v.extract.revision
	}
	return v.artifact()
}

// commit takes a revision of the Kustomization, with the origin that Flux noted for it, if any.
// An extract's revision is most often that of its content, and then stands for the last commit that has it.
func (v view) commit(revision, origin string) model.Revision {
	switch x := v.extract; {
	case x == nil || x.named || revision == "":
		return commitOf(revision)
	case revision == x.revision:
		return commitOf(x.origin)
	}
	return commitOf(origin)
}

// ready returns the zero condition if there is none.
func ready(conditions []metav1.Condition) metav1.Condition {
	if c := apimeta.FindStatusCondition(conditions, meta.ReadyCondition); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// running is true from the start of a run until its outcome is all there. Flux
// patches the conditions first, and then the revision and the inventory.
func running(status *kustomizev1.KustomizationStatus) bool {
	switch c := ready(status.Conditions); c.Status {
	case metav1.ConditionUnknown:
		return true
	case metav1.ConditionTrue:
		revision, named := strings.CutPrefix(c.Message, "Applied revision: ")
		return named && revision != status.LastAppliedRevision || c.ObservedGeneration > status.ObservedGeneration
	default:
		// This is the one failure that comes with a new inventory.
		return c.Reason == meta.PruneFailedReason && len(status.History) > 0 && status.History[0].LastReconciledStatus != c.Reason
	}
}

// runName names a run after the one before it, by fields that only a run's last
// patch changes. So the name lasts for as long as [running] is true.
func runName(status *kustomizev1.KustomizationStatus) string {
	if !running(status) {
		return ""
	}
	name := fmt.Sprintf("after %s/%d/%s", status.LastAppliedRevision, status.ObservedGeneration, status.LastHandledReconcileAt)
	if len(status.History) > 0 {
		last := status.History[0]
		name += fmt.Sprintf("/%d/%d", last.LastReconciled.Unix(), last.TotalReconciliations)
	}
	return name
}

// inventory reads entries of the form namespace_name_group_kind. Only the name
// can hold an underscore, and two of them stand for a colon.
func inventory(list *kustomizev1.ResourceInventory) map[object.ID]bool {
	if list == nil {
		return nil
	}
	ids := make(map[object.ID]bool, len(list.Entries))
	for _, entry := range list.Entries {
		parts := strings.Split(entry.ID, "_")
		if n := len(parts); n >= 4 {
			name := strings.ReplaceAll(strings.Join(parts[1:n-2], "_"), "__", ":")
			ids[object.ID{Namespace: parts[0], Name: name, Group: parts[n-2], Kind: parts[n-1]}] = true
		}
	}
	return ids
}
