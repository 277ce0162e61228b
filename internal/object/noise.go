package object

import (
	"bytes"
	"strings"
)

const (
	optOutAnnotation      = "backflow.dev/ignore"
	managedByLabel        = "app.kubernetes.io/managed-by"
	lastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"
)

// noise is a group of fields that are never intent, in the form of
// Ignore.Fields. If when is set, it holds only for objects that pass.
type noise struct {
	when   func(*Object) bool
	fields []string
}

func builtinNoise() []noise {
	annotated := func(names ...string) func(*Object) bool {
		return func(o *Object) bool {
			for _, name := range names {
				if o.annotation(name) != "" {
					return true
				}
			}
			return false
		}
	}
	// A generated Secret's name starts with that of its ServiceAccount.
	namesOwnSecret := func(purpose string) func(*Object) bool {
		return func(o *Object) bool { return bytes.Contains(o.content, []byte(`"name":"`+o.ID.Name+"-"+purpose+"-")) }
	}
	jobLabels := []string{"controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"}
	return []noise{
		// Identity is the caller's to keep: a document may name its object through an overlay.
		{fields: []string{"apiVersion", "kind", "status", "applications.argoproj.io:operation"}},
		{fields: under("metadata", "name", "namespace", "uid", "resourceVersion", "generation", "selfLink",
			"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "ownerReferences")},
		{fields: under("metadata.annotations",
			lastAppliedAnnotation, "meta.helm.sh/*",
			"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/installation-id", "argocd.argoproj.io/refresh",
			"kustomize.toolkit.fluxcd.io/checksum", "reconcile.fluxcd.io/*At",
			"kapp.k14s.io/identity", "kapp.k14s.io/original*", "config.k8s.io/owning-inventory",
			"config.kubernetes.io/origin", "alpha.config.kubernetes.io/transformations",
			"deployment.kubernetes.io/revision*", "deployment.kubernetes.io/*-replicas",
			"deprecated.daemonset.template.generation", "batch.kubernetes.io/job-tracking",
			"autoscaling.alpha.kubernetes.io/conditions", "autoscaling.alpha.kubernetes.io/current-metrics",
			"control-plane.alpha.kubernetes.io/leader", "endpoints.kubernetes.io/*", "kubernetes.io/limit-ranger",
			"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "pv.kubernetes.io/migrated-to",
			"volume.*kubernetes.io/storage-provisioner", "volume.kubernetes.io/selected-node",
			"volume.kubernetes.io/storage-resizer", "cloud.google.com/neg-status")},
		{fields: under("metadata.labels",
			"kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace",
			"helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace",
			"argocd.argoproj.io/instance", "applyset.kubernetes.io/part-of")},
		{fields: []string{
			"namespaces:metadata.labels.kubernetes.io/metadata.name", "namespaces:spec.finalizers",
			"pods:spec.volumes[name=kube-api-access-?????]", "pods:spec.*.*.volumeMounts[name=kube-api-access-?????]",
			"pods:spec.tolerations[key=node.kubernetes.io/*,tolerationSeconds=300]", "pods:spec.ephemeralContainers",
		}},
		// A v1 autoscaler keeps in these what v2 has fields for.
		{fields: under("horizontalpodautoscalers.v2.autoscaling:metadata.annotations", "autoscaling.alpha.kubernetes.io/*")},
		{when: namesOwnSecret("token"), fields: []string{"serviceaccounts:secrets[name=*-token-?????]"}},
		{when: namesOwnSecret("dockercfg"), fields: []string{"serviceaccounts:*[name=*-dockercfg-?????]"}},
		{when: annotated(helmRelease), fields: under("metadata.labels", managedByLabel)},
		{
			when:   func(o *Object) bool { return strings.HasPrefix(o.Labels[managedByLabel], "kustomize-") },
			fields: under("metadata.labels", managedByLabel),
		},
		{
			when:   annotated("pv.kubernetes.io/bound-by-controller"),
			fields: []string{"persistentvolumeclaims:spec.volumeName", "persistentvolumes:spec.claimRef"},
		},
		{
			when: annotated("cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret",
				"cert-manager.io/inject-apiserver-ca", "service.beta.openshift.io/inject-cabundle"),
			fields: []string{"webhooks[*].clientConfig.caBundle", "spec.caBundle", "spec.conversion.webhook.clientConfig.caBundle"},
		},
		{
			when:   func(o *Object) bool { return o.content.get("aggregationRule") != nil },
			fields: []string{"clusterroles.rbac.authorization.k8s.io:rules"},
		},
		{
			when: func(o *Object) bool { return string(o.content.get("spec", "manualSelector")) != "true" },
			fields: append(append(under("jobs.batch:metadata.labels", jobLabels...),
				under("jobs.batch:spec.template.metadata.labels", jobLabels...)...), "jobs.batch:spec.selector"),
		},
	}
}

func under(path string, keys ...string) []string {
	paths := make([]string, len(keys))
	for i, key := range keys {
		paths[i] = path + `["` + key + `"]`
	}
	return paths
}

// noiseAnywhere reports whether a field is noise at any depth.
func noiseAnywhere(parent *Schema, key string) bool {
	switch key {
	case "kapp.k14s.io/app", "kapp.k14s.io/association": // also stamped on selectors and templates
		return true
	case "creationTimestamp":
		return parent.typeName() == "meta.ObjectMeta"
	case "status":
		return parent.typeName() == "core.PersistentVolumeClaim"
	}
	return false
}

// isAllocated reports whether the server picks a field's value unless a client does.
func isAllocated(at place, value any) bool {
	switch at.parent.typeName() {
	case "core.ServicePort":
		return at.key == "nodePort"
	case "core.ServiceSpec":
		return at.key == "clusterIP" && value != "None" ||
			at.key == "clusterIPs" || at.key == "ipFamilies" || at.key == "healthCheckNodePort"
	}
	return false
}

// isReplicaCount reports whether /scale may write a field. OpenAPI does not say
// which one that is, so the usual names count too.
func isReplicaCount(at place) bool {
	return at.scaled || at.key == "replicas" || !at.parent.isBuiltin() && (at.key == "instances" || at.key == "size")
}

// isSystemManager reports whether a field manager belongs to the control plane,
// or is a well-known autoscaler, injector or binder.
func isSystemManager(manager, subresource string) bool {
	switch manager {
	case "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet",
		"clusterrole-aggregation-controller", "horizontal-pod-autoscaler", "k3s", "kubelite",
		"cainjector", "cert-manager-cainjector", "service-ca-operator", "pilot-discovery", "kube-webhook-certgen",
		"csi-provisioner", "csi-attacher", "csi-resizer":
		return true
	case "keda", "keda-operator", "cluster-proportional-autoscaler":
		return subresource == "scale"
	}
	return strings.HasPrefix(manager, "api-priority-and-fairness-config-") ||
		strings.HasSuffix(manager, "cloud-controller-manager")
}

// isSystemFinalizer reports whether Kubernetes adds a finalizer by itself.
func isSystemFinalizer(name string) bool {
	return name == "foregroundDeletion" || name == "orphan" ||
		strings.HasPrefix(name, "kubernetes.io/") || strings.Contains(name, ".kubernetes.io/") ||
		strings.Contains(name, ".k8s.io/")
}

// isGenerated reports whether Kubernetes or a package manager makes an object
// by itself. get returns the text of one of the object's fields.
func isGenerated(id ID, get func(keys ...string) string) bool {
	label := func(name string) string { return get("metadata", "labels", name) }
	annotation := func(name string) string { return get("metadata", "annotations", name) }
	switch id.groupKind() {
	case "ConfigMap":
		return id.Name == "kube-root-ca.crt" || id.Name == "openshift-service-ca.crt" || id.Name == "istio-ca-root-cert" ||
			label("owner") == "helm" && strings.HasPrefix(id.Name, "sh.helm.release.")
	case "ServiceAccount":
		return id.Name == "default"
	case "Secret":
		kind := get("type")
		return kind == "kubernetes.io/service-account-token" || kind == "bootstrap.kubernetes.io/token" ||
			strings.HasPrefix(kind, "helm.sh/release")
	case "Service":
		return id.Namespace == "default" && id.Name == "kubernetes"
	case "Endpoints":
		return label("endpoints.kubernetes.io/managed-by") != "" ||
			annotation("endpoints.kubernetes.io/last-change-trigger-time") != "" ||
			id.Namespace == "default" && id.Name == "kubernetes"
	case "EndpointSlice.discovery.k8s.io":
		return strings.HasSuffix(label("endpointslice.kubernetes.io/managed-by"), "-controller.k8s.io") ||
			id.Namespace == "default" && id.Name == "kubernetes"
	case "PersistentVolume":
		return annotation("pv.kubernetes.io/provisioned-by") != "" && strings.HasPrefix(id.Name, "pvc-")
	case "PriorityClass.scheduling.k8s.io":
		return strings.HasPrefix(id.Name, "system-")
	}
	return label("kubernetes.io/bootstrapping") == "rbac-defaults" || label("kube-aggregator.kubernetes.io/automanaged") != ""
}
