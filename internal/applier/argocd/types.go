package argocd

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/kustomize/api/types"

	"backflow.dev/backflow/internal/object"
)

// These are the fields of an Application that Backflow uses. Argo CD's own types
// need an older Kubernetes than the operator links, so test/tools/argocd-v2/contract
// holds the files in testdata against them instead.

const (
	refreshAnnotation = "argocd.argoproj.io/refresh"
	skipAnnotation    = "argocd.argoproj.io/skip-reconcile"

	synced    = "Synced"
	outOfSync = "OutOfSync"
	pruned    = "Pruned"

	phaseSucceeded = "Succeeded"
	phaseFailed    = "Failed"
	phaseError     = "Error"
)

type manifest struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              spec `json:"spec"`
	// Operation is set from the request for a sync until its end.
	Operation *operation `json:"operation"`
	Status    status     `json:"status"`

	// specDigest also covers the fields that are not declared here.
	specDigest string
}

func decode(u *unstructured.Unstructured) (*manifest, error) {
	text, err := json.Marshal(u.Object)
	if err != nil {
		return nil, err
	}
	app := &manifest{}
	if err := json.Unmarshal(text, app); err != nil {
		return nil, err
	}
	app.specDigest, err = digest(u)
	return app, err
}

type spec struct {
	sourceList
	SourceHydrator *struct{}   `json:"sourceHydrator"`
	Project        string      `json:"project"`
	Destination    destination `json:"destination"`
	SyncPolicy     syncPolicy  `json:"syncPolicy"`
}

// sourceList is one source or several. Sources wins if both are set.
type sourceList struct {
	Source  *source  `json:"source"`
	Sources []source `json:"sources"`
}

func (l sourceList) all() []source {
	if len(l.Sources) > 0 || l.Source == nil {
		return l.Sources
	}
	return []source{*l.Source}
}

// revisionList lines up with a [sourceList] by position.
type revisionList struct {
	Revision  string   `json:"revision,omitempty"`
	Revisions []string `json:"revisions,omitempty"`
}

type source struct {
	RepoURL        string            `json:"repoURL"`
	Path           string            `json:"path"`
	TargetRevision string            `json:"targetRevision"`
	Chart          string            `json:"chart"`
	Ref            string            `json:"ref"`
	Helm           *helmOptions      `json:"helm"`
	Plugin         *struct{}         `json:"plugin"`
	Kustomize      *kustomizeOptions `json:"kustomize"`
	Directory      Directory         `json:"directory"`
}

type helmOptions struct {
	ReleaseName             string        `json:"releaseName"`
	Namespace               string        `json:"namespace"`
	KubeVersion             string        `json:"kubeVersion"`
	APIVersions             []string      `json:"apiVersions"`
	SkipCRDs                bool          `json:"skipCrds"`
	SkipSchemaValidation    bool          `json:"skipSchemaValidation"`
	ValueFiles              []string      `json:"valueFiles"`
	IgnoreMissingValueFiles bool          `json:"ignoreMissingValueFiles"`
	Values                  string        `json:"values"`
	ValuesObject            object.Fields `json:"valuesObject"`
	Parameters              []parameter   `json:"parameters"`
	FileParameters          []parameter   `json:"fileParameters"`
}

// parameter has a value, or the path of a file with one.
type parameter struct {
	Name        string `json:"name"`
	Value       string `json:"value"`
	Path        string `json:"path"`
	ForceString bool   `json:"forceString"`
}

type kustomizeOptions struct {
	Namespace                 string            `json:"namespace"`
	NamePrefix                string            `json:"namePrefix"`
	NameSuffix                string            `json:"nameSuffix"`
	Images                    []string          `json:"images"`
	Replicas                  []replica         `json:"replicas"`
	Patches                   []types.Patch     `json:"patches"`
	Components                []string          `json:"components"`
	IgnoreMissingComponents   bool              `json:"ignoreMissingComponents"`
	CommonLabels              map[string]string `json:"commonLabels"`
	LabelWithoutSelector      bool              `json:"labelWithoutSelector"`
	LabelIncludeTemplates     bool              `json:"labelIncludeTemplates"`
	CommonAnnotations         map[string]string `json:"commonAnnotations"`
	CommonAnnotationsEnvsubst bool              `json:"commonAnnotationsEnvsubst"`
}

type replica struct {
	Name  string             `json:"name"`
	Count intstr.IntOrString `json:"count"`
}

// Directory is how a folder of plain manifests is read. Setting any option turns kustomize off.
type Directory struct {
	Recurse bool   `json:"recurse"`
	Include string `json:"include"`
	Exclude string `json:"exclude"`
	// DisableExtensionFilter has files read whatever their names end in.
	DisableExtensionFilter bool `json:"disableExtensionFilter"`
}

type destination struct {
	Server    string `json:"server"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type syncPolicy struct {
	Automated   *automation `json:"automated"`
	SyncOptions []string    `json:"syncOptions"`
	Retry       *retry      `json:"retry"`
}

type automation struct {
	Enabled    *bool `json:"enabled"`
	Prune      bool  `json:"prune"`
	AllowEmpty bool  `json:"allowEmpty"`
}

func (p syncPolicy) automated() bool {
	return p.Automated != nil && (p.Automated.Enabled == nil || *p.Automated.Enabled)
}

func (p syncPolicy) prunes() bool { return p.automated() && p.Automated.Prune }

// retry leaves out the field refresh, with which a retry would drop the commit that was asked for.
type retry struct {
	Limit   int64    `json:"limit,omitempty"`
	Backoff *backoff `json:"backoff,omitempty"`
}

type backoff struct {
	Duration    string `json:"duration,omitempty"`
	Factor      *int64 `json:"factor,omitempty"`
	MaxDuration string `json:"maxDuration,omitempty"`
}

type operation struct {
	Sync        syncOperation `json:"sync"`
	InitiatedBy initiator     `json:"initiatedBy"`
	Info        []info        `json:"info,omitempty"`
	Retry       *retry        `json:"retry,omitempty"`
}

type syncOperation struct {
	revisionList
	Prune        bool          `json:"prune,omitempty"`
	DryRun       bool          `json:"dryRun,omitempty"`
	SyncOptions  []string      `json:"syncOptions,omitempty"`
	SyncStrategy syncStrategy  `json:"syncStrategy,omitzero"`
	Resources    []resourceKey `json:"resources,omitempty"`
	Manifests    []string      `json:"manifests,omitempty"`
}

// full reports whether it applies every object of a commit.
func (s syncOperation) full() bool {
	return !s.DryRun && len(s.Resources) == 0 && len(s.Manifests) == 0
}

type syncStrategy struct {
	Apply *forcing `json:"apply"`
	Hook  forcing  `json:"hook"`
}

type forcing struct {
	Force bool `json:"force"`
}

type initiator struct {
	Username  string `json:"username"`
	Automated bool   `json:"automated,omitempty"`
}

type info struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type status struct {
	Sync                comparison       `json:"sync"`
	ReconciledAt        metav1.Time      `json:"reconciledAt"`
	Resources           []resourceStatus `json:"resources"`
	Conditions          []condition      `json:"conditions"`
	OperationState      *operationState  `json:"operationState"`
	History             []historyEntry   `json:"history"`
	SourceType          string           `json:"sourceType"`
	SourceTypes         []string         `json:"sourceTypes"`
	ControllerNamespace string           `json:"controllerNamespace"`
}

type comparison struct {
	revisionList
	Status     string     `json:"status"`
	ComparedTo sourceList `json:"comparedTo"`
}

// conclusive is false if the sources could not be built. Every object is then listed as due for pruning.
func (c comparison) conclusive() bool { return c.Status == synced || c.Status == outOfSync }

type resourceKey struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (k resourceKey) id() object.ID { return object.ID(k) }

type resourceStatus struct {
	resourceKey
	// Status is empty for hooks, and for whatever else is not compared.
	Status          string `json:"status"`
	RequiresPruning bool   `json:"requiresPruning"`
}

type condition struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

type operationState struct {
	Operation operation   `json:"operation"`
	Phase     string      `json:"phase"`
	Message   string      `json:"message"`
	StartedAt metav1.Time `json:"startedAt"`
	// FinishedAt is also set while a retry is pending.
	FinishedAt metav1.Time `json:"finishedAt"`
	SyncResult syncResult  `json:"syncResult"`
}

func (s *operationState) failed() bool {
	return s != nil && (s.Phase == phaseFailed || s.Phase == phaseError)
}

func (s *operationState) ended() bool { return s.failed() || s != nil && s.Phase == phaseSucceeded }

func (s *operationState) underWay() bool { return s != nil && !s.ended() }

func (s *operationState) appliedAll() bool {
	return s != nil && s.Phase == phaseSucceeded && s.Operation.Sync.full()
}

func (s *operationState) hasOption(option string) bool {
	return slices.Contains(s.Operation.Sync.SyncOptions, option)
}

type syncResult struct {
	deployment
	Resources []resourceResult `json:"resources"`
}

type resourceResult struct {
	resourceKey
	Status   string `json:"status"`
	HookType string `json:"hookType"`
}

// historyEntry is written for each successful full sync, just before it ends.
type historyEntry struct {
	deployment
	ID          int64       `json:"id"`
	DeployedAt  metav1.Time `json:"deployedAt"`
	InitiatedBy initiator   `json:"initiatedBy"`
}
