package object

import (
	"slices"
	"strings"
)

// Relations returns a test for the objects that o refers to, by name or selector, or shares an application's label with.
func (o *Object) Relations() func(other *Object) bool {
	names, labels := map[string]bool{}, map[[2]string]bool{}
	var walk func(parent, key string, value any)
	walk = func(parent, key string, value any) {
		switch v := value.(type) {
		case Fields:
			for below, field := range v {
				walk(key, below, field)
			}
		case []any:
			for _, item := range v {
				walk(parent, key, item)
			}
		case string:
			names[v] = names[v] || v != "default" && isReference(parent, key)
			labels[[2]string{key, v}] = labels[[2]string{key, v}] || slices.Contains([]string{"labels", "selector", "matchLabels"}, parent)
		}
	}
	walk("", "", o.Content())
	return func(other *Object) bool {
		return other.ID != o.ID && (names[other.ID.Name] || slices.ContainsFunc([]string{
			"app", "k8s-app", "app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/part-of",
		}, func(key string) bool { return other.Labels[key] != "" && labels[[2]string{key, other.Labels[key]}] }))
	}
}

// isReference goes by the ways in which Kubernetes' kinds, and most others, name another object.
func isReference(parent, key string) bool {
	if key != "name" {
		return slices.Contains([]string{"secretName", "claimName", "serviceName", "serviceAccountName", "configMapName"}, key)
	}
	return strings.HasSuffix(parent, "Ref") || strings.HasSuffix(parent, "Refs") ||
		slices.Contains([]string{"configMap", "secret", "service", "subjects", "imagePullSecrets", "valuesFrom"}, parent)
}
