//go:build e2e

package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/cluster/gitea"
	"backflow.dev/backflow/test/cluster/gitops"
)

var (
	tutorialBlock = regexp.MustCompile("(?ms)^```(sh|console)\n(.*?)^```")
	// particulars are what differs between two runs: IDs, ages, addresses and spacing.
	particulars = regexp.MustCompile(`\b[0-9a-f]{10}\b|\b[0-9]+s\b|https?://\S+|\s+`)
)

// TestTutorials types the commands of each tutorial into a shell, and compares what they print.
func TestTutorials(t *testing.T) {
	t.Parallel()
	host := startGitea(t)
	t.Run("Flux", func(t *testing.T) {
		r := newHelmRelease(t, "backflow")
		flux, err := gitops.StartFlux(t.Context(), r.Cluster, gitops.Options{Log: t.Output()})
		r.Must(err)
		stopAfterSmokeTest(t, flux)
		r.kubectl("create", "namespace", "flux-system")
		newReader(r, host).follow("tutorial-flux.md")
	})
	t.Run("ArgoCD", func(t *testing.T) {
		r := newHelmRelease(t, "backflow")
		argo, err := gitops.StartArgoCD(t.Context(), r.Cluster, gitops.ArgoV3, gitops.Options{Log: t.Output()})
		r.Must(err)
		stopAfterSmokeTest(t, argo)
		newReader(r, host).follow("tutorial-argocd.md")
	})
}

// reader is Alice at her shell, in a folder that stands for a clone of Backflow.
type reader struct {
	*helmRelease
	repo *gitea.Repo
	dir  string
	env  []string
}

func newReader(r *helmRelease, host *gitea.Server) reader {
	repo, err := host.NewRepo(nil)
	r.Must(err)
	alice, err := r.Cluster.User("alice", "system:masters")
	r.Must(err)
	kubeconfig, err := r.Cluster.WriteKubeconfig(alice)
	r.Must(err)
	checkout, err := cluster.ModuleRoot()
	r.Must(err)
	home := r.T.TempDir()
	dir := filepath.Join(home, "backflow")
	r.Must(os.CopyFS(filepath.Join(dir, "charts"), os.DirFS(filepath.Join(checkout, "charts"))))
	signedIn := strings.Replace(host.URL, "://", "://"+gitea.Admin+":"+host.Password+"@", 1)
	r.Must(os.WriteFile(filepath.Join(home, ".gitconfig"),
		fmt.Appendf(nil, "[user]\nname = Alice\nemail = alice@example.org\n[url %q]\ninsteadOf = %s\n", signedIn, host.URL), 0o600))
	path := []string{filepath.Dir(os.Getenv("BACKFLOW_TEST_BINARY")), filepath.Dir(installedTool(r.T, "helm")), os.Getenv("PATH")}
	return reader{helmRelease: r, repo: repo, dir: dir, env: []string{
		"HOME=" + home, "KUBECONFIG=" + kubeconfig, "PATH=" + strings.Join(path, string(os.PathListSeparator)),
		"REGISTRY=example.org", "REPO=" + repo.URL, "PROVIDER=gitea", "GIT_USER=" + gitea.Bot, "TOKEN=" + host.Token,
	}}
}

// follow departs from the page where a test has no kubelet, registry, browser or certificate.
func (r reader) follow(page string) {
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", page))
	r.Must(err)
	var operator *cluster.Operator
	var merged bool
	for _, section := range strings.Split(string(text), "\n## ")[1:] {
		switch heading, _, _ := strings.Cut(section, "\n"); heading {
		case "Prepare":
			continue // the environment has the variables, and another test builds the image
		case "Cover the repository":
			operator = r.runPod("backflow")
			section = strings.Replace(section, "gitBranch:\n", "gitBranch:\n      insecure: true\n", 1)
		case "Make the hotfix":
			r.In("shop").WaitReviewed("Deployment/web", operator)
		case "Merge it":
			r.Eventually(func() error {
				if r.Total("backflow_kept_edits_total", nil, operator) == 0 {
					return errors.New("the applier has not tried to undo the edit")
				}
				return nil
			})
			r.Must(r.repo.Merge(1, gitea.Merge))
			merged = true
		case "Clean up":
			r.Must(operator.Stop())
		}
		for _, block := range tutorialBlock.FindAllStringSubmatch(section, -1) {
			if block[1] == "console" {
				r.expect(block[2])
			} else if out, err := r.shell(block[2]); err != nil {
				r.T.Fatalf("%s\n%v\n%s", block[2], err, out)
			}
		}
	}
	// The one change of the spec is Alice's, so nothing rolled out besides.
	if web := r.In("shop").Get("Deployment/web"); !merged || web.GetGeneration() != 2 {
		r.T.Errorf("merged = %t, and the Deployment has generation %d", merged, web.GetGeneration())
	}
}

// expect repeats each command of a transcript until it prints what the page shows.
func (r reader) expect(transcript string) {
	r.T.Helper()
	for _, step := range strings.Split("\n"+transcript, "\n$ ")[1:] {
		command, want, _ := strings.Cut(step, "\n")
		var outputs []string
		r.Eventually(func() error {
			got, err := r.shell(command)
			if outputs = slices.Compact(append(outputs, got)); particulars.ReplaceAllString(got, "") != particulars.ReplaceAllString(want, "") {
				return fmt.Errorf("%s has printed %q, and the page shows %q", command, outputs, want)
			}
			return err
		})
	}
}

func (r reader) shell(script string) (string, error) {
	cmd := exec.CommandContext(r.T.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = r.dir, r.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}
