package flux_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/applier"
	"backflow.dev/backflow/internal/applier/flux"
	"backflow.dev/backflow/internal/applier/flux/fluxtool"
	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/test/scenario"
)

// These tests have a real API server and no controllers. Those in test/e2e have both.
var stage *scenario.Stage

const (
	kustomization = "kustomize.toolkit.fluxcd.io/v1 Kustomization/web"
	source        = "source.toolkit.fluxcd.io/v1 GitRepository/web"
	remote        = "https://git.example/acme/shop.git"
)

func TestMain(m *testing.M) {
	var err error
	if stage, err = scenario.Start(context.Background()); err == nil {
		m.Run()
		err = stage.Stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type fixture struct {
	*scenario.Scenario
	adapter *flux.Kustomization
	// elsewhere has connect follow a branch of remote targets.
	elsewhere bool
}

// newFixture has a Kustomization and its source.
func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := emptyFixture(t)
	f.define()
	f.createKustomization()
	f.createSource("web")
	return f
}

func emptyFixture(t *testing.T) *fixture {
	f := &fixture{Scenario: stage.Scenario(t)}
	f.connect(stage.Cluster.Config)
	return f
}

func (f *fixture) connect(config *rest.Config) {
	api, err := dynamic.NewForConfig(config)
	f.Must(err)
	url, err := gitrepo.ParseURL(remote)
	f.Must(err)
	f.adapter = flux.New(applier.NewClient(api), object.Applier{Tool: fluxtool.Tool, Namespace: f.Namespace, Name: "web"}, applier.Branch{URL: url, Name: "main", Remote: f.elsewhere})
}

func (f *fixture) define() {
	f.Define("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations")
	f.Define("source.toolkit.fluxcd.io/v1", "GitRepository", "gitrepositories")
}

func (f *fixture) createKustomization() {
	f.Eventually(func() error {
		return f.TryCreate(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: web},
  spec: {interval: 1m, sourceRef: {kind: GitRepository, name: web}}}`)
	})
}

func (f *fixture) createSource(name string) {
	f.Eventually(func() error {
		return f.TryCreate(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: %s},
  spec: {interval: 1m, url: "%s", ref: {branch: main}}}`, name, remote)
	})
}

func (f *fixture) setStatus(name, status string) {
	f.T.Helper()
	patch, err := yaml.YAMLToJSON([]byte("status: " + status))
	f.Must(err)
	f.Must(f.Client.Status().Patch(f.T.Context(), f.Ref(name), client.RawPatch(types.MergePatchType, patch)))
}

func (f *fixture) read() applier.State {
	f.T.Helper()
	state, err := f.adapter.Read(f.T.Context())
	f.Must(err)
	return state
}

// obstructed checks a state's obstacle. An empty kind is none.
func obstructed(state applier.State, kind model.ObstacleKind, words string) error {
	var got model.Obstacle
	if state.Obstacle != nil {
		got = *state.Obstacle
	}
	if got.Kind != kind || !strings.Contains(got.Message, words) {
		return fmt.Errorf("the obstacle is %+v, want %q with %q", got, kind, words)
	}
	return nil
}
