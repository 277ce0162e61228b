package bench

import (
	"os"
	"os/exec"
	"slices"
	"strings"

	"backflow.dev/backflow/test/scenario"
)

// checkout is a person's clone.
type checkout struct {
	s   *scenario.Scenario
	dir string
}

func clone(s *scenario.Scenario) checkout { return cloneOf(s, "--branch=main", s.Repo.URL) }

func cloneOf(s *scenario.Scenario, source ...string) checkout {
	c := checkout{s: s, dir: s.T.TempDir()}
	c.git(slices.Concat([]string{"clone", "--quiet"}, source, []string{
		".",
		"--config=user.name=alice", "--config=user.email=alice@example.org",
		// Housekeeping would slow the baseline at random.
		"--config=gc.auto=0", "--config=maintenance.auto=false",
	})...)
	return c
}

func (c checkout) git(args ...string) { c.run("git", args...) }

// run returns a program's output.
func (c checkout) run(program string, args ...string) string {
	cmd := exec.CommandContext(c.s.T.Context(), program, args...)
	cmd.Dir = c.dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "no_proxy=*")
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.s.T.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, out)
	}
	return string(out)
}
