//go:build e2e && linux

package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/scenario"
)

// distribution is what task dist made for this platform, outside the checkout.
type distribution struct {
	*helmRelease
	checkout, dir, version string
}

func TestTheDistributionMirrorsAnEdit(t *testing.T) {
	t.Parallel()
	d := distribution{helmRelease: newHelmRelease(t, "backflow"), dir: t.TempDir()}
	var err error
	d.checkout, err = cluster.ModuleRoot()
	d.Must(err)
	var chart struct{ Version string }
	d.Must(yaml.Unmarshal(d.read(filepath.Join(chartDir, "Chart.yaml")), &chart))
	d.version = chart.Version

	d.run(d.checkout, installedTool(t, "task"), "dist", "OUT="+d.dir, "IMAGE=example.org:5000/ours/backflow", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	platform := "-" + runtime.GOOS + "-" + runtime.GOARCH
	d.expectFiles("-image.tar", "-install.yaml", platform+".tar.gz", ".tgz")

	d.run(d.dir, "tar", "-xzf", d.file(platform+".tar.gz"))
	d.kubectl("apply", "--server-side", "--filename", filepath.Join(d.file(platform), "crds"))
	d.kubectl("wait", "--for=condition=Established", "crd", "--all")
	d.ConfigMap("a", "first")
	d.CreateBranch("main", "")
	d.CreateTarget("shop", "")
	d.mirrorWith(filepath.Join(d.file(platform), "backflow"), "unpacked", d.version)
	binary, commit := d.goInstall()
	d.mirrorWith(binary, "installed", d.version+"+"+commit+" ")

	d.kubectl("apply", "--server-side", "--filename", d.file("-install.yaml"))
	pod := d.runImage()
	d.mirrorEdit("deployed")
	d.stopImage(pod)

	d.helm("", "install", "backflow", d.file(".tgz"), "--take-ownership", "--force-conflicts")
	pod = d.runImage()
	d.mirrorOverlayOverSSH(pod)
	d.stopImage(pod)
}

// mirrorOverlayOverSSH needs the most of a container: kustomize runs in a child
// process of the operator, and known_hosts is read through /dev/fd.
func (d distribution) mirrorOverlayOverSSH(operator *cluster.Operator) {
	d.T.Helper()
	const overlay = "apps/shop/kustomization.yaml"
	s := d.Stage.Scenario(d.T)
	ssh, err := s.Git.StartSSH()
	s.Must(err)
	s.Create("{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {identity: %q, known_hosts: %q}}", ssh.ClientKey, ssh.KnownHosts())
	s.Commit(map[string]string{
		overlay: "namespace: " + s.Namespace + "\nconfigMapGenerator:\n- name: b\n  options: {disableNameSuffixHash: true}\n  literals:\n  - value=one\n",
	})
	s.ConfigMap("b", "one")
	s.Mirror(fmt.Sprintf("{url: %q, secretRef: {name: git}}", ssh.URL(s.Repo)), "")
	s.WaitReviewed("ConfigMap/b", operator)
	s.AsUser("bob").SetValue("b", "two")
	s.WaitFile(overlay, "value=two")
	if author := s.RunGit("log", "-1", "--format=%an", "main"); author != "bob" {
		s.T.Errorf("the author of bob's edit is %s", author)
	}
}

func (d distribution) file(suffix string) string {
	return filepath.Join(d.dir, "backflow-"+d.version+suffix)
}

func (d distribution) read(name string) []byte {
	d.T.Helper()
	content, err := os.ReadFile(name)
	d.Must(err)
	return content
}

func (d distribution) run(dir, program string, args ...string) string {
	d.T.Helper()
	cmd := exec.CommandContext(d.T.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		d.T.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

// expectFiles checks that the checksums are those of exactly these files.
func (d distribution) expectFiles(suffixes ...string) {
	d.T.Helper()
	want, got := map[string]string{}, map[string]string{}
	for _, suffix := range suffixes {
		want[filepath.Base(d.file(suffix))] = fmt.Sprintf("%x", sha256.Sum256(d.read(d.file(suffix))))
	}
	for line := range strings.Lines(string(d.read(d.file("-checksums.txt")))) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		got[name] = sum
	}
	if diff := cmp.Diff(want, got); diff != "" {
		d.T.Errorf("checksums (-want +got):\n%s", diff)
	}
}

// goInstall installs from a clone of the checkout as it stands, committed or not.
func (d distribution) goInstall() (binary, commit string) {
	d.T.Helper()
	origin, clone, bin := d.T.TempDir(), d.T.TempDir(), d.T.TempDir()
	d.run(origin, "git", "init", "--bare")
	git := func(args ...string) string {
		return d.run(d.checkout, "git", append([]string{"--git-dir", origin, "--work-tree", d.checkout,
			"-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgSign=false"}, args...)...)
	}
	git("add", "--all")
	git("commit", "--no-verify", "--message", "Release")
	d.run(clone, "git", "clone", "file://"+origin, ".")
	// Go's cache goes by a package's path, so the clone is mounted in the place of
	// the checkout. The last flag is the default, which GOFLAGS may have changed.
	d.run(clone, installedTool(d.T, "bwrap"), "--dev-bind", "/", "/", "--bind", clone, d.checkout, "--chdir", d.checkout,
		"--setenv", "GOBIN", bin, "go", "install", "-buildvcs=auto", "./cmd/backflow")
	return filepath.Join(bin, "backflow"), git("rev-parse", "HEAD")[:7]
}

func (d distribution) mirrorWith(binary, value, version string) {
	d.T.Helper()
	if said := d.run(d.dir, binary, "version"); !strings.HasPrefix(said, "backflow "+version) {
		d.T.Errorf("%s says %q, want %s", binary, said, version)
	}
	operator, err := cluster.StartOperator(d.T.Context(), cluster.OperatorOptions{Binary: binary, Kubeconfig: d.Cluster.Kubeconfig})
	d.Must(err)
	defer operator.Kill()
	d.mirrorEdit(value)
	d.run(d.dir, binary, "status", "--kubeconfig", d.Cluster.Kubeconfig, "--namespace", d.Namespace, "shop")
	d.Must(operator.Stop())
}

// mirrorEdit first has the operator answer, since the status may be the last one's.
func (d distribution) mirrorEdit(value string) {
	d.T.Helper()
	d.Reconcile(scenario.Target)
	d.WaitReady(scenario.Target)
	d.SetValue("a", value)
	d.WaitValue("a", value)
}
