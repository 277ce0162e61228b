package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/cluster/gitops"
)

// applier is Flux or Argo CD, set to apply the shop and to correct all drift.
type applier struct {
	name string
	// spec is what the GitTarget says of it.
	spec    string
	start   func(context.Context, *cluster.Cluster, io.Writer) (stopper, error)
	objects func(gitops.Remote) []*unstructured.Unstructured
	// prunesInForeground says that it needs the garbage collector, which Go cannot install.
	prunesInForeground bool
}

type stopper interface{ Stop() error }

func applierNamed(name string) (*applier, error) {
	switch name {
	case "":
		return nil, nil
	case "flux":
		return &applier{name: "Flux", spec: "{kind: Kustomization, name: shop}", start: startFlux, objects: fluxObjects}, nil
	case "argocd":
		spec := fmt.Sprintf("{kind: Application, name: shop, namespace: %s}", gitops.ArgoNamespace)
		return &applier{name: "Argo CD", spec: spec, start: startArgoCD, objects: argoObjects, prunesInForeground: true}, nil
	default:
		return nil, fmt.Errorf("--applier is %q; use flux or argocd", name)
	}
}

func startFlux(ctx context.Context, c *cluster.Cluster, log io.Writer) (stopper, error) {
	return gitops.StartFlux(ctx, c, gitops.Options{Log: log})
}

func fluxObjects(remote gitops.Remote) []*unstructured.Unstructured {
	return []*unstructured.Unstructured{
		gitops.GitRepository{Namespace: namespace, Name: "shop", Remote: remote, Interval: time.Minute}.Object(),
		gitops.Kustomization{Namespace: namespace, Name: "shop", Path: shopPath, Prune: true}.Object(),
	}
}

func startArgoCD(ctx context.Context, c *cluster.Cluster, log io.Writer) (stopper, error) {
	return gitops.StartArgoCD(ctx, c, gitops.ArgoV3, gitops.Options{Log: log})
}

func argoObjects(remote gitops.Remote) []*unstructured.Unstructured {
	app := gitops.Application{Name: "shop", Remote: remote, Path: shopPath, DestinationNamespace: namespace, Prune: true, SelfHeal: true}.Object()
	app.SetAnnotations(map[string]string{v1alpha1.AllowedNamespacesAnnotation: namespace})
	return []*unstructured.Unstructured{app}
}

// startGarbageCollector lets a prune in the foreground end.
func startGarbageCollector(ctx context.Context, c *cluster.Cluster, log io.Writer) (*cluster.Process, error) {
	if err := gitops.Install(ctx, log, gitops.ControllerManager); err != nil {
		return nil, err
	}
	bin, err := gitops.BinDir()
	if err != nil {
		return nil, err
	}
	if err := os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		return nil, err
	}
	return c.StartControllerManager(ctx, "garbage-collector-controller")
}
