package v1alpha1

const (
	// ReconcileAnnotation asks for a reconcile whenever its value changes: a
	// fetch on a GitBranch, new snapshots on a GitTarget. The value is copied
	// to status.lastHandledReconcileAt once the request has an answer.
	ReconcileAnnotation = "reconcile.backflow.dev/requestedAt"
	// ReconcileAliasAnnotation means the same as ReconcileAnnotation.
	ReconcileAliasAnnotation = "reconcile.configbutler.ai/requestedAt"
	// ConfirmPruneAnnotation approves the sweep whose digest it holds.
	ConfirmPruneAnnotation = "backflow.dev/confirm-prune"
	// DecisionAnnotation on a GitTarget holds a [Decision] as JSON. It is
	// carried out once, and answered in status.lastDecision.
	DecisionAnnotation = "backflow.dev/decision"
	// IgnoreAnnotation keeps any object out of Git when it is "true".
	IgnoreAnnotation = "backflow.dev/ignore"
	// TargetAnnotation on an object that has no document names the GitTarget that is to give it one, as name or namespace/name.
	TargetAnnotation = "backflow.dev/target"
	// SetLabel names the GitTargetSet that has made an object.
	SetLabel = "backflow.dev/set"
	// SuspendedBySetAnnotation marks what a GitTargetSet has suspended, and so may resume.
	SuspendedBySetAnnotation = "backflow.dev/suspended-by-set"
	// ParentBranchesAnnotation on a GitTargetSet's target lists the other GitBranch objects
	// that its applier descends from, as namespace/name and separated by commas. The set writes it.
	ParentBranchesAnnotation = "backflow.dev/parent-branches"
	// AllowedNamespacesAnnotation on a Kustomization or an Application lists the
	// other namespaces whose targets may drive it, separated by commas.
	AllowedNamespacesAnnotation = "backflow.dev/allowed-namespaces"
)
