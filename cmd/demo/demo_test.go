package main_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run is the demo as a process.
type run struct {
	t     *testing.T
	cmd   *exec.Cmd
	lines *bufio.Scanner
	seen  []string
	tmp   string
}

func start(t *testing.T, binary string, args ...string) *run {
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	t.Cleanup(cancel)
	r := &run{t: t, cmd: exec.CommandContext(ctx, binary, args...), tmp: t.TempDir()}
	r.cmd.Env, r.cmd.Stderr = append(os.Environ(), "TMPDIR="+r.tmp), os.Stderr
	out, err := r.cmd.StdoutPipe()
	must(t, err)
	r.lines = bufio.NewScanner(out)
	must(t, r.cmd.Start())
	return r
}

// await returns the rest of the next line that has the text.
func (r *run) await(text string) string {
	r.t.Helper()
	for r.lines.Scan() {
		r.seen = append(r.seen, r.lines.Text())
		if _, rest, found := strings.Cut(r.lines.Text(), text); found {
			return rest
		}
	}
	r.t.Fatalf("the demo never printed %q:\n%s", text, strings.Join(r.seen, "\n"))
	return ""
}

func (r *run) expectCleanExit() {
	r.t.Helper()
	r.await("Cleaning up")
	must(r.t, r.cmd.Wait())
	left, err := os.ReadDir(r.tmp)
	must(r.t, err)
	if len(left) > 0 {
		r.t.Errorf("the demo left %v behind", left)
	}
}

func TestDemo(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "demo")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	t.Run("tour", func(t *testing.T) {
		r := start(t, binary)
		r.await("there is no commit")
		r.seen = nil
		r.await("Delete an object")
		r.expectPicture()
		var changed []string
		for _, line := range r.seen {
			if strings.HasPrefix(line, "+ ") || strings.HasPrefix(line, "- ") || strings.HasPrefix(line, "Author: ") {
				changed = append(changed, strings.Join(strings.Fields(line), " "))
			}
		}
		want := []string{
			"Author: alice <alice@example.org>", "- count: 2 # enough for a weekday", "+ count: 5 # enough for a weekday",
			"Author: bob <bob@example.org>", "+ name: settings", "+ BANNER: Everything half price",
		}
		if diff := cmp.Diff(want, changed); diff != "" {
			t.Errorf("changed lines (-want +got):\n%s", diff)
		}
		r.await("Author: alice <alice@example.org>")
		r.await("deleted file")
		r.await("-- coupons.yaml")
		r.expectCleanExit()
	})

	t.Run("stay", func(t *testing.T) {
		r := start(t, binary, "--stay")
		config, err := clientcmd.BuildConfigFromFlags("", r.await("export KUBECONFIG="))
		must(t, err)
		clone := t.TempDir()
		must(t, exec.CommandContext(t.Context(), "git", "clone", r.await("git clone "), clone).Run())
		_, err = os.Stat(filepath.Join(clone, "shop"))
		must(t, err)

		_, err = kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("shop").
			Patch(t.Context(), "settings", types.MergePatchType, []byte(`{"data":{"CURRENCY":"CHF"}}`), metav1.PatchOptions{})
		must(t, err)
		r.await("+  CURRENCY: CHF")
		must(t, r.cmd.Process.Signal(os.Interrupt))
		r.expectCleanExit()
	})
}
