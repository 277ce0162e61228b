package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// OperatorOptions configure one run of `backflow operator`.
type OperatorOptions struct {
	// Binary is the program to run. It defaults to that of [BuildOperator].
	Binary string
	// Kubeconfig is the path of the operator's credentials. It is required.
	Kubeconfig string
	// Namespace is the operator's own. It defaults to "default".
	Namespace string
	// Command replaces the three fields above with a whole command line, which
	// must hide the user's own kubeconfig from the operator.
	Command []string
	// Args are further flags.
	Args []string
	// Log receives the operator's output as it is written. It may be nil.
	Log io.Writer
}

// Operator is a running operator.
type Operator struct {
	*Process
	// MetricsURL is where it serves its metrics.
	MetricsURL string
}

// StartOperator runs the operator and waits until it is ready. The context
// bounds the start only; call Stop or Kill.
func StartOperator(ctx context.Context, opts OperatorOptions) (op *Operator, err error) {
	if opts.Command == nil {
		if opts.Kubeconfig == "" {
			return nil, errors.New("set OperatorOptions.Kubeconfig, or the operator would run against your own cluster")
		}
		if opts.Binary == "" {
			if opts.Binary, err = BuildOperator(ctx); err != nil {
				return nil, err
			}
		}
		opts.Command = []string{opts.Binary, "operator", "--kubeconfig", opts.Kubeconfig, "--namespace", cmp.Or(opts.Namespace, "default")}
	}
	dependOnSources()
	// Another program can take a port between our choosing it and its use.
	for range 3 {
		op, err = startOperator(ctx, opts)
		if !errors.Is(err, errExited) || !strings.Contains(err.Error(), "address already in use") {
			break
		}
	}
	return op, err
}

func startOperator(ctx context.Context, opts OperatorOptions) (*Operator, error) {
	addresses, err := FreeAddresses(2)
	if err != nil {
		return nil, err
	}
	metrics, probes := addresses[0], addresses[1]
	listen := []string{"--metrics-bind-address", metrics, "--health-probe-bind-address", probes}
	process, err := startProcess(opts.Command[0], slices.Concat(opts.Command[1:], listen, opts.Args), opts.Log)
	if err != nil {
		return nil, err
	}
	for _, url := range []string{"http://" + probes + "/readyz", "http://" + metrics + "/metrics"} {
		if err := awaitOK(ctx, http.DefaultClient, url, process.Done()); err != nil {
			process.Kill()
			return nil, fmt.Errorf("starting the operator: %w%s", err, process.output.tail())
		}
	}
	return &Operator{Process: process, MetricsURL: "http://" + metrics + "/metrics"}, nil
}

// FreeAddresses returns n different loopback addresses that were just free.
func FreeAddresses(n int) ([]string, error) {
	var addresses []string
	for range n {
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

// Metric returns the sum of the series that have the name and all the labels,
// and whether there were any. A histogram's series go by their exposed names,
// which end in _count, _sum and _bucket.
func (o *Operator) Metric(ctx context.Context, name string, labels map[string]string) (value float64, found bool, err error) {
	text, err := request(ctx, http.DefaultClient, http.MethodGet, o.MetricsURL, nil)
	if err != nil {
		return 0, false, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return 0, false, fmt.Errorf("reading %s: %w", o.MetricsURL, err)
	}
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	if err != nil {
		return 0, false, fmt.Errorf("reading %s: %w", o.MetricsURL, err)
	}
	for _, sample := range samples {
		if matches(sample.Metric, name, labels) {
			value += float64(sample.Value)
			found = true
		}
	}
	return value, found, nil
}

func matches(series model.Metric, name string, labels map[string]string) bool {
	for label, want := range labels {
		if string(series[model.LabelName(label)]) != want {
			return false
		}
	}
	return string(series[model.MetricNameLabel]) == name
}
