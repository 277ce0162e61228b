package operator_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/cli/status"
	"backflow.dev/backflow/test/scenario"
)

// shell runs the binary under the names that a user installs it by.
type shell struct {
	*scenario.Scenario
	bin string
}

func newShell(s *scenario.Scenario) shell {
	sh := shell{Scenario: s, bin: s.T.TempDir()}
	for _, name := range []string{"backflow", "kubectl-backflow", "kubectl_complete-backflow"} {
		s.Must(os.Symlink(os.Getenv("BACKFLOW_TEST_BINARY"), filepath.Join(sh.bin, name)))
	}
	return sh
}

// try runs a line in which NS stands for the namespace.
func (sh shell) try(line string) (code int, stdout, stderr string) {
	args := strings.Split(strings.ReplaceAll(line, "NS", sh.Namespace), " ")
	cmd := exec.CommandContext(sh.T.Context(), filepath.Join(sh.bin, args[0]), args[1:]...)
	var out, complaints strings.Builder
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+sh.Cluster.Kubeconfig), &out, &complaints
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		sh.Must(err)
	}
	return cmd.ProcessState.ExitCode(), out.String(), complaints.String()
}

// run checks the exit code, and that each phrase was said. It returns standard output.
func (sh shell) run(want int, line string, phrases ...string) string {
	sh.T.Helper()
	code, stdout, stderr := sh.try(line)
	if code != want {
		sh.T.Fatalf("%s exited with %d, want %d:\n%s%s", line, code, want, stdout, stderr)
	}
	said := strings.Join(strings.Fields(stdout+stderr), " ")
	for _, phrase := range phrases {
		if !strings.Contains(said, strings.ReplaceAll(phrase, "NS", sh.Namespace)) {
			sh.T.Errorf("%s did not say %q:\n%s%s", line, phrase, stdout, stderr)
		}
	}
	return stdout
}

func TestStatusSaysWhatIsWrongAndWhatToDo(t *testing.T) {
	s := shared(t)
	sh := newShell(s)
	sh.run(0, "backflow status -n NS", "There is no GitTarget")
	sh.run(0, "backflow status -n NS -o json", `"items": []`)
	s.ConfigMap("a", "one")
	s.Mirror("", "")
	s.WaitReady(scenario.Branch)
	s.CreateTarget("lost", "{gitBranchRef: {name: typo}}")
	s.WaitNotReady("GitTarget/lost", "typo")

	sh.run(1, "backflow status -n NS", "gittarget/shop Ready - 1 0 "+s.Head()[:7], "gitbranch/main Ready",
		"gittarget/lost Stalled GitBranchNotFound", "typo", "correct spec.gitBranchRef")
	sh.run(0, "backflow status -n NS shop main")
	sh.run(0, "backflow status -n NS gittarget shop", "gittarget/shop Ready")
	sh.run(0, "backflow status -n NS gitbranches", "gitbranch/main Ready")
	sh.run(1, "backflow status -n NS gittargets", "gittarget/lost", "gittarget/shop")
	var report status.Report
	s.Must(json.Unmarshal([]byte(sh.run(1, "backflow status -A -o json gittargets/lost")), &report))
	if len(report.Items) != 1 || report.Items[0].Namespace != s.Namespace || report.Items[0].State != status.Stalled {
		t.Errorf("the report is %+v", report)
	}
	for args, complaint := range map[string]string{
		"nope": "there is no nope in the namespace NS", "gitbranch/shop": "there is no gitbranch/shop",
		"gitbranch shop": "there is no gitbranch/shop",
		"pod/shop":       "cannot be read", "-o xml": "table or json", "--nonsense": "unknown flag", "--as tenant": "forbidden",
	} {
		sh.run(2, "backflow status -n NS "+args, complaint)
	}

	s.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r},
  rules: [{apiGroups: [backflow.dev], resources: [gittargets, gitbranches], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r},
  roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: tenant}]}`)
	s.Eventually(func() error {
		if code, _, stderr := sh.try("backflow status -n NS --as tenant shop"); code != 0 {
			return fmt.Errorf("a user who may not list providers gets %s", stderr)
		}
		return nil
	})
	sh.run(2, "backflow status -n NS --as tenant kubeprovider/local", "forbidden")
	sh.run(2, "backflow reconcile -n NS --as tenant shop", "cannot patch")

	sh.run(0, "kubectl-backflow status --help", "kubectl backflow status")
	equal(t, "names", sh.run(0, "kubectl_complete-backflow reconcile -n NS s"), "shop\n:4\n")
	equal(t, "kinds", sh.run(0, "backflow __complete status -n NS gitb"), "gitbranch/main\n:4\n")
	equal(t, "namespaces", sh.run(0, "backflow __complete export -n NS"), s.Namespace+"\n:4\n")
}

func TestReconcileWaitsForTheOutcome(t *testing.T) {
	s := shared(t)
	sh := newShell(s)
	s.ConfigMap("a", "one")
	s.Mirror("{interval: 1h}", "")
	path := s.Path("configmaps", "a")
	head := s.Commit(nil, path)
	sh.run(0, "backflow reconcile -n NS main", "gitbranch/main Ready - - - "+head[:7])
	// Only the snapshot can find that the document is gone, and it does not take that commit back.
	sh.run(1, "backflow reconcile -n NS shop", "gittarget/shop Degraded Waiting")
	equal(t, "head", s.Head(), head)
	sh.run(0, "backflow approve -n NS configmap/a")
	s.WaitFile(path)
	sh.run(0, "backflow reconcile -n NS shop", "gittarget/shop Ready")

	s.Patch(scenario.Target, `{"spec":{"suspend":true}}`)
	sh.run(1, "backflow reconcile -n NS", "gittarget/shop Suspended", "gitbranch/main Ready", "To resume")
	sh.run(0, "backflow status -n NS")

	sh.run(2, "backflow reconcile -n NS --timeout 0s", "--timeout")
}

func TestReconcileWithoutAnOperatorTimesOut(t *testing.T) {
	s := private(t)
	sh := newShell(s)
	s.CreateBranch("main", "")
	sh.run(1, "backflow status -n NS", "gitbranch/main Pending", "operator is running")
	sh.run(2, "backflow reconcile -n NS --timeout 5s", "no answer from gitbranch/main", "timed out after 5s")
}
