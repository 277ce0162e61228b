package operator_test

import (
	"os"
	"strings"
	"testing"

	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/scenario"
)

const binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
  roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: operator}]}`

func TestTheGeneratedRoleIsEnoughAndAMissingPermissionIsNamed(t *testing.T) {
	s := private(t)
	role, err := os.ReadFile("../../config/rbac/role.yaml")
	s.Must(err)
	s.Create("%s", role)
	s.Create(binding, "backflow")
	s.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: backflow},
  roleRef: {kind: Role, name: backflow}, subjects: [{kind: User, name: operator}]}`)
	user, err := s.Cluster.User("operator")
	s.Must(err)
	kubeconfig, err := s.Cluster.WriteKubeconfig(user)
	s.Must(err)
	operator, err := cluster.StartOperator(t.Context(), cluster.OperatorOptions{
		Kubeconfig: kubeconfig, Namespace: s.Namespace, Args: []string{"--leader-elect"},
	})
	s.Must(err)
	t.Cleanup(operator.Kill)

	s.Create(secret, "git", "username: anyone, password: anything")
	s.CreateBranch("main", "{insecure: true, secretRef: {name: git}}")
	s.CreateTarget("shop", "")
	s.WaitNotReady(scenario.Target, `cannot list resource "configmaps"`, "grant")

	s.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader},
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}]}`)
	s.Create(binding, "reader")
	s.WaitReady(scenario.Target)
	barrier(s)
	s.WaitEvent("Succeeded", "Mirroring")
	waitJournals(s, 1)
	s.Delete(scenario.Target)
	waitJournals(s, 0)
	if logs := operator.Logs(); strings.Contains(logs, `"level":"ERROR"`) {
		t.Errorf("the operator logged an error:\n%s", logs)
	}
	// controller-runtime may log that it lost the lease, which it gave up.
	s.Must(operator.Stop())
	if logs := operator.Logs(); strings.Contains(logs, "Reconciler error") || strings.Contains(logs, "Failed to release") {
		t.Errorf("the shutdown logged an error:\n%s", logs)
	}
}
