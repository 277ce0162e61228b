//go:build e2e

package e2e_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"backflow.dev/backflow/internal/cli/localdir"
	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/source/kustomize/build"
)

// The scripts of internal/folder show that Backflow's build of each result is
// what is live. This shows that the kustomize program builds the same.
func TestKustomizeAgreesWithEveryScript(t *testing.T) {
	t.Parallel()
	const testdata = "../../internal/folder/testdata"
	scripts, err := filepath.Glob(testdata + "/kustomize/*.txt")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, name := range scripts {
		t.Run(filepath.Base(name), func(t *testing.T) {
			base, baseErr := os.ReadFile(testdata + "/base.txt")
			script, err := os.ReadFile(name)
			if err := errors.Join(baseErr, err); err != nil {
				t.Fatal(err)
			}
			dir, parts := t.TempDir(), regexp.MustCompile(`(?m)^== `).Split(string(script), -1)
			unpackScript(t, dir, string(base))
			unpackScript(t, dir, parts[0])
			compareBuilds(t, dir, "at first")
			for _, step := range parts[1:] {
				command, result, _ := strings.Cut(step, "=>\n")
				if !strings.Contains(result, "\n+++ ") {
					continue
				}
				apply := exec.CommandContext(t.Context(), "git", "apply", "--unidiff-zero")
				apply.Dir, apply.Stdin = dir, strings.NewReader(result)
				if out, err := apply.CombinedOutput(); err != nil {
					t.Fatalf("applying the diff of %s: %v\n%s", command, err, out)
				}
				compareBuilds(t, dir, "after "+command)
			}
		})
	}
}

func unpackScript(t *testing.T, dir, text string) {
	header := regexp.MustCompile(`(?m)^-- (\S+) --\n`)
	bodies := header.Split(text, -1)
	for i, match := range header.FindAllStringSubmatch(text, -1) {
		name := filepath.Join(dir, match[1])
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(bodies[i+1]), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func compareBuilds(t *testing.T, dir, when string) {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), "kustomize", "build", "prod")
	cmd.Dir, cmd.Stderr = dir, &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("kustomize build %s: %v\n%s", when, err, &complaints)
	}
	want := map[object.ID]object.Fields{}
	for _, text := range regexp.MustCompile(`(?m)^---\n`).Split(string(out), -1) {
		var fields object.Fields
		data, err := yaml.YAMLToJSON([]byte(text))
		if err := errors.Join(err, utiljson.Unmarshal(data, &fields)); err != nil {
			t.Fatal(err)
		}
		if id, found := object.Identify(fields); found {
			if metadata := fields["metadata"].(object.Fields); object.Equal(metadata["labels"], object.Fields{}) {
				delete(metadata, "labels") // as the API server does
			}
			want[id] = fields
		}
	}
	files, err := localdir.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	result, err := build.NewBuilder(build.Kustomize).Build(files, "prod")
	if err != nil {
		t.Fatal(err)
	}
	got := map[object.ID]object.Fields{}
	for _, o := range result.Objects {
		got[o.ID] = o.Fields
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-kustomize +Backflow):\n%s", when, diff)
	}
}
