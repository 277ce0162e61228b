package operator_test

import (
	"strings"
	"testing"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/internal/sops/sopstest"
	"backflow.dev/backflow/test/scenario"
)

func TestSecretsAreMirroredEncryptedOrNotAtAll(t *testing.T) {
	const first, second, third = "marker-one", "marker-two", "marker-three"
	s := private(t)
	operator := s.RunOperator("--log-level=debug")
	key, file := sopstest.NewKey(t), s.Path("secrets", "db")
	waitValue := func(path, want string) {
		t.Helper()
		s.WaitStatus(scenario.Target, func(v1alpha1.GitTargetStatus) bool {
			text := s.Files()[file]
			return strings.Contains(text, key.Public()) && key.Decrypt(text)[path] == want
		})
	}
	s.Create(`{apiVersion: v1, kind: Secret, stringData: {password: %[1]s}, metadata: {name: db, annotations: {
  kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"password":"%[1]s"}}', kapp.k14s.io/original: %[1]s}}}
---
{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, metadata: {name: release}, stringData: {release: %[1]s}}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, stringData: {token: %[1]s},
  metadata: {name: token, annotations: {kubernetes.io/service-account.name: robot}}}`, first)
	s.ConfigMap("a", "one")

	// Each thing that is missing is named, and stops nothing else.
	s.CreateBranch("main", "commit: {window: 0s, messageTemplate: '{{.Subject}} {{.Body}} {{.Objects}}'}")
	s.CreateTarget("shop", "collections: [{resources: [configmaps, secrets]}]")
	s.WaitNotReady(scenario.Target, v1alpha1.ReasonNotGranted, "spec.allowSecrets")
	s.WaitValue("a", "one")
	s.ProvideSecrets()
	s.Patch(scenario.Target, "spec: {kubeProviderRef: {name: %s}}", s.Namespace)
	s.WaitNotReady(scenario.Target, v1alpha1.ReasonEncryptionFailed, "spec.encryption.age.recipients")
	s.Commit(map[string]string{".sops.yaml": "creation_rules: [{age: age1wrong}]\n"})
	s.Reconcile(scenario.Branch)
	s.WaitNotReady(scenario.Target, v1alpha1.ReasonEncryptionFailed, ".sops.yaml", "not an age public key")
	s.SetValue("a", "two")
	s.WaitValue("a", "two")
	s.ExpectUntold(first)
	s.Patch(scenario.Target, "spec: {encryption: {age: {recipients: [%s]}}}", key)
	s.WaitNotReady(scenario.Target, v1alpha1.ReasonInvalidSpec, "recipient 1 is a private key")
	s.ExpectUntold(first, key.String())

	s.Patch(scenario.Target, "spec: {encryption: {age: {recipients: [%s]}}}", key.Public())
	waitValue("data.password", first)
	s.WaitReady(scenario.Target)
	equal(t, "Secrets in Git", strings.Count(s.RunGit("ls-tree", "-r", "main"), "/secrets/"), 1)

	head := s.Head()
	s.Must(operator.Stop())
	s.RunOperator("--log-level=debug")
	s.Reconcile(scenario.Target)
	s.WaitReady(scenario.Target)
	s.Patch("Secret/db", "metadata: {labels: {tier: db}}")
	waitValue("metadata.labels.tier", "db")
	equal(t, "commits since the restart", len(s.Subjects(head)), 1)

	restore := s.FailGit()
	s.Patch("Secret/db", "stringData: {password: %s}", second)
	s.WaitNotReady(scenario.Target, "503")
	s.WaitJournal(scenario.Target, `"object":["","Secret","`+s.Namespace+`","db"]`)
	s.ExpectUntold(first, second)
	restore()
	waitValue("data.password", second)

	s.Patch("Secret/db", "{stringData: {password: %[1]s}, metadata: {annotations: {note: %[1]s}}}", third)
	s.WaitEvent("metadata.annotations.note may give away")
	s.ExpectUntold(first, second, third)
	s.Patch("Secret/db", "metadata: {annotations: {note: null}}")
	waitValue("data.password", third)

	key = sopstest.NewKey(t)
	s.Patch(scenario.Target, "spec: {encryption: {age: {recipients: [%s]}}}", key.Public())
	waitValue("data.password", third)
	s.Delete("Secret/db")
	s.WaitGone(file)
	s.ExpectUntold(first, second, third)

	home := s.In("default")
	s.Must(s.Operator.Stop())
	home.Delete("Secret/backflow-hash-key")
	home.Create("{apiVersion: v1, kind: Secret, metadata: {name: backflow-hash-key}, stringData: {key: short}}")
	s.RunOperator()
	s.WaitNotReady(scenario.Target, v1alpha1.ReasonEncryptionFailed, "backflow-hash-key")
	s.SetValue("a", "three")
	s.WaitValue("a", "three")
}
