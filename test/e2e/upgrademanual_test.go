//go:build e2e

package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/test/scenario"
)

// readRelease returns the files of a release that match some patterns.
func readRelease(t testing.TB, dir string, patterns ...string) (texts []string) {
	t.Helper()
	for _, pattern := range patterns {
		names, err := filepath.Glob(filepath.Join(dir, pattern))
		if err != nil || len(names) == 0 {
			t.Fatalf("the release has no %s: %v", pattern, err)
		}
		for _, name := range names {
			text, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			texts = append(texts, string(text))
		}
	}
	return texts
}

// findInManual returns the first group of each match in a release's manual. There must be one.
func findInManual(t testing.TB, dir, pattern string) (found []string) {
	t.Helper()
	manual := strings.Join(readRelease(t, dir, "README.md", "docs/*.md"), "\n")
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(manual, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing in the manual matches %s", pattern)
	}
	return found
}

// lastExamplesAreAccepted tries the manifests and chart values of the release in the folder last.
func lastExamplesAreAccepted(s *scenario.Scenario, last string) {
	// None is stored, since the operator would call the hosts that they name.
	dryRun := s.As("manual")
	dryRun.Client = client.NewDryRunClient(dryRun.Client)
	for _, example := range slices.Concat(
		findInManual(s.T, last, "(?s)```yaml\n(.*?)```"), findInManual(s.T, last, "(?s)<<EOF\n(.*?)\nEOF"),
		readRelease(s.T, last, "config/samples/*", "config/provider/kubeprovider.yaml", "charts/backflow/values.yaml"),
	) {
		if err := tryExample(dryRun, example); err != nil {
			s.T.Errorf("%v, for\n%s", err, example)
		}
	}
	_, err := renderChart(s.T, "", "--set="+strings.Join(findInManual(s.T, last, `--set (\S+)`), ","))
	s.Must(err)
}

// tryExample tells by its first key what an example is a part of, and offers it to the API server or to the chart.
func tryExample(s *scenario.Scenario, example string) error {
	const (
		head   = "{apiVersion: backflow.dev/v1alpha1, metadata: {name: example}, "
		target = head + "kind: GitTarget, spec: {gitBranchRef: {name: main}, path: shop, collections: [{resources: [services]}], %s}}"
		branch = head + "kind: GitBranch, spec: {url: 'https://example.org/shop.git', commit: %s}}"
	)
	text, err := yaml.YAMLToJSON([]byte(example))
	if err != nil {
		return err
	}
	switch regexp.MustCompile(`(?m)^(\w+|- )`).FindString(example) {
	case "apiVersion":
		return s.TryCreate("%s", strings.Replace(example, `name: "local"`, "name: example", 1)) // the chart has taken that name
	case "spec":
		return s.TryCreate(target, text[len(`{"spec":{`):len(text)-len("}}")])
	case "applier":
		return s.TryCreate(target, text[1:len(text)-1])
	case "messageTemplate":
		return s.TryCreate(branch, text)
	case "claimMappings", "resources", "env", "- ": // these are for the API server's own settings, and for kustomize
		return nil
	default:
		_, err := renderChart(s.T, example)
		return err
	}
}

// lastCommandsWork runs the commands of that release's manual. The scenario has the namespace and the target that they name.
func lastCommandsWork(shop *scenario.Scenario, last string) {
	t := shop.T
	clone := t.TempDir()
	shop.RunGit("clone", "--branch=main", ".", clone)
	shop.Must(os.Mkdir(filepath.Join(clone, "prod"), 0o700))
	shop.Must(os.WriteFile(filepath.Join(clone, "prod", "flags.yaml"), []byte(smokeConfigMap("flags", "one")), 0o600))
	run := func(binary, line string) string {
		cmd := exec.CommandContext(t.Context(), "bash", "-c", `backflow() { "$BINARY" "$@"; }; `+line)
		cmd.Dir, cmd.Env = clone, []string{"BINARY=" + binary, "KUBECONFIG=" + shop.Cluster.Kubeconfig, "HOME=" + t.TempDir()}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Errorf("%s: %v\n%s", line, err, out)
		}
		return string(out)
	}
	present := os.Getenv("BACKFLOW_TEST_BINARY")
	for _, line := range findInManual(t, last, `(?m)^(?:\$ |source <\()?(backflow [a-z][^#)\n]*)`) {
		if strings.HasPrefix(line, "backflow operator") {
			line += " --help" // only parsed, as it would not end, and would listen beyond loopback
		}
		run(present, line)
	}
	// The manual has most flags only in tables, so they are taken from the release's own help.
	for _, command := range findInManual(t, last, "(?m)^\\| \\[`([a-z]+)`\\]\\(") {
		line := "backflow " + command + " --help"
		help := run(present, line)
		for _, flag := range regexp.MustCompile(`(?m)^ +(-\w, )?--\S+ \S*`).FindAllString(run(filepath.Join(last, "backflow"), line), -1) {
			if !strings.Contains(help, flag) {
				t.Errorf("backflow %s has lost %s", command, strings.TrimSpace(flag))
			}
		}
	}
}
