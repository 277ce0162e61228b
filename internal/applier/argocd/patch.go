package argocd

// patch is a merge patch. The Application has no status subresource, and an
// update would drop every field that is not declared here.
type patch struct {
	Metadata  patchMetadata `json:"metadata"`
	Operation *operation    `json:"operation,omitempty"`
	Status    *patchStatus  `json:"status,omitempty"`
}

type patchMetadata struct {
	// ResourceVersion makes the patch fail if what it was decided on has changed.
	ResourceVersion string            `json:"resourceVersion"`
	Annotations     map[string]string `json:"annotations,omitempty"`
}

type patchStatus struct {
	OperationState *operationState `json:"operationState"`
}

func refreshPatch(r reading) patch {
	return patch{Metadata: patchMetadata{ResourceVersion: r.ResourceVersion, Annotations: map[string]string{refreshAnnotation: "normal"}}}
}

// syncPatch removes the state of the last sync, which Argo CD would merge into that of ours.
func syncPatch(r reading, op *operation) patch {
	return patch{Metadata: patchMetadata{ResourceVersion: r.ResourceVersion}, Operation: op, Status: &patchStatus{}}
}
