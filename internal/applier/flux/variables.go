package flux

import (
	"context"
	"fmt"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"backflow.dev/backflow/internal/render"
)

// +kubebuilder:rbac:groups="",resources=configmaps;secrets,verbs=get

const substituteOptOut = "kustomize.toolkit.fluxcd.io/substitute"

// variables are those of the postBuild step.
type variables struct {
	render.Substitution
	// public has the same names as Variables, with the version of a Secret in
	// place of each of its values.
	public map[string]string
}

func isSecret(from kustomizev1.SubstituteReference) bool { return from.Kind == "Secret" }

// variables returns nil if Flux would not substitute. A later source beats an
// earlier one, and the inline values beat all.
func (k *Kustomization) variables(ctx context.Context, postBuild *kustomizev1.PostBuild) (*variables, error) {
	if postBuild == nil {
		return nil, nil
	}
	vars := &variables{render.Substitution{Variables: map[string]string{}, Secret: map[string]bool{}, OptOut: substituteOptOut}, map[string]string{}}
	for _, from := range postBuild.SubstituteFrom {
		switch err := k.load(ctx, from, vars); {
		case apierrors.IsNotFound(err):
			vars.Partial = vars.Partial || !from.Optional
		case apierrors.IsForbidden(err):
			vars.Partial = true
		case err != nil:
			return nil, fmt.Errorf("reading %s %s for the variables of %s: %w", from.Kind, from.Name, k.self, err)
		}
	}
	vars.setPlain(postBuild.Substitute)
	if len(vars.Variables) == 0 && !vars.Partial && postBuild.SubstituteStrategy != kustomizev1.SubstituteStrategyAlways {
		return nil, nil
	}
	return vars, nil
}

func (k *Kustomization) load(ctx context.Context, from kustomizev1.SubstituteReference, vars *variables) error {
	if from.Name == "" || len(rest.IsValidPathSegmentName(from.Name)) > 0 {
		vars.Partial = true // the client would refuse to ask, and so does Flux's
		return nil
	}
	get := func(resource string, into runtime.Object) error {
		found, err := k.client.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(k.self.namespace).Get(ctx, from.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, into)
	}
	if isSecret(from) {
		var secret corev1.Secret
		if err := get("secrets", &secret); err != nil {
			return err
		}
		vars.setSecret(&secret)
		return nil
	}
	var configMap corev1.ConfigMap
	if err := get("configmaps", &configMap); err != nil {
		return err
	}
	vars.setPlain(configMap.Data)
	return nil
}

func (v *variables) setPlain(values map[string]string) {
	for name, value := range values {
		value = oneLine(value)
		v.Variables[name], v.public[name] = value, "value "+value
		delete(v.Secret, name)
	}
}

func (v *variables) setSecret(secret *corev1.Secret) {
	for name, value := range secret.Data {
		v.Variables[name], v.public[name] = oneLine(string(value)), "secret "+secret.ResourceVersion
		v.Secret[name] = true
	}
}

func oneLine(value string) string { return strings.ReplaceAll(value, "\n", "") }
