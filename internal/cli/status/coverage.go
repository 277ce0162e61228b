package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"backflow.dev/backflow/api/v1alpha1"
)

// readCoverage adds what a set mirrors, and what it does not.
func (i *Item) readCoverage(s v1alpha1.GitTargetSetStatus) {
	i.note(reasonCoverage, fmt.Sprintf("Appliers that are mirrored: %d of %d. Targets that are ready: %d of %d", s.CoveredAppliers, s.Appliers, s.ReadyTargets, s.Targets))
	for _, u := range s.Uncovered {
		i.Findings = append(i.Findings, Finding{Reason: reasonUncovered, Message: fmt.Sprintf("%s %s/%s (%s): %s", u.Kind, u.Namespace, u.Name, u.Reason, u.Message)})
	}
	i.noteUnreadable(s.Unreadable)
}

func (i *Item) noteUnreadable(resources []string) {
	if len(resources) == 0 {
		return
	}
	byGroup := map[string][]string{}
	for _, name := range resources {
		r := schema.ParseGroupResource(name)
		byGroup[r.Group] = append(byGroup[r.Group], r.Resource)
	}
	var rules []string
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		rules = append(rules, fmt.Sprintf("{apiGroups: [%q], resources: [%s]}", group, strings.Join(byGroup[group], ", ")))
	}
	i.Findings = append(i.Findings, Finding{
		Reason: reasonUnreadable, Message: "Edits are not mirrored of the kinds that the operator may not read: " + strings.Join(resources, ", "),
		Remedy: fmt.Sprintf("Add to the chart's values: rbac: {extraReadable: [%s]}", strings.Join(rules, ", ")),
	})
}
