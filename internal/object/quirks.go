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
func zeroCounts(key string) bool {
	switch key {
	case "automountServiceAccountToken", "allowPrivilegeEscalation", "enableServiceLinks", "hostUsers",
		"runAsUser", "runAsGroup", "runAsNonRoot", "fsGroup", "mode", "storageClassName",
		"terminationGracePeriodSeconds", "tolerationSeconds", "ttlSecondsAfterFinished", "startingDeadlineSeconds",
		"replicas", "parallelism", "completions", "backoffLimit", "backoffLimitPerIndex", "maxFailedIndexes",
		"minAvailable", "maxUnavailable", "stabilizationWindowSeconds", "borrowingLimitPercent",
		"default", "minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength", "additionalProperties":
		return true
	}
	return false
}

// zeroTakesDefault reports whether the server replaces a 0 with the default.
func zeroTakesDefault(parent *Schema, key string) bool {
	switch parent.typeName() {
	case "core.Probe", "flowcontrol.QueuingConfiguration", "flowcontrol.FlowSchemaSpec":
		return true
	}
	return parent.isBuiltin() && (key == "targetPort" || key == "hostPort")
}

// saysOtherwise reports whether doc, which omits key, gives its live value in
// an older way that the server translates.
func saysOtherwise(parent *Schema, doc Fields, key string, live any) bool {
	switch parent.typeName() {
	case "core.PodSpec":
		return key == "serviceAccountName" && text(doc, "serviceAccount") != ""
	case "core.Volume":
		return key == "emptyDir" && len(doc) == 1 && isEmpty(live)
	}
	return false
}
