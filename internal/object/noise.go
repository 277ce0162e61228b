package object

import (
	"bytes"
	"slices"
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
	// keys, if set, narrow each of the fields to these within it.
	keys []string
}

func builtinNoise() []noise {
	annotated := func(names ...string) func(*Object) bool {
		return func(o *Object) bool {
			return slices.ContainsFunc(names, func(name string) bool { return o.Annotation(name) != "" })
		}
	}
	// A generated Secret's name starts with that of its ServiceAccount.
	namesOwnSecret := func(purpose string) func(*Object) bool {
		return func(o *Object) bool { return bytes.Contains(o.content, []byte(`"name":"`+o.ID.Name+"-"+purpose+"-")) }
	}
	selectsItself := func(o *Object) bool { return string(o.content.get("spec", "manualSelector")) != "true" }
	const rolloutsAnnotation, restoreLabel = "argo-rollouts.argoproj.io/managed-by-rollouts", "velero.io/restore-name"
	restored := func(o *Object) bool { return o.Labels[restoreLabel] != "" }
	annotations, labels := []string{"metadata.annotations"}, []string{"metadata.labels"}
	return []noise{
		// Identity is the caller's to keep: a document may name its object through an overlay.
		{fields: []string{"apiVersion", "kind", "status"}},
		{fields: []string{"metadata"}, keys: []string{"name", "namespace", "uid", "resourceVersion", "generation", "selfLink",
			"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "ownerReferences"}},
		{fields: annotations, keys: []string{
			// The records of kubectl, Helm and the like. Those of appliers are in their [Traits].
			lastAppliedAnnotation, "meta.helm.sh/*",
			"kapp.k14s.io/identity", "kapp.k14s.io/original*", "config.k8s.io/owning-inventory",
			"config.kubernetes.io/origin", "alpha.config.kubernetes.io/transformations",
			"objectset.rio.cattle.io/applied", "objectset.rio.cattle.io/id", "objectset.rio.cattle.io/owner-*",
			// Requests that hold for one time only.
			"reconcile.backflow.dev/requestedAt", "reconcile.configbutler.ai/requestedAt", "backflow.dev/confirm-prune",
			"backflow.dev/decision",
			// The notes of Kubernetes.
			"deployment.kubernetes.io/revision*", "deployment.kubernetes.io/*-replicas",
			"deprecated.daemonset.template.generation", "batch.kubernetes.io/job-tracking",
			"autoscaling.alpha.kubernetes.io/conditions", "autoscaling.alpha.kubernetes.io/current-metrics",
			"control-plane.alpha.kubernetes.io/leader", "endpoints.kubernetes.io/*", "kubernetes.io/limit-ranger",
			"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "pv.kubernetes.io/migrated-to",
			"volume.*kubernetes.io/storage-provisioner", "volume.kubernetes.io/selected-node", "volume.kubernetes.io/storage-resizer",
			// What load balancers and networks report.
			"cloud.google.com/neg-status", "ingress.kubernetes.io/backends", "ingress.kubernetes.io/*forwarding-rule",
			"ingress.kubernetes.io/*target-proxy", "ingress.kubernetes.io/*url-map", "ingress.kubernetes.io/ssl-cert",
			"ingress.kubernetes.io/static-ip", "service.kubernetes.io/*-forwarding-rule*", "service.kubernetes.io/firewall-rule*",
			"service.kubernetes.io/healthcheck", "service.kubernetes.io/backend-service", "metallb.*/ip-allocated-from-pool",
			"cni.projectcalico.org/podIP*", "cni.projectcalico.org/containerID", "k8s.v1.cni.cncf.io/network-status",
			// The state of other controllers.
			"rollout.argoproj.io/revision", "rollout.argoproj.io/workload-generation",
			rolloutsAnnotation, "crossplane.io/external-create-*",
			"kopf.zalando.org/last-handled-configuration",
			"field.cattle.io/publicEndpoints", "cattle.io/status", "lifecycle.cattle.io/create.*",
		}},
		{fields: labels, keys: []string{"applyset.kubernetes.io/part-of", "objectset.rio.cattle.io/hash"}},
		{fields: []string{
			"namespaces:metadata.labels.kubernetes.io/metadata.name", "namespaces:spec.finalizers",
			"pods:spec.volumes[name=kube-api-access-?????]", "pods:spec.*.*.volumeMounts[name=kube-api-access-?????]",
			"pods:spec.tolerations[key=node.kubernetes.io/*,tolerationSeconds=300]", "pods:spec.ephemeralContainers",
		}},
		// A v1 autoscaler keeps in these what v2 has fields for.
		{fields: []string{"horizontalpodautoscalers.v2.autoscaling:metadata.annotations.autoscaling.alpha.kubernetes.io/*"}},
		{when: namesOwnSecret("token"), fields: []string{"serviceaccounts:secrets[name=*-token-?????]"}},
		{when: namesOwnSecret("dockercfg"), fields: []string{"serviceaccounts:*[name=*-dockercfg-?????]"}},
		// People set these too. Their controllers never do so without leaving a mark.
		{when: annotated(rolloutsAnnotation), fields: []string{"services:spec.selector.rollouts-pod-template-hash"}},
		{when: restored, fields: labels, keys: []string{restoreLabel, "velero.io/backup-name"}},
		{when: annotated(helmRelease), fields: labels, keys: []string{managedByLabel}},
		{
			when:   func(o *Object) bool { return strings.HasPrefix(o.Labels[managedByLabel], "kustomize-") },
			fields: labels, keys: []string{managedByLabel},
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
		{when: selectsItself, fields: []string{"jobs.batch:spec.selector"}},
		{
			when: selectsItself, fields: []string{"jobs.batch:metadata.labels", "jobs.batch:spec.template.metadata.labels"},
			keys: []string{"controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"},
		},
	}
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

// isSystemManager reports whether a field manager belongs to the control plane,
// or is a well-known autoscaler, injector or binder.
func isSystemManager(manager, subresource string) bool {
	switch manager {
	case "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "cluster-autoscaler",
		"clusterrole-aggregation-controller", "horizontal-pod-autoscaler", "k3s", "kubelite",
		"cainjector", "cert-manager-cainjector", "service-ca-operator", "pilot-discovery", "kube-webhook-certgen",
		"csi-provisioner", "csi-attacher", "csi-resizer":
		return true
	case "keda", "keda-operator", "cluster-proportional-autoscaler",
		"vpa-recommender": // which runs the HorizontalPodAutoscalers on GKE
		return subresource == "scale"
	}
	return strings.HasPrefix(manager, "api-priority-and-fairness-config-") ||
		strings.HasSuffix(manager, "cloud-controller-manager")
}

// isKnownController reports whether a field manager, in lower case, is that of a
// well-known controller which changes fields that people also set.
func isKnownController(manager string, o *Object) bool {
	switch manager {
	case "flagger", "rollouts-controller", "reloader", "keel", "kube-green", "kyverno":
		return true
	}
	tool := o.tools().writingBack(o.ID) // on other kinds, its replacer applies a manifest
	return tool != nil && manager == tool.Replacer || strings.HasPrefix(manager, "cert-manager-") || strings.HasPrefix(manager, "externalsecrets.external-secrets.io/")
}

// isAnnotator reports whether a field manager is one of OpenShift's, which label
// and annotate other people's objects with keys that people may set too.
func isAnnotator(manager string) bool {
	return manager == "cluster-policy-controller" || manager == "pod-security-admission-label-synchronization-controller"
}

// isSystemFinalizer reports whether Kubernetes adds a finalizer by itself.
func isSystemFinalizer(name string) bool {
	return name == "foregroundDeletion" || name == "orphan" ||
		strings.HasPrefix(name, "kubernetes.io/") || strings.Contains(name, ".kubernetes.io/") ||
		strings.Contains(name, ".k8s.io/")
}
