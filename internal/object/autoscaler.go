package object

import "slices"

// The HorizontalPodAutoscaler is the one built-in kind that people still write
// in a version of another shape. Where v2 has metrics, v1 has a CPU percentage.
const cpuTarget = "targetCPUUtilizationPercentage"

func cpuMetrics(percentage any) []any {
	target := Fields{"type": "Utilization", "averageUtilization": percentage}
	return []any{Fields{"type": "Resource", "resource": Fields{"name": "cpu", "target": target}}}
}

// cpuPercentage undoes cpuMetrics. It returns nil for any other metrics.
func cpuPercentage(metrics any) any {
	if list, _ := metrics.([]any); len(list) == 1 {
		if percentage := dig(list[0], "resource", "target", "averageUtilization"); Equal(list, cpuMetrics(percentage)) {
			return percentage
		}
	}
	return nil
}

// mergeAutoscaler merges a v2 autoscaler into a v1 document. It reports false
// if v1 has no fields for the result.
func mergeAutoscaler(doc Fields, v2 *Type, was, is *reading) (Merged, bool) {
	spec := overlay(doc["spec"])
	if percentage := spec[cpuTarget]; percentage != nil {
		delete(spec, cpuTarget)
		spec["metrics"] = cpuMetrics(percentage)
	}
	merged := mergeDocument(overlay(doc, Fields{"spec": spec}), v2, was, is)

	spec = overlay(merged.Fields["spec"])
	if percentage := cpuPercentage(spec["metrics"]); percentage != nil {
		delete(spec, "metrics")
		spec[cpuTarget] = percentage
	}
	merged.Fields["spec"] = spec
	for i, c := range merged.Changes {
		if slices.EqualFunc(c.Path, []string{"spec", "metrics"}, func(s Step, key string) bool { return s.Key == key }) {
			c.Path = Path{{Key: "spec"}, {Key: cpuTarget}}
			c.Old, c.New, c.Was = cpuPercentage(c.Old), cpuPercentage(c.New), cpuPercentage(c.Was)
			merged.Changes[i] = c
		}
	}
	return merged, spec["metrics"] == nil && spec["behavior"] == nil
}
