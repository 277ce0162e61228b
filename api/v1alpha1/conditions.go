package v1alpha1

// Condition types. The first three follow kstatus: Reconciling and Stalled are
// present only while they are true.
const (
	// ConditionReady is true when edits are reaching Git.
	ConditionReady = "Ready"
	// ConditionReconciling is true while the operator works towards Ready by itself.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is true when somebody has to correct something.
	ConditionStalled = "Stalled"
	// ConditionStreamsRunning is true when every collection of a GitTarget is being watched.
	ConditionStreamsRunning = "StreamsRunning"
	// ConditionRenderMatchesLive is Unknown while a GitTarget's edits are held,
	// and False when its folder cannot account for a live value.
	ConditionRenderMatchesLive = "RenderMatchesLive"
	// ConditionApplied is true when a GitTarget's applier has applied the
	// folder's last commit. A target with no applier does not have it.
	ConditionApplied = "Applied"
)

// Condition reasons.
const (
	ReasonSucceeded   = "Succeeded"
	ReasonProgressing = "Progressing"
	ReasonSuspended   = "Suspended"
	ReasonInvalidSpec = "InvalidSpec"
	ReasonReadFailed  = "ReadFailed"
	// ReasonSucceededWithNote is that of a true condition whose message has something that no other part of the status shows.
	ReasonSucceededWithNote = "SucceededWithNote"

	ReasonInvalidCredentials = "InvalidCredentials"
	ReasonInvalidSigningKey  = "InvalidSigningKey"
	ReasonSigningKeyRequired = "SigningKeyRequired"
	ReasonAccessDenied       = "AccessDenied"
	ReasonFetchFailed        = "FetchFailed"
	ReasonPushFailed         = "PushFailed"
	ReasonPullRequestFailed  = "PullRequestFailed"
	ReasonBranchConflict     = "BranchConflict"

	ReasonGitBranchNotFound = "GitBranchNotFound"
	ReasonGitBranchNotReady = "GitBranchNotReady"
	ReasonPathConflict      = "PathConflict"
	ReasonInvalidResource   = "InvalidResource"
	ReasonStreamFailed      = "StreamFailed"
	ReasonDiverged          = "Diverged"
	ReasonEncryptionFailed  = "EncryptionFailed"
	ReasonInvalidFolder     = "InvalidFolder"
	ReasonChartFailed       = "ChartFailed"

	ReasonGitBranchNotAllowed    = "GitBranchNotAllowed"
	ReasonKubeProviderNotFound   = "KubeProviderNotFound"
	ReasonKubeProviderNotReady   = "KubeProviderNotReady"
	ReasonKubeProviderNotAllowed = "KubeProviderNotAllowed"
	ReasonNotGranted             = "NotGranted"
	ReasonInvalidKubeConfig      = "InvalidKubeConfig"
	ReasonClusterUnreachable     = "ClusterUnreachable"

	ReasonApplierNotFound   = "ApplierNotFound"
	ReasonApplierForbidden  = "ApplierForbidden"
	ReasonApplierNotAllowed = "ApplierNotAllowed"
	ReasonApplierMismatch   = "ApplierMismatch"
	ReasonApplierSuspended  = "ApplierSuspended"
	ReasonApplierHeld       = "ApplierHeld"
	ReasonApplierFailing    = "ApplierFailing"
	ReasonAwaitingSync      = "AwaitingSync"
	ReasonRolledBack        = "RolledBack"
	ReasonSyncWindow        = "SyncWindow"
	ReasonNotPruned         = "NotPruned"
	ReasonRepairFailed      = "RepairFailed"

	ReasonNoAppliers      = "NoAppliers"
	ReasonWriteFailed     = "WriteFailed"
	ReasonSetConflict     = "SetConflict"
	ReasonTargetsNotReady = "TargetsNotReady"

	ReasonCommitted         = "Committed"
	ReasonProposed          = "Proposed"
	ReasonNothingToSave     = "NothingToSave"
	ReasonSuperseded        = "Superseded"
	ReasonEditsDropped      = "EditsDropped"
	ReasonChangesWaiting    = "ChangesWaiting"
	ReasonNotMirrored       = "NotMirrored"
	ReasonTimedOut          = "TimedOut"
	ReasonInterrupted       = "Interrupted"
	ReasonUnknownRequester  = "UnknownRequester"
	ReasonGitTargetNotFound = "GitTargetNotFound"
	ReasonGitTargetNotReady = "GitTargetNotReady"
)
