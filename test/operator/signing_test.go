package operator_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

func TestNoCommitIsUnsignedWhileTheKeyMayNotBeRead(t *testing.T) {
	s := private(t)
	_, key, err := ed25519.GenerateKey(nil)
	s.Must(err)
	block, err := ssh.MarshalPrivateKey(key, "")
	s.Must(err)
	s.Create("{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {identity: %q}}", pem.EncodeToMemory(block))
	s.ConfigMap("a", "one")
	s.RunOperator()
	s.Mirror("", "")

	s.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/secrets/key") {
			http.Error(w, "not this one", http.StatusForbidden)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	s.Patch(scenario.Branch, "spec: {commit: {signing: {secretRef: {name: key}}}}")
	s.WaitCondition(scenario.Target, v1alpha1.ConditionReady, metav1.ConditionFalse, "not this one")
	s.WaitNotReady(scenario.Branch, "ReadFailed", "not this one")
	s.SetValue("a", "two")

	s.Proxy.Intercept(nil)
	s.WaitValue("a", "two")
	if commit := s.RunGit("cat-file", "commit", "main"); !strings.Contains(commit, "\ngpgsig ") {
		t.Errorf("the commit is not signed:\n%s", commit)
	}
}
