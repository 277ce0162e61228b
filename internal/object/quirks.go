package object

// Habits of the built-in Go types that their schemas do not show.

// fillsEachKey reports whether the default of a map also completes one that is
// given in part.
func fillsEachKey(parent *Schema, key string) bool {
	switch parent.typeName() {
	case "core.ResourceRequirements", "core.LimitRangeItem", "autoscaling.HorizontalPodAutoscalerBehavior":
		return key != "claims"
	}
	return false
}

// defaultMoves reports whether a field's default follows another field. The
// server fills it in once, so it stays behind when the other one is edited.
func defaultMoves(parent *Schema, key string) bool {
	switch key {
	case "imagePullPolicy", "pullPolicy", "targetPort", "policyTypes", "completions", "default", "defaultRequest":
		return parent.isBuiltin() && parent.isStruct()
	}
	return false
}

// zeroCounts reports whether the server keeps a field's zero value, and that
// value means something else than leaving the field out.
func zeroCounts(parent *Schema, key string) bool {
	switch key {
	case "storageClassName":
		return parent.typeName() != "core.PersistentVolumeSpec"
	case "automountServiceAccountToken", "allowPrivilegeEscalation", "enableServiceLinks", "hostUsers",
		"runAsUser", "runAsGroup", "runAsNonRoot", "fsGroup", "mode",
		"terminationGracePeriodSeconds", "tolerationSeconds", "ttlSecondsAfterFinished", "startingDeadlineSeconds",
		"replicas", "parallelism", "completions", "backoffLimit", "backoffLimitPerIndex", "maxFailedIndexes",
		"minAvailable", "maxUnavailable", "stabilizationWindowSeconds", "borrowingLimitPercent",
		"default", "minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength", "additionalProperties":
		return true
	}
	return false
}

// idleWhenUnused reports whether the server accepts a field where it has no
// meaning, and silently drops it.
func idleWhenUnused(parent *Schema, key string) bool {
	return parent.typeName() == "core.ServiceSpec" && (key == "sessionAffinityConfig" || key == "internalTrafficPolicy")
}

// gatedOff reports whether the server has dropped the field key of a live
// structure because its feature is off. Whoever sent it is then still its owner.
func gatedOff(s *Schema, live *field, key string) bool {
	var gated bool
	switch key {
	case "hostUsers", "procMount", "hostnameOverride", "stopSignal", "successPolicy", "managedBy", "tolerance",
		"supplementalGroupsPolicy", "seLinuxChangePolicy", "recursiveReadOnly", "trafficDistribution", "volumeAttributesClassName":
		gated = s.typeName() != ""
	case "resources":
		gated = s.typeName() == "core.PodSpec"
	case "maxUnavailable":
		gated = s.typeName() == "apps.RollingUpdateStatefulSetStrategy"
	}
	return gated && live != nil && live.fields[key] == nil && len(live.claims.holding(key)) > 0
}

// zeroTakesDefault reports whether the server replaces a 0 with the default.
func zeroTakesDefault(parent *Schema, key string) bool {
	switch parent.typeName() {
	case "core.Probe", "flowcontrol.QueuingConfiguration", "flowcontrol.FlowSchemaSpec":
		return true
	}
	return parent.isBuiltin() && (key == "targetPort" || key == "hostPort")
}

// saysOtherwise reports whether doc, which has no value for key, gives its live value in
// an older way that the server translates.
func saysOtherwise(parent *Schema, doc Fields, key string, live any) bool {
	switch parent.typeName() {
	case "core.PodSpec":
		return key == "serviceAccountName" && text(doc, "serviceAccount") != ""
	case "core.Volume":
		for source, value := range doc {
			if source != "name" && value != nil {
				return false
			}
		}
		return key == "emptyDir" && isEmpty(live)
	}
	return false
}
