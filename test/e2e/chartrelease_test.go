//go:build e2e

package e2e_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/cluster/gitserver"
	"backflow.dev/backflow/test/scenario"
)

const chartDir = "../../charts/backflow"

// helmRelease is the release "backflow" in a cluster that began with no CRDs.
type helmRelease struct {
	*scenario.Scenario
	// home is the operator's namespace.
	home string
	// binary is what a pod runs, if not the present operator.
	binary string
	// uninstalled is set once the pods have lost their permissions.
	uninstalled bool
}

func newHelmRelease(t *testing.T, home string) *helmRelease {
	t.Helper()
	stage := &scenario.Stage{}
	t.Cleanup(func() {
		if err := stage.Stop(); err != nil {
			t.Error(err)
		}
	})
	var err error
	if stage.Git, err = gitserver.Start(t.TempDir(), gitserver.Options{}); err != nil {
		t.Fatal(err)
	}
	if stage.Cluster, err = cluster.Start(t.Context(), cluster.Options{}); err != nil {
		t.Fatal(err)
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	if stage.Client, err = client.New(stage.Cluster.Config, client.Options{Scheme: scheme, FieldOwner: "scenario", FieldValidation: "Strict"}); err != nil {
		t.Fatal(err)
	}
	return &helmRelease{Scenario: stage.Scenario(t), home: home}
}

// installedTool returns the path of a program that test/tools/install.sh knows.
func installedTool(t testing.TB, name gitops.Tool) string {
	t.Helper()
	bin, err := gitops.BinDir()
	if err := errors.Join(err, gitops.Install(t.Context(), t.Output(), name)); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(bin, string(name))
}

// runClusterTool runs helm or kubectl, apart from the user's own settings.
func runClusterTool(t testing.TB, kubeconfig string, name gitops.Tool, stdin string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), installedTool(t, name), args...)
	var stderr bytes.Buffer
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + t.TempDir()}
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

// renderChart runs helm template, with values in YAML.
func renderChart(t testing.TB, values string, args ...string) (string, error) {
	t.Helper()
	return runClusterTool(t, os.DevNull, "helm", values, append([]string{"template", "backflow", chartDir, "--values=-"}, args...)...)
}

// helm runs a command with values in YAML on its standard input.
func (r *helmRelease) helm(values string, args ...string) string {
	r.T.Helper()
	out, err := runClusterTool(r.T, r.Cluster.Kubeconfig, "helm", values, append(args, "--namespace", r.home)...)
	r.Must(err)
	return out
}

func (r *helmRelease) kubectl(args ...string) string {
	r.T.Helper()
	out, err := runClusterTool(r.T, r.Cluster.Kubeconfig, "kubectl", "", args...)
	r.Must(err)
	return out
}

func (r *helmRelease) deployment(name string) *appsv1.Deployment {
	r.T.Helper()
	deployment := &appsv1.Deployment{}
	r.Must(r.Client.Get(r.T.Context(), client.ObjectKey{Namespace: r.home, Name: name}, deployment))
	return deployment
}

// admitPod has the API server admit a pod of the Deployment under the
// restricted profile, and returns it with a token of its service account.
func (r *helmRelease) admitPod(deployment string) (*corev1.Pod, string) {
	r.T.Helper()
	template := r.deployment(deployment).Spec.Template
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = r.home, deployment
	r.In("").Patch("Namespace/"+r.home, "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	r.Eventually(func() error {
		lax := pod.DeepCopy()
		lax.Spec.SecurityContext = nil
		if err := r.Client.Create(r.T.Context(), lax, client.DryRunAll); err == nil || !strings.Contains(err.Error(), "PodSecurity") {
			return errors.Join(errors.New("the restricted profile is not in force"), err)
		}
		return nil
	})
	r.Must(r.Client.Create(r.T.Context(), pod, client.DryRunAll))

	token := &authenticationv1.TokenRequest{}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: r.home, Name: pod.Spec.ServiceAccountName}}
	r.Must(r.Client.SubResource("token").Create(r.T.Context(), account, token))
	return pod, token.Status.Token
}

// runPod stands in for the kubelet: it runs the binary with the arguments and
// the identity of a pod of the Deployment.
func (r *helmRelease) runPod(deployment string) *cluster.Operator {
	r.T.Helper()
	pod, token := r.admitPod(deployment)
	config := rest.AnonymousClientConfig(r.Cluster.Config)
	config.BearerToken = token
	kubeconfig, err := r.Cluster.WriteKubeconfig(config)
	r.Must(err)

	args := pod.Spec.Containers[0].Args
	if args[0] != "operator" {
		r.T.Fatalf("the container's arguments are %q", args)
	}
	return r.startPod(cluster.OperatorOptions{
		Binary: r.binary, Kubeconfig: kubeconfig, Namespace: r.home,
		Args: slices.DeleteFunc(append(args[1:], "--webhook-replica-host="), func(arg string) bool {
			return strings.HasPrefix(arg, "--metrics-bind-address=") || strings.HasPrefix(arg, "--health-probe-bind-address=")
		}),
	})
}

// startPod runs an operator until the test ends, and fails that if it lacked a permission.
func (r *helmRelease) startPod(options cluster.OperatorOptions) *cluster.Operator {
	r.T.Helper()
	// There is no Service here, so the API server calls the webhook at its address.
	webhook, err := cluster.FreeAddresses(1)
	r.Must(err)
	options.Args = append(options.Args, "--webhook-bind-address="+webhook[0])
	operator, err := cluster.StartOperator(r.T.Context(), options)
	r.Must(err)
	r.T.Cleanup(func() {
		operator.Kill()
		if r.T.Failed() {
			_, _ = io.WriteString(r.T.Output(), operator.Logs())
		} else if !r.uninstalled && strings.Contains(operator.Logs(), "is forbidden") {
			r.T.Errorf("the operator lacked a permission:\n%s", operator.Logs())
		}
	})
	return operator
}

// waitAccess waits until the operator may, or may not, make each of the
// requests, which are written "verb resource.group namespace".
func (r *helmRelease) waitAccess(want bool, requests ...string) {
	r.T.Helper()
	for _, request := range requests {
		words := strings.Fields(request)
		resource, group, _ := strings.Cut(words[1], ".")
		r.Eventually(func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + r.home + ":backflow",
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: words[0], Group: group, Resource: resource, Namespace: words[2]},
			}}
			r.Must(r.Client.Create(r.T.Context(), review))
			if review.Status.Allowed != want {
				return fmt.Errorf("%q: allowed = %t", request, !want)
			}
			return nil
		})
	}
}
