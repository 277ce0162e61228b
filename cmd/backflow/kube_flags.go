package main

import (
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"backflow.dev/backflow/api/v1alpha1"
)

// kubeFlags are kubectl's, which say where to look.
type kubeFlags struct {
	*genericclioptions.ConfigFlags
	allNamespaces bool
}

func addKubeFlags(cmd *cobra.Command) *kubeFlags {
	f := &kubeFlags{ConfigFlags: genericclioptions.NewConfigFlags(true)}
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "look in every namespace, whatever -n says")
	f.CacheDir = nil // nothing is cached
	f.AddFlags(cmd.Flags())
	f.registerCompletions(cmd)
	return f
}

// cluster returns no namespace for all of them.
func (f *kubeFlags) cluster() (config *rest.Config, namespace string, err error) {
	klog.SetLogger(logr.Discard()) // the client logs the errors that it also returns
	if config, err = f.ToRESTConfig(); err != nil {
		return nil, "", fmt.Errorf("finding the cluster: %w", err)
	}
	loader := f.ToRawKubeConfigLoader()
	// With nothing configured, the library falls back on a port of this machine.
	if raw, _ := loader.RawConfig(); len(raw.Clusters) == 0 && *f.APIServer == "" && config.Host == clientcmd.ClusterDefaults.Server {
		return nil, "", errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")
	}
	if f.allNamespaces {
		return config, "", nil
	}
	if namespace, _, err = loader.Namespace(); err != nil {
		return nil, "", fmt.Errorf("finding the namespace: %w", err)
	}
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil, "", fmt.Errorf("%q is not the name of a namespace; name one with -n", namespace)
	}
	return config, namespace, nil
}

// client is for Backflow's own kinds.
func (f *kubeFlags) client() (c client.Client, namespace string, err error) {
	config, namespace, err := f.cluster()
	if err != nil {
		return nil, "", err
	}
	log.SetLogger(logr.Discard())
	config.QPS = -1 // the server's own priority and fairness limits us
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, "", err
	}
	c, err = client.New(config, client.Options{Scheme: scheme})
	return c, namespace, err
}
