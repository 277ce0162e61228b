package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"backflow.dev/backflow/internal/admission"
	"backflow.dev/backflow/internal/author"
	"backflow.dev/backflow/internal/controller"
	"backflow.dev/backflow/internal/leader"
	"backflow.dev/backflow/internal/metrics"
)

type webhookFlags struct {
	options admission.Options
	url     string
}

func (f *webhookFlags) addTo(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options
	flags.StringVar(&o.BindAddress, "webhook-bind-address", "0", "where to serve the admission webhooks, which learn authors, warn people and keep edits live; 0 turns them off")
	flags.BoolVar(&o.KeepEdits, "webhook-keep-edits", true, "amend the writes of appliers that would undo an edit")
	flags.StringVar(&o.Name, "webhook-name", "", "the name of the webhooks' configurations, Secret and Service (default: backflow-webhook, with a suffix for a shard)")
	flags.StringVar(&f.url, "webhook-url", "", "how the API server reaches the webhook (default: at its bind address if that has a host, else through its Service)")
	flags.StringVar(&o.ReplicaHost, "webhook-replica-host", "", "the host or IP address at which other replicas reach this one (default: that of the bind address)")
	flags.StringVar(&o.CertDir, "webhook-cert-dir", "", "a folder with the webhook's tls.crt, tls.key and ca.crt (default: issue a certificate)")
	flags.StringVar(&o.ClientCAFile, "webhook-client-ca-file", "", "believe only callers with a client certificate from this authority")
	flags.StringSliceVar(&o.ClientNames, "webhook-client-names", []string{"kube-apiserver"}, "the common names that such a certificate may have")
	flags.StringVar(&o.Mapping.NameClaim, "author-name-claim", "backflow.dev/name", "the extra attribute of a user that holds their name")
	flags.StringVar(&o.Mapping.EmailClaim, "author-email-claim", "backflow.dev/email", "the extra attribute of a user that holds their email address")
	flags.StringVar(&o.Mapping.TrimPrefix, "author-trim-prefix", "", "a prefix to take off user names, such as oidc:")
	flags.StringVar(&o.Mapping.EmailDomain, "author-email-domain", "noreply.invalid", "the domain for users who have no email address")
}

// start connects the webhooks to the controllers' options, unless they are off. They run
// until stop, and not under the manager, so that they outlast the workers.
func (f webhookFlags) start(mgr manager.Manager, controllers *controller.Options, replicated bool) (stop func(), err error) {
	if address := f.options.BindAddress; address == "0" || address == "" {
		return func() {}, nil
	}
	options, err := f.complete(controllers.Shard, replicated)
	if err != nil {
		return nil, err
	}
	series := metrics.NewAuthors(ctrlmetrics.Registry)
	options.Namespace, options.Log = controllers.Namespace, mgr.GetLogger().WithName("webhook")
	options.Ledger, options.Targets, options.Reviews = author.NewLedger(series.CountAttribution), admission.NewTargets(), series.Reviews
	server, err := admission.Start(mgr.GetConfig(), options)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(mgr.Add(manager.RunnableFunc(server.Lead)), mgr.AddReadyzCheck("webhook", server.Ready)); err != nil {
		server.Stop()
		return nil, err
	}
	controllers.Authors, controllers.Webhooks, controllers.KeepEdits = options.Ledger, options.Targets, options.KeepEdits
	return server.Stop, nil
}

// complete checks the flags, and fills in the defaults that depend on others.
func (f webhookFlags) complete(shard labels.Selector, replicated bool) (admission.Options, error) {
	o := f.options
	host, _, err := net.SplitHostPort(o.BindAddress)
	if err != nil {
		return o, fmt.Errorf("--webhook-bind-address is %q; use a form such as :9443, or 0", o.BindAddress)
	}
	if net.ParseIP(host).IsUnspecified() {
		host = ""
	}
	if f.url == "" && host != "" {
		f.url = "https://" + o.BindAddress
	}
	if f.url != "" {
		o.URL, err = url.Parse(f.url)
		if err != nil || o.URL.Scheme != "https" || o.URL.Hostname() == "" || o.URL.User != nil || o.URL.RawQuery+o.URL.Fragment != "" || len(o.URL.Path) > 1 {
			return o, fmt.Errorf("--webhook-url is %q; use the form https://host:port", f.url)
		}
	}
	if o.ReplicaHost = cmp.Or(o.ReplicaHost, host); !replicated {
		o.ReplicaHost = ""
	} else if o.ReplicaHost == "" {
		return o, errors.New("with --leader-elect, replicas pass reviews to each other; set --webhook-replica-host to this pod's IP address")
	}
	if problems := validation.IsDNS1123Subdomain(o.Mapping.EmailDomain); len(problems) > 0 {
		return o, fmt.Errorf("--author-email-domain is %q; use a domain in lower case, such as example.org", o.Mapping.EmailDomain)
	}
	o.Name = cmp.Or(o.Name, "backflow-webhook"+leader.ShardSuffix(shard))
	if problems := validation.IsDNS1035Label(o.Name); len(problems) > 0 {
		return o, fmt.Errorf("--webhook-name is %q: %s", o.Name, problems[0])
	}
	return o, nil
}
