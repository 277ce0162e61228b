package main

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/cluster/gitserver"
)

// world is everything that the demo runs.
type world struct {
	dir      string
	git      *gitserver.Server
	repo     *gitserver.Repo
	cluster  *cluster.Cluster
	client   client.Client
	binary   string
	operator *cluster.Operator
	// pushed receives after one or more pushes have ended.
	pushed chan struct{}
	// slowPushes holds up every push while it is locked.
	slowPushes sync.RWMutex

	// applier is nil if the demo applies the shop itself.
	applier     *applier
	controllers stopper
	collector   *cluster.Process
}

// start leaves it to stop to end what it began, even after an error.
func (w *world) start(ctx context.Context, s screen) error {
	log.SetLogger(logr.Discard())
	if err := s.during("Starting a Git server", w.startGit); err != nil {
		return err
	}
	if err := s.during("Starting kube-apiserver and etcd", func() error { return w.startCluster(ctx, s) }); err != nil {
		return err
	}
	if w.applier != nil {
		if err := s.during("Starting "+w.applier.name, func() error { return w.startApplier(ctx, s) }); err != nil {
			return err
		}
	}
	if err := s.during("Building the operator (the first build can take minutes)", func() (err error) {
		w.binary, err = cluster.BuildOperator(ctx)
		return err
	}); err != nil {
		return err
	}
	return s.during("Starting the operator", func() error {
		webhook, err := cluster.FreeAddresses(1)
		if err != nil {
			return err
		}
		w.operator, err = cluster.StartOperator(ctx, cluster.OperatorOptions{
			Binary: w.binary, Kubeconfig: w.cluster.Kubeconfig, Args: []string{"--webhook-bind-address", webhook[0]},
		})
		return err
	})
}

func (w *world) startGit() (err error) {
	if w.dir, err = os.MkdirTemp("", "backflow-demo-"); err != nil {
		return err
	}
	if w.git, err = gitserver.Start(w.dir, gitserver.Options{}); err != nil {
		return err
	}
	if w.repo, err = w.git.Create("shop"); err != nil {
		return err
	}
	w.pushed = make(chan struct{}, 1)
	w.repo.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		isPush := strings.HasSuffix(r.URL.Path, "/git-receive-pack")
		if isPush {
			w.slowPushes.RLock()
			defer w.slowPushes.RUnlock()
		}
		if next.ServeHTTP(rw, r); isPush {
			select {
			case w.pushed <- struct{}{}:
			default:
			}
		}
	})
	// A clone checks out the branch that HEAD names.
	_, err = w.repo.Git("symbolic-ref", "HEAD", "refs/heads/"+branch)
	return err
}

func (w *world) startCluster(ctx context.Context, s screen) (err error) {
	if w.cluster, err = cluster.Start(ctx, cluster.Options{CRDs: true, Log: s.out}); err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	w.client, err = client.New(w.cluster.Config, client.Options{Scheme: scheme, FieldOwner: "demo", FieldValidation: "Strict"})
	return err
}

func (w *world) startApplier(ctx context.Context, s screen) (err error) {
	if w.applier.prunesInForeground {
		if w.collector, err = startGarbageCollector(ctx, w.cluster, s.out); err != nil {
			return err
		}
	}
	controllers, err := w.applier.start(ctx, w.cluster, s.out)
	if err == nil {
		w.controllers = controllers
	}
	return err
}

func (w *world) stop() error {
	var errs []error
	if w.controllers != nil {
		errs = append(errs, w.controllers.Stop())
	}
	if w.collector != nil {
		w.collector.Kill()
	}
	if w.operator != nil {
		errs = append(errs, w.operator.Stop())
	}
	if w.cluster != nil {
		errs = append(errs, w.cluster.Stop())
	}
	if w.git != nil {
		errs = append(errs, w.git.Close())
	}
	return errors.Join(append(errs, os.RemoveAll(w.dir))...)
}
