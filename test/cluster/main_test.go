package cluster

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// shared is the cluster of every test that does not end its own.
var shared *Cluster

// TestMain also lets the test binary play the programs that the tests start.
func TestMain(m *testing.M) {
	var err error
	switch append(os.Args, "")[1] {
	case "operator":
		err = playOperator(os.Args[2:])
	case "owner":
		err = playOwner()
	default:
		if shared, err = Start(context.Background(), Options{Log: os.Stderr}); err == nil {
			m.Run()
			err = shared.Stop()
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

const playedMetrics = `# TYPE drops_total counter
drops_total{name="shop",reason="refused"} 2
drops_total{name="shop",reason="bytes"} 3
drops_total{name="blog",reason="refused"} 0
# TYPE push_seconds histogram
push_seconds_bucket{le="+Inf"} 4
push_seconds_sum 1.5
push_seconds_count 4
`

// playOperator has the real one's flags, known metrics, and fails on request.
func playOperator(args []string) error {
	flags := flag.NewFlagSet("operator", flag.ContinueOnError)
	flags.String("kubeconfig", "", "")
	namespace := flags.String("namespace", "", "")
	metrics := flags.String("metrics-bind-address", "", "")
	probes := flags.String("health-probe-bind-address", "", "")
	failure := flags.String("fail-on-stop", "", "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	fmt.Println("running in", *namespace)
	failed := make(chan error)
	for _, address := range []string{*metrics, *probes} {
		go func() {
			failed <- http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, playedMetrics)
			}))
		}()
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	if *failure != "" {
		return fmt.Errorf("stopping: %s", *failure)
	}
	return nil
}

// playOwner starts a cluster and an operator, prints the cluster's folder, and
// never stops them.
func playOwner() error {
	ctx := context.Background()
	c, err := Start(ctx, Options{})
	if err != nil {
		return err
	}
	if _, err := StartOperator(ctx, OperatorOptions{Binary: os.Args[0], Kubeconfig: c.Kubeconfig}); err != nil {
		return err
	}
	fmt.Println(c.dir)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func configMaps(t *testing.T, config *rest.Config) typedcorev1.ConfigMapInterface {
	t.Helper()
	client, err := kubernetes.NewForConfig(config)
	check(t, err)
	return client.CoreV1().ConfigMaps("default")
}

func createConfigMap(t *testing.T, config *rest.Config) *corev1.ConfigMap {
	t.Helper()
	created, err := configMaps(t, config).Create(t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	check(t, err)
	return created
}
