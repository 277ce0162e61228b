// Package scenario lets a test act as a user of the real operator: it edits a
// real cluster, and looks at a real Git remote.
package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/cluster/gitserver"
)

// The logger belongs to the process, and stages that start together must not both set it.
func init() { log.SetLogger(logr.Discard()) }

// Stage is a cluster and a Git server, for one operator. An operator serves
// the whole cluster, so a test that stops or hinders it needs a stage of its own.
type Stage struct {
	Cluster *cluster.Cluster
	// Proxy stands between the operator and the cluster.
	Proxy *cluster.Proxy
	Git   *gitserver.Server
	// Client is an administrator's, and bypasses the proxy.
	Client client.Client
	// Operator is the one started last.
	Operator *cluster.Operator

	dir       string
	operators []*cluster.Operator
}

// Start returns a stage with no operator yet.
func Start(ctx context.Context) (s *Stage, err error) {
	s = &Stage{}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Stop())
		}
	}()
	if s.dir, err = os.MkdirTemp("", "backflow-stage-"); err != nil {
		return s, err
	}
	if s.Git, err = gitserver.Start(s.dir, gitserver.Options{}); err != nil {
		return s, err
	}
	if s.Cluster, err = cluster.Start(ctx, cluster.Options{CRDs: true}); err != nil {
		return s, err
	}
	if s.Proxy, err = s.Cluster.StartProxy(); err != nil {
		return s, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return s, err
	}
	s.Client, err = client.New(s.Cluster.Config, client.Options{Scheme: scheme, FieldOwner: "scenario", FieldValidation: "Strict"})
	return s, err
}

// NewStage is Start for one test.
func NewStage(t testing.TB) *Stage {
	t.Helper()
	s, err := Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// StartOperator runs the real binary, through the proxy.
func (s *Stage) StartOperator(ctx context.Context, args ...string) (*cluster.Operator, error) {
	operator, err := cluster.StartOperator(ctx, cluster.OperatorOptions{Kubeconfig: s.Proxy.Kubeconfig, Args: args})
	if err != nil {
		return nil, fmt.Errorf("starting the operator: %w", err)
	}
	s.Operator, s.operators = operator, append(s.operators, operator)
	return operator, nil
}

// Stop ends everything on the stage.
func (s *Stage) Stop() error {
	var errs []error
	for _, operator := range s.operators {
		operator.Kill()
	}
	if s.Proxy != nil {
		s.Proxy.Close()
	}
	if s.Cluster != nil {
		errs = append(errs, s.Cluster.Stop())
	}
	if s.Git != nil {
		errs = append(errs, s.Git.Close())
	}
	return errors.Join(append(errs, os.RemoveAll(s.dir))...)
}
