//go:build e2e

package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

func TestGitVerifiesSignedCommits(t *testing.T) {
	t.Parallel()
	stage := scenario.NewStage(t)
	stage.Scenario(t).RunOperator()
	// The path of gpg's socket must be short, which a test's own folder is not.
	home, err := os.MkdirTemp("", "keys")
	if err != nil {
		t.Fatal(err)
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, args...)
		cmd.Dir, cmd.Env = home, append(os.Environ(), "GNUPGHOME="+home, "GIT_CONFIG_GLOBAL="+os.DevNull)
		return cmd
	}
	t.Cleanup(func() {
		_ = command("gpgconf", "--kill", "gpg-agent").Run()
		_ = os.RemoveAll(home)
	})
	run := func(name string, args ...string) string {
		t.Helper()
		var stderr strings.Builder
		cmd := command(name, args...)
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
		}
		return string(out)
	}

	keys, allowed := map[string]string{}, ""
	for _, kind := range []string{"ed25519", "rsa"} {
		run("ssh-keygen", "-t", kind, "-N", "sesame", "-f", kind)
		private, err := os.ReadFile(filepath.Join(home, kind))
		if err != nil {
			t.Fatal(err)
		}
		keys[kind], allowed = string(private), allowed+"backflow@noreply.invalid "+run("ssh-keygen", "-y", "-P", "sesame", "-f", kind)
	}
	gpg := []string{"--batch", "--pinentry-mode", "loopback", "--passphrase", "sesame"}
	run("gpg", append(gpg, "--quick-generate-key", "Backflow <backflow@noreply.invalid>", "ed25519", "sign")...)
	keys["openpgp"] = run("gpg", append(gpg, "--armor", "--export-secret-keys")...)
	if err := os.WriteFile(filepath.Join(home, "allowed"), []byte(allowed), 0o600); err != nil {
		t.Fatal(err)
	}

	for _, key := range keys {
		s := stage.Scenario(t)
		s.ConfigMap("a", "one")
		s.Create("{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: %q, passphrase: wrong}}", key)
		s.CreateBranch("main", "commit: {window: 0s, signing: {secretRef: {name: key}}}")
		s.CreateTarget("shop", "")
		s.WaitNotReady(scenario.Target, "passphrase")
		s.WaitNotReady(scenario.Branch, v1alpha1.ReasonInvalidSigningKey)
		if head := s.Head(); head != "" {
			t.Fatalf("%s was pushed without a key", head)
		}

		s.Patch("Secret/key", "stringData: {passphrase: sesame}")
		s.Reconcile(scenario.Branch)
		s.WaitValue("a", "one")
		s.SetValue("a", "two")
		s.WaitValue("a", "two")
		run("git", "-c", "gpg.ssh.allowedSignersFile="+filepath.Join(home, "allowed"), "-C", s.Repo.Dir, "verify-commit", "main", "main~")
	}
}
