package actor_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"testing"
	"time"

	"backflow.dev/backflow/internal/applier/argocd/argotool"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/applier/tools"
	"backflow.dev/backflow/internal/object"
)

var (
	flux = object.Applier{Tool: fluxtool.Tool, Namespace: "flux-system", Name: "shop"}
	argo = object.Applier{Tool: argotool.Tool, Namespace: "argocd", Name: "shop"}
)

const (
	fluxAccount = "system:serviceaccount:flux-system:kustomize-controller"
	argoAccount = "system:serviceaccount:argocd:argocd-application-controller"
	lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
)

// second returns a time of the API server's clock.
func second(n int) time.Time { return time.Date(2025, 3, 1, 12, 0, n, 0, time.UTC) }

type values = map[string]string

// entry is one of managedFields, with the values that it owns.
type entry struct {
	manager, operation        string
	at                        int
	data, labels, annotations values
}

// fluxApplied is what kustomize-controller leaves of an apply.
func fluxApplied(at int, data values) entry {
	return entry{
		manager: "kustomize-controller", operation: "Apply", at: at, data: data,
		labels: values{"kustomize.toolkit.fluxcd.io/name": "shop", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"},
	}
}

// argoApplied is what a sync with ServerSideApply=true leaves.
func argoApplied(at int, data values) entry {
	return entry{
		manager: "argocd-controller", operation: "Apply", at: at, data: data,
		annotations: values{"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:shop/web"},
	}
}

// argoPatched is what a client-side sync leaves, which records its manifest in an annotation.
func argoPatched(at int, data values) entry {
	e := argoApplied(at, data)
	manifest, _ := json.Marshal(object.Fields{"apiVersion": "v1", "kind": "ConfigMap", "data": data})
	e.operation, e.annotations[lastApplied] = "Update", string(manifest)
	return e
}

// argoReplaced is what a sync with Replace=true leaves.
func argoReplaced(at int, data values) entry {
	e := argoApplied(at, data)
	e.manager, e.operation = "argocd-application-controller", "Update"
	return e
}

func updated(manager string, at int, data values) entry {
	return entry{manager: manager, at: at, data: data}
}

func annotated(manager string, at int, key, value string) entry {
	return entry{manager: manager, at: at, annotations: values{key: value}}
}

// without returns the entry after somebody else has changed or removed a key. Its time stays.
func (e entry) without(key string) entry {
	e.data = maps.Clone(e.data)
	delete(e.data, key)
	return e
}

// as returns the entry of a person's copy of the same values.
func (e entry) as(manager string) entry {
	e.manager, e.operation = manager, "Update"
	return e
}

// configMap returns the ConfigMap that has the values of some entries, or nil if there are none.
func configMap(t *testing.T, entries ...entry) *object.Object {
	t.Helper()
	if len(entries) == 0 {
		return nil
	}
	var managedFields []object.Fields
	data, labels, annotations := values{}, values{}, values{}
	for _, e := range entries {
		owned, ownedMetadata := object.Fields{}, object.Fields{}
		own := func(set object.Fields, name string, all, its values) {
			keys := object.Fields{}
			for key, value := range its {
				all[key], keys["f:"+key] = value, object.Fields{}
			}
			if len(keys) > 0 {
				set["f:"+name] = keys
			}
		}
		own(owned, "data", data, e.data)
		own(ownedMetadata, "labels", labels, e.labels)
		own(ownedMetadata, "annotations", annotations, e.annotations)
		if len(ownedMetadata) > 0 {
			owned["f:metadata"] = ownedMetadata
		}
		managedFields = append(managedFields, object.Fields{
			"manager": e.manager, "operation": cmp.Or(e.operation, "Update"), "apiVersion": "v1",
			"time": second(e.at).Format(time.RFC3339), "fieldsType": "FieldsV1", "fieldsV1": owned,
		})
	}
	metadata := object.Fields{"name": "web", "namespace": "shop", "managedFields": managedFields}
	for name, section := range map[string]values{"labels": labels, "annotations": annotations} {
		if len(section) > 0 {
			metadata[name] = section
		}
	}
	raw, err := json.Marshal(object.Fields{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
	if err != nil {
		t.Fatal(err)
	}
	o, err := object.Decode(&object.Type{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true, Tools: tools.All()}, raw)
	if err != nil {
		t.Fatal(err)
	}
	return o
}
