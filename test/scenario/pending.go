package scenario

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/api/v1alpha1"
)

// JournalKey is the entry of a journal's Secret.
const JournalKey = "journal.jsonl.gz"

// JournalSecrets returns those of the whole cluster, by their target's "namespace/name".
func (s *Scenario) JournalSecrets() map[string]corev1.Secret {
	s.T.Helper()
	var list corev1.SecretList
	s.Must(s.Client.List(s.T.Context(), &list, client.HasLabels{"backflow.dev/journal"}))
	secrets := map[string]corev1.Secret{}
	for _, secret := range list.Items {
		secrets[secret.Annotations["backflow.dev/target"]] = secret
	}
	return secrets
}

// Journals returns the text of each of [Scenario.JournalSecrets].
func (s *Scenario) Journals() map[string]string {
	s.T.Helper()
	journals := map[string]string{}
	for target, secret := range s.JournalSecrets() {
		reader, err := gzip.NewReader(bytes.NewReader(secret.Data[JournalKey]))
		s.Must(err)
		text, err := io.ReadAll(reader)
		s.Must(err)
		journals[target] = string(text)
	}
	return journals
}

// WaitJournal waits for a GitTarget to have a journal that contains each of the words.
func (s *Scenario) WaitJournal(name string, words ...string) {
	s.T.Helper()
	s.Eventually(func() error {
		if text, exists := s.Journals()[s.Namespace+strings.TrimPrefix(name, "GitTarget")]; !exists || !containsAll(text, words) {
			return fmt.Errorf("%s has no journal with %q:\n%.4000s", name, words, text)
		}
		return nil
	})
}

// WaitPending waits until [Target] shows exactly some changes, each written as
// "Conflict deployment/web". It returns them in that order.
func (s *Scenario) WaitPending(want ...string) []v1alpha1.PendingChange {
	s.T.Helper()
	found := make([]v1alpha1.PendingChange, len(want))
	s.WaitStatus(Target, func(status v1alpha1.GitTargetStatus) bool {
		for i, text := range want {
			n := slices.IndexFunc(status.Pending, func(c v1alpha1.PendingChange) bool {
				return c.Reason+" "+strings.Replace(c.Object, " "+s.Namespace, "", 1) == text
			})
			if n < 0 {
				return false
			}
			found[i] = status.Pending[n]
		}
		return int(status.PendingChanges) == len(want)
	})
	return found
}
