package flux

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/render"
)

// Read implements [applier.Applier]. If the Kustomization itself is missing,
// terminating or forbidden, the state has nothing but the obstacle.
func (k *Kustomization) Read(ctx context.Context) (applier.State, error) {
	v, err := k.look(ctx)
	if err != nil {
		return applier.State{}, err
	}
	if v.kustomization == nil {
		return applier.State{ApplierState: model.ApplierState{Obstacle: v.obstacle}}, nil
	}
	k.sources.follow(k.client, sourceOf(v.kustomization))
	spec, status := &v.kustomization.Spec, &v.kustomization.Status
	vars, err := k.variables(ctx, spec.PostBuild)
	if err != nil {
		return applier.State{}, err
	}
	state := model.ApplierState{
		UID:       string(v.kustomization.UID),
		Obstacle:  v.obstacle,
		Automated: true,
		Prunes:    spec.Prune,
		Forces:    spec.Force,
		Fetched:   v.commit(v.offered(), ""),
		Applied:   v.commit(status.LastAppliedRevision, status.LastAppliedOriginRevision),
		Applying:  v.commit(status.LastAttemptedRevision, ""),
		Run:       runName(status),
		Inventory: inventory(status.Inventory),
	}
	for _, run := range slices.Backward(status.History) {
		if commit := v.commit(run.Metadata["revision"], run.Metadata["originRevision"]); commit != "" {
			state.Recent = append(state.Recent, commit)
		}
	}
	if state.Spec, err = v.digest(vars); err != nil {
		return applier.State{}, fmt.Errorf("digesting %s: %w", k.self, err)
	}
	if v.repository != (reference{}) {
		state.Source = v.repository.namespace + "/" + v.repository.name
	}
	if v.obstacle == nil || v.obstacle.Kind == model.ApplierSuspended {
		state.Failure = cmp.Or(v.fetchFailure(), v.runFailure())
	}
	root := v.root()
	if vars != nil {
		root.Substitution = &vars.Substitution
	}
	return applier.State{
		ApplierState: state, Roots: []*render.Context{root}, Allowed: applier.Allowed(v.kustomization),
		Verifier:     verifier(v.source, k.branch),
		ReadsSecrets: spec.PostBuild != nil && slices.ContainsFunc(spec.PostBuild.SubstituteFrom, isSecret),
	}, nil
}

// digest covers both specs, less what decides only when Flux acts, and the
// variables. Nothing in it derives from a Secret's value or a URL's password.
func (v view) digest(vars *variables) (string, error) {
	var parts struct {
		Kustomization kustomizev1.KustomizationSpec
		Source        sourcev1.GitRepositorySpec
		Variables     map[string]string
		Partial       bool
	}
	if parts.Kustomization = v.kustomization.Spec; v.extract != nil {
		parts.Kustomization.Path = v.root().Path
	}
	parts.Kustomization.Suspend, parts.Kustomization.Interval, parts.Kustomization.RetryInterval = false, metav1.Duration{}, nil
	if v.source != nil {
		parts.Source = v.source.Spec
		parts.Source.Suspend, parts.Source.Interval, parts.Source.URL = false, metav1.Duration{}, applier.Repository(v.source.Spec.URL)
	}
	if vars != nil {
		parts.Variables, parts.Partial = vars.public, vars.Partial
	}
	text, err := json.Marshal(parts)
	return fmt.Sprintf("%x", sha256.Sum256(text)), err
}
