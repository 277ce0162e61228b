package main_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/scenario"
)

// stage is a cluster without Backflow's CRDs or operator. The first test that needs it starts it.
var (
	stage      scenario.Stage
	binary     string
	startStage = sync.OnceValue(func() (err error) {
		if binary, err = cluster.BuildOperator(context.Background()); err != nil {
			return err
		}
		if stage.Cluster, err = cluster.Start(context.Background(), cluster.Options{}); err != nil {
			return err
		}
		stage.Client, err = client.New(stage.Cluster.Config, client.Options{FieldOwner: "alice"})
		return err
	})
)

func TestMain(m *testing.M) {
	m.Run()
	if err := stage.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// user has a namespace, and a checkout as the working directory.
type user struct {
	*scenario.Scenario
	dir, kubeconfig string
}

func newUser(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	return newUserAlone(t)
}

func newUserAlone(t *testing.T) *user {
	t.Helper()
	if err := startStage(); err != nil {
		t.Fatal(err)
	}
	u := &user{
		Scenario: &scenario.Scenario{Stage: &stage, T: t, Namespace: "shop-" + rand.String(6)},
		dir:      t.TempDir(), kubeconfig: stage.Cluster.Kubeconfig,
	}
	u.Must(u.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: u.Namespace}}))
	u.Must(exec.CommandContext(t.Context(), "git", "init", u.dir).Run())
	return u
}

type outcome struct {
	t              testing.TB
	stdout, stderr string
}

func (u *user) command(line string) *exec.Cmd {
	args := strings.Fields(line)
	cmd := exec.CommandContext(u.T.Context(), binary, append([]string{args[0], "-n", u.Namespace}, args[1:]...)...)
	cmd.Dir, cmd.Env = u.dir, append(os.Environ(), "KUBECONFIG="+u.kubeconfig)
	return cmd
}

// run runs a command in the user's namespace, and checks its exit code.
func (u *user) run(code int, line string) outcome {
	u.T.Helper()
	var stdout, stderr strings.Builder
	cmd := u.command(line)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		u.Must(err)
	}
	if got := cmd.ProcessState.ExitCode(); got != code {
		u.T.Fatalf("backflow %s exited with %d, want %d:\n%s%s", line, got, code, &stdout, &stderr)
	}
	return outcome{t: u.T, stdout: stdout.String(), stderr: stderr.String()}
}

// complains checks that standard error has each of the phrases.
func (o outcome) complains(phrases ...string) outcome {
	o.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(o.stderr, phrase) {
			o.t.Errorf("standard error lacks %q:\n%s", phrase, o.stderr)
		}
	}
	return o
}

// mentions checks that standard output has each of the phrases.
func (o outcome) mentions(phrases ...string) {
	o.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(o.stdout, phrase) {
			o.t.Errorf("standard output lacks %q:\n%s", phrase, o.stdout)
		}
	}
}

func (o outcome) prints(want string) {
	o.t.Helper()
	if diff := cmp.Diff(want, o.stdout); diff != "" {
		o.t.Errorf("standard output (-want +got):\n%s", diff)
	}
}

type files map[string]string

func (u *user) write(content files) {
	u.T.Helper()
	for name, text := range content {
		name = filepath.Join(u.dir, name)
		u.Must(errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)))
	}
}

// expect checks all the files of the checkout.
func (u *user) expect(want files) {
	u.T.Helper()
	got := files{}
	u.Must(fs.WalkDir(os.DirFS(u.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(name, ".git/") {
			return err
		}
		text, err := os.ReadFile(filepath.Join(u.dir, name))
		got[name] = string(text)
		return err
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		u.T.Errorf("files (-want +got):\n%s", diff)
	}
}

// handWritten is the document of a [scenario.Scenario.ConfigMap].
func handWritten(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata:\n  value: %s   # mine\n", name, value)
}

// exported is what export writes for one.
func (u *user) exported(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  namespace: %s\ndata:\n  value: %s\n", name, u.Namespace, value)
}

// throughProxy has later commands go through a proxy of the test's own.
func (u *user) throughProxy() *cluster.Proxy {
	proxy, err := u.Cluster.StartProxy()
	u.Must(err)
	u.T.Cleanup(proxy.Close)
	u.kubeconfig = proxy.Kubeconfig
	return proxy
}
