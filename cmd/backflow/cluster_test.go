package main_test

import (
	"maps"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// intent is by path, each as export must write it back.
func intent() files {
	return files{
		"_cluster/namespaces/billing.yaml": "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: billing\n",
		"billing/configmaps/rates.yaml":    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: rates\n  namespace: billing\n",
		"default/configmaps/rates.yaml":    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: rates\n  namespace: default\n",
		"_cluster/clusterroles.rbac.authorization.k8s.io/auditor.yaml": `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: auditor
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      audit: "true"
`,
		"_cluster/storageclasses.storage.k8s.io/fast.yaml": `apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: fast
provisioner: example.com/disk
`,
		"_cluster/priorityclasses.scheduling.k8s.io/urgent.yaml": `apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: urgent
value: 1000
`,
		"_cluster/validatingwebhookconfigurations.admissionregistration.k8s.io/check.yaml": `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: check
webhooks:
- name: check.example.com
  admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: check
      namespace: billing
  sideEffects: None
`,
		"_cluster/customresourcedefinitions.apiextensions.k8s.io/gadgets.example.com.yaml": `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gadgets.example.com
spec:
  group: example.com
  names:
    kind: Gadget
    plural: gadgets
  scope: Cluster
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        type: object
    served: true
    storage: true
`,
	}
}

// This is not parallel, and so has the server to itself as it was installed.
func TestEverythingInAClusterIsOnlyWhatPeopleMade(t *testing.T) {
	u := newUserAlone(t)
	want := intent()
	objects := map[string]*unstructured.Unstructured{}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		o := &unstructured.Unstructured{}
		u.Must(yaml.Unmarshal([]byte(want[name]), o))
		u.Must(u.Client.Create(t.Context(), o))
		objects[o.GetKind()] = o
	}
	u.Must(u.Client.Patch(t.Context(), objects["ClusterRole"], client.RawPatch(types.MergePatchType,
		[]byte(`{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get"]}]}`)), client.FieldOwner("clusterrole-aggregation-controller")))
	want["_cluster/namespaces/"+u.Namespace+".yaml"] = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: " + u.Namespace + "\n"

	u.run(0, "export -n billing --resources * .").prints("created billing/configmaps/rates.yaml\n1 object read, 1 file changed\n")
	u.run(0, "export -A --resources * .")
	u.expect(want)
	u.run(0, "diff -A --resources * .")

	u.write(files{"billing/configmaps/rates.yaml": handWritten("other", "one"), "default/configmaps/rates.yaml": handWritten("rates", "one")})
	u.run(2, "diff -A --resources cm .").complains("configmap billing/rates", "names no namespace").prints("")
	u.write(want)

	u.Must(u.Client.Delete(t.Context(), objects["Namespace"]))
	u.In("billing").Delete("ConfigMap/rates")
	u.run(1, "export -A --resources cm,ns --prune .").complains("being deleted, such as configmap billing/rates", "could not be applied without it")
	u.expect(want)
}
