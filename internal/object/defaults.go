package object

import (
	"maps"
	"math"
	"strings"
)

// The OpenAPI documents give few of the defaults of built-in kinds. The rest
// are listed here by Go type, so that they hold wherever that type is embedded.

// defaulter knows what the server fills in for one object.
type defaulter struct {
	kind string // with its group
	root Fields
}

// defaultOf returns what the field key becomes when parent omits it, or nil.
func (d defaulter) defaultOf(s *Schema, parent Fields, key string) any {
	group, name, _ := strings.Cut(s.typeName(), ".")
	var value any
	switch field := name + "." + key; group {
	case "":
	case "core":
		if value = d.podDefault(field, parent); value == nil {
			value = coreDefault(field, parent)
		}
	case "apps":
		value = appsDefault(field, parent)
	case "batch":
		value = d.batchDefault(field, parent)
	case "autoscaling":
		value = autoscalingDefault(field)
	default:
		value = otherDefault(field, parent)
	}
	if value == nil {
		return s.property(key).fallback
	}
	return value
}

func (d defaulter) podDefault(field string, parent Fields) any {
	switch field {
	case "Container.imagePullPolicy", "EphemeralContainer.imagePullPolicy":
		return pullPolicy(text(parent, "image"))
	case "ImageVolumeSource.pullPolicy":
		return pullPolicy(text(parent, "reference"))
	case "Container.terminationMessagePath", "EphemeralContainer.terminationMessagePath":
		return "/dev/termination-log"
	case "Container.terminationMessagePolicy", "EphemeralContainer.terminationMessagePolicy":
		return "File"
	case "PodSpec.dnsPolicy":
		return "ClusterFirst"
	case "PodSpec.restartPolicy":
		return "Always"
	case "PodSpec.schedulerName":
		return "default-scheduler"
	case "PodSpec.securityContext":
		return Fields{}
	case "PodSpec.terminationGracePeriodSeconds":
		return 30
	case "PodSpec.serviceAccount":
		return parent["serviceAccountName"]
	case "Probe.timeoutSeconds", "Probe.successThreshold":
		return 1
	case "Probe.periodSeconds":
		return 10
	case "Probe.failureThreshold":
		return 3
	case "HTTPGetAction.path":
		return "/"
	case "HTTPGetAction.scheme":
		return "HTTP"
	case "SecretVolumeSource.defaultMode", "ConfigMapVolumeSource.defaultMode",
		"DownwardAPIVolumeSource.defaultMode", "ProjectedVolumeSource.defaultMode":
		return 0o644
	case "ServiceAccountTokenProjection.expirationSeconds":
		return 3600
	case "ObjectFieldSelector.apiVersion":
		return "v1"
	case "ResourceFieldSelector.divisor":
		return "0"
	case "HostPathVolumeSource.type":
		return ""
	}
	if d.kind != "Pod" {
		return nil
	}
	// A pod gets these, and a pod template does not.
	switch field {
	case "PodSpec.enableServiceLinks":
		return true
	case "PodSpec.serviceAccountName":
		return "default"
	case "PodSpec.priority":
		return 0
	case "PodSpec.preemptionPolicy":
		return "PreemptLowerPriority"
	case "ResourceRequirements.requests":
		return parent["limits"]
	case "ContainerPort.hostPort":
		return when(dig(d.root, "spec", "hostNetwork") == true, parent["containerPort"])
	}
	return nil
}

func pullPolicy(image string) string {
	name, _, hasDigest := strings.Cut(image, "@")
	_, tag, hasTag := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	// The server finds no tag in a reference that it cannot parse.
	repository := strings.TrimSuffix(name[strings.Index(name, "/")+1:], ":"+tag)
	valid := name != "" && repository == strings.ToLower(repository) && !strings.ContainsAny(image, "${} ")
	if valid && (tag == "latest" || !hasTag && !hasDigest) {
		return "Always"
	}
	return "IfNotPresent"
}

func coreDefault(field string, parent Fields) any {
	switch field {
	case "ContainerPort.protocol", "ServicePort.protocol", "EndpointPort.protocol":
		return "TCP"
	case "ServicePort.targetPort":
		return parent["port"]
	case "ServiceSpec.type":
		return "ClusterIP"
	case "ServiceSpec.sessionAffinity":
		return "None"
	case "ServiceSpec.sessionAffinityConfig", "SessionAffinityConfig.clientIP":
		return Fields{}
	case "ClientIPConfig.timeoutSeconds":
		return 10800
	case "ServiceSpec.externalTrafficPolicy", "ServiceSpec.internalTrafficPolicy":
		return "Cluster"
	case "ServiceSpec.allocateLoadBalancerNodePorts":
		return true
	case "ServiceSpec.ipFamilyPolicy":
		if parent["clusterIP"] == "None" && isEmpty(parent["selector"]) {
			return "RequireDualStack"
		}
		return "SingleStack"
	case "Secret.type":
		return "Opaque"
	case "PersistentVolumeSpec.persistentVolumeReclaimPolicy":
		return "Retain"
	case "PersistentVolumeSpec.volumeMode", "PersistentVolumeClaimSpec.volumeMode":
		return "Filesystem"
	case "PersistentVolumeClaim.apiVersion":
		return "v1"
	case "PersistentVolumeClaim.kind":
		return "PersistentVolumeClaim"
	case "ReplicationControllerSpec.replicas":
		return 1
	case "ReplicationControllerSpec.selector":
		return dig(parent, "template", "metadata", "labels")
	case "LimitRangeItem.default":
		return when(parent["type"] == "Container", parent["max"])
	case "LimitRangeItem.defaultRequest":
		return when(parent["type"] == "Container", overlay(parent["min"], parent["max"], parent["default"]))
	}
	return nil
}

// defaultLabels returns the labels that an object gets when it has none.
func (d defaulter) defaultLabels() any {
	return when(d.kind == "Job.batch" || d.kind == "ReplicationController", dig(d.root, "spec", "template", "metadata", "labels"))
}

func appsDefault(field string, parent Fields) any {
	switch field {
	case "DeploymentSpec.replicas", "StatefulSetSpec.replicas", "ReplicaSetSpec.replicas",
		"RollingUpdateDaemonSet.maxUnavailable", "RollingUpdateStatefulSetStrategy.maxUnavailable":
		return 1
	case "DeploymentSpec.revisionHistoryLimit", "StatefulSetSpec.revisionHistoryLimit", "DaemonSetSpec.revisionHistoryLimit":
		return 10
	case "DeploymentSpec.progressDeadlineSeconds":
		return 600
	case "DeploymentStrategy.type", "DaemonSetUpdateStrategy.type":
		return "RollingUpdate"
	case "StatefulSetUpdateStrategy.type":
		// Only a strategy that omits its type is given a rollingUpdate.
		return when(parent["rollingUpdate"] != nil, "RollingUpdate")
	case "DeploymentStrategy.rollingUpdate", "DaemonSetUpdateStrategy.rollingUpdate", "StatefulSetUpdateStrategy.rollingUpdate":
		return when(parent["type"] != "Recreate" && parent["type"] != "OnDelete", Fields{})
	case "StatefulSetSpec.persistentVolumeClaimRetentionPolicy":
		return Fields{}
	case "RollingUpdateDeployment.maxSurge", "RollingUpdateDeployment.maxUnavailable":
		return "25%"
	case "RollingUpdateDaemonSet.maxSurge", "RollingUpdateStatefulSetStrategy.partition":
		return 0
	case "StatefulSetSpec.podManagementPolicy":
		return "OrderedReady"
	case "StatefulSetPersistentVolumeClaimRetentionPolicy.whenDeleted", "StatefulSetPersistentVolumeClaimRetentionPolicy.whenScaled":
		return "Retain"
	}
	return nil
}

func (d defaulter) batchDefault(field string, parent Fields) any {
	switch field {
	case "CronJobSpec.concurrencyPolicy":
		return "Allow"
	case "CronJobSpec.suspend":
		return false
	case "CronJobSpec.successfulJobsHistoryLimit":
		return 3
	case "CronJobSpec.failedJobsHistoryLimit":
		return 1
	}
	if d.kind != "Job.batch" {
		return nil
	}
	// A job gets these, and a job template does not.
	switch field {
	case "JobSpec.completions":
		return when(parent["parallelism"] == nil || Equal(parent["parallelism"], 1), 1)
	case "JobSpec.parallelism":
		return when(parent["completions"] != nil, 1)
	case "JobSpec.backoffLimit":
		if parent["backoffLimitPerIndex"] != nil {
			return math.MaxInt32
		}
		return 6
	case "JobSpec.completionMode":
		return "NonIndexed"
	case "JobSpec.suspend", "JobSpec.manualSelector":
		return false
	case "JobSpec.podReplacementPolicy":
		if parent["podFailurePolicy"] != nil {
			return "Failed"
		}
		return "TerminatingOrFailed"
	case "PodFailurePolicyOnPodConditionsPattern.status":
		return "True"
	}
	return nil
}

func autoscalingDefault(field string) any {
	policy := func(kind string, value int) any { return Fields{"type": kind, "value": value, "periodSeconds": 15} }
	switch field {
	case "HorizontalPodAutoscalerSpec.minReplicas":
		return 1
	case "HorizontalPodAutoscalerSpec.targetCPUUtilizationPercentage":
		return 80
	case "HorizontalPodAutoscalerSpec.metrics":
		return cpuMetrics(80)
	case "HorizontalPodAutoscalerBehavior.scaleUp":
		policies := []any{policy("Pods", 4), policy("Percent", 100)}
		return Fields{"stabilizationWindowSeconds": 0, "selectPolicy": "Max", "policies": policies}
	case "HorizontalPodAutoscalerBehavior.scaleDown":
		return Fields{"selectPolicy": "Max", "policies": []any{policy("Percent", 100)}}
	}
	return nil
}

func otherDefault(field string, parent Fields) any {
	const rbac = "rbac.authorization.k8s.io"
	switch field {
	case "NetworkPolicyPort.protocol", "EndpointPort.protocol":
		return "TCP"
	case "EndpointPort.name":
		return ""
	case "NetworkPolicySpec.policyTypes":
		if isEmpty(parent["egress"]) {
			return []any{"Ingress"}
		}
		return []any{"Ingress", "Egress"}
	case "IngressClassParametersReference.scope":
		return "Cluster"
	case "RoleRef.apiGroup":
		return rbac
	case "Subject.apiGroup":
		return when(parent["kind"] != "ServiceAccount", rbac)
	case "StorageClass.reclaimPolicy":
		return "Delete"
	case "StorageClass.volumeBindingMode":
		return "Immediate"
	case "CSIDriverSpec.attachRequired":
		return true
	case "CSIDriverSpec.podInfoOnMount", "CSIDriverSpec.storageCapacity", "CSIDriverSpec.requiresRepublish",
		"CSIDriverSpec.seLinuxMount", "CSIDriverSpec.preventPodSchedulingIfMissing":
		return false
	case "CSIDriverSpec.fsGroupPolicy":
		return "ReadWriteOnceWithFSType"
	case "CSIDriverSpec.volumeLifecycleModes":
		return []any{"Persistent"}
	case "PriorityClass.preemptionPolicy":
		return "PreemptLowerPriority"
	case "ValidatingWebhook.failurePolicy", "MutatingWebhook.failurePolicy",
		"ValidatingAdmissionPolicySpec.failurePolicy", "MutatingAdmissionPolicySpec.failurePolicy":
		return "Fail"
	case "ValidatingWebhook.matchPolicy", "MutatingWebhook.matchPolicy", "MatchResources.matchPolicy":
		return "Equivalent"
	case "ValidatingWebhook.namespaceSelector", "MutatingWebhook.namespaceSelector", "MatchResources.namespaceSelector",
		"ValidatingWebhook.objectSelector", "MutatingWebhook.objectSelector", "MatchResources.objectSelector":
		return Fields{}
	case "ValidatingWebhook.timeoutSeconds", "MutatingWebhook.timeoutSeconds":
		return 10
	case "MutatingWebhook.reinvocationPolicy":
		return "Never"
	case "RuleWithOperations.scope", "NamedRuleWithOperations.scope":
		return "*"
	case "ServiceReference.port":
		return 443
	case "CustomResourceDefinitionNames.singular":
		return strings.ToLower(text(parent, "kind"))
	case "CustomResourceDefinitionNames.listKind":
		return text(parent, "kind") + "List"
	case "CustomResourceDefinitionSpec.conversion":
		return Fields{"strategy": "None"}
	case "FlowSchemaSpec.matchingPrecedence":
		return 1000
	case "LimitedPriorityLevelConfiguration.nominalConcurrencyShares":
		return 30
	case "LimitedPriorityLevelConfiguration.lendablePercent", "ExemptPriorityLevelConfiguration.lendablePercent",
		"ExemptPriorityLevelConfiguration.nominalConcurrencyShares":
		return 0
	case "QueuingConfiguration.queues":
		return 64
	case "QueuingConfiguration.handSize":
		return 8
	case "QueuingConfiguration.queueLengthLimit":
		return 50
	case "DeviceRequest.allocationMode", "ExactDeviceRequest.allocationMode", "DeviceSubRequest.allocationMode":
		return "ExactCount"
	case "DeviceRequest.count", "ExactDeviceRequest.count", "DeviceSubRequest.count":
		return 1
	}
	return nil
}

// when returns value if the condition holds, and otherwise no default.
func when(condition bool, value any) any {
	if condition {
		return value
	}
	return nil
}

// overlay merges maps; later ones win.
func overlay(layers ...any) Fields {
	out := Fields{}
	for _, layer := range layers {
		m, _ := layer.(Fields)
		maps.Copy(out, m)
	}
	return out
}
