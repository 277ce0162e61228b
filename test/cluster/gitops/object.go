package gitops

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// fields is an alias, because unstructured objects admit no other map type.
type fields = map[string]any

func newObject(apiVersion, kind, namespace, name string, content fields) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: content}
	obj.SetAPIVersion(apiVersion)
	obj.SetKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func newSecret(namespace, name string, data fields) *unstructured.Unstructured {
	return newObject("v1", "Secret", namespace, name, fields{"stringData": data})
}
