package operator_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"backflow.dev/backflow/api/v1alpha1"
	"backflow.dev/backflow/test/scenario"
)

const remoteReader = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}, rules: [
  {apiGroups: ["", apiextensions.k8s.io], resources: [namespaces, customresourcedefinitions], verbs: [get]},
  {apiGroups: [""], resources: [services], verbs: [get, list]},
  {apiGroups: ["", example.com], resources: [configmaps, secrets, events, widgets], verbs: [get, list, watch]}]}`

func TestASecondClusterIsMirroredThroughOutagesAndNewCredentials(t *testing.T) {
	s := shared(t)
	operator := s.In("default")
	remote := scenario.NewStage(t).Scenario(t).In(s.Namespace)
	remote.Create("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", s.Namespace)
	remote.ConfigMap("a", "one")
	remote.ConfigMap("b", "one")
	remote.ConfigMap("doomed", "one")
	remote.Create(secret, "key", "key: hunter2")
	s.ConfigMap("a", "local")

	operator.Create(secret, s.Namespace, `value: "users: [{name: ada, user: {exec: {command: 'false'}}}]"`)
	provider := createProvider(s, "kubeConfig: {secretRef: {name: %s}}, allowedGitTargets: [{from: All}]", s.Namespace)
	useKubeconfig := func(path string) {
		t.Helper()
		text, err := os.ReadFile(path)
		s.Must(err)
		operator.Patch("Secret/"+s.Namespace, "stringData: {value: %q}", text)
		s.Reconcile(provider)
	}
	s.CreateBranch("main", "")
	s.CreateTarget("shop", "{kubeProviderRef: {name: %s}, prune: {mode: Always, maxPercent: 100}}", s.Namespace)
	s.WaitNotReady(provider, "InvalidKubeConfig", `"ada" has exec`)
	s.WaitNotReady(scenario.Target, "KubeProviderNotReady", "exec")

	useKubeconfig(remote.Proxy.Kubeconfig)
	s.WaitReady(provider)
	s.WaitReady(scenario.Target)
	remote.SetValue("a", "two")
	s.WaitValue("a", "two")

	// More targets wait for the hanging cluster than there are reconcilers.
	remote.Proxy.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	remote.Proxy.CloseWatches()
	s.Patch(provider, "metadata: {labels: {look: again}}")
	remote.Delete("ConfigMap/doomed")
	for i := range 10 {
		s.CreateTarget(fmt.Sprint("waiting-", i), "{kubeProviderRef: {name: %s}, path: waiting/%[2]d, collections: [{resources: [unknown%[2]d]}]}", s.Namespace, i)
	}
	s.CreateTarget("local", "{path: local, placement: {default: '{name}.yaml'}}")
	s.WaitReady("GitTarget/local")
	for i := range 10 {
		name := fmt.Sprint("GitTarget/waiting-", i)
		s.WaitCondition(name, v1alpha1.ConditionReconciling, metav1.ConditionTrue, "KubeProvider "+s.Namespace)
		s.Delete(name)
	}
	s.WaitNotReady(scenario.Target, "KubeProviderNotReady", "no answer")
	s.WaitNotReady(provider, "ClusterUnreachable", "no answer")
	s.WaitFile(s.Path("configmaps", "doomed"))

	// New credentials for the same cluster replay what was missed.
	remote.Create(remoteReader)
	remote.Create(binding, "reader")
	user, err := remote.Cluster.User("operator")
	s.Must(err)
	kubeconfig, err := remote.Cluster.WriteKubeconfig(user)
	s.Must(err)
	useKubeconfig(kubeconfig)
	s.WaitGone(s.Path("configmaps", "doomed"))
	s.WaitReady(scenario.Target)
	equal(t, "sweeps", s.RunGit("log", "--grep=Backflow-Cause: sweep", "main"), "")

	s.Patch(scenario.Target, "spec: {collections: [{resources: ['*']}]}")
	s.WaitReady(scenario.Target)
	s.WaitCondition(scenario.Target, v1alpha1.ConditionStreamsRunning, metav1.ConditionTrue, "list deployments.apps", "watch services")
	installWidgets(remote, "example.com", "late")
	s.Eventually(func() error { // the server publishes a new type a moment later
		if s.Reconcile(scenario.Target); s.Files()[s.Path("widgets.example.com", "late")] == "" {
			return fmt.Errorf("the widget is not among %q", paths(s))
		}
		return nil
	})
	noneInGit(s, "Secret")

	// What another cluster lacks was not deleted.
	s.Patch(scenario.Target, "spec: {collections: [{resources: [configmaps]}]}")
	s.WaitReady(scenario.Target)
	useKubeconfig(s.Cluster.Kubeconfig)
	s.WaitPending("Drift configmap/a")
	s.WaitValue("a", "two")
	newShell(s).run(0, "backflow approve -n NS configmap/a shop")
	s.WaitValue("a", "local")
	status := s.WaitStatus(scenario.Target, func(st v1alpha1.GitTargetStatus) bool {
		return st.RetainedDocuments == 1 && meta.IsStatusConditionTrue(st.Conditions, v1alpha1.ConditionReady)
	})
	equal(t, "retained documents", s.Metric("backflow_retained_documents", "name", "shop"), 1)
	barrier(s)
	s.WaitFile(s.Path("configmaps", "b"))
	_, id, _ := strings.Cut(meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady).Message, v1alpha1.ConfirmPruneAnnotation+"=")
	s.Patch(scenario.Target, "metadata: {annotations: {%s: %q}}", v1alpha1.ConfirmPruneAnnotation, id)
	s.WaitGone(s.Path("configmaps", "b"))
}

func TestEditsOfOneClusterWaitOnceTheTargetReadsAnother(t *testing.T) {
	for name, whileDown := range map[string]bool{"while the operator runs": false, "while it is down": true} {
		t.Run(name, func(t *testing.T) {
			s := private(t)
			remote := scenario.NewStage(t).Scenario(t).In(s.Namespace)
			remote.Create("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", s.Namespace)
			for _, name := range []string{"same", "differs", "lacking", "doomed"} {
				s.ConfigMap(name, "one")
			}
			remote.ConfigMap("same", "one")
			remote.ConfigMap("differs", "remote")
			remote.ConfigMap("doomed", "one")
			kubeconfig, err := os.ReadFile(remote.Cluster.Kubeconfig)
			s.Must(err)
			s.In("default").Create(secret, s.Namespace, fmt.Sprintf("value: %q", kubeconfig))
			s.RunOperator()
			s.WaitReady(createProvider(s, "kubeConfig: {secretRef: {name: %s}}, allowedGitTargets: [{from: All}]", s.Namespace))
			s.Mirror("", "")

			head, restore := s.Head(), s.FailGit()
			for _, name := range []string{"same", "differs", "lacking"} {
				s.SetValue(name, "two")
			}
			s.ConfigMap("new", "two")
			s.Delete("ConfigMap/doomed")
			s.WaitJournal(scenario.Target, `"op":"Delete"`)
			if whileDown {
				s.Operator.Kill()
			}
			s.Patch(scenario.Target, "spec: {kubeProviderRef: {name: %s}}", s.Namespace)
			if whileDown {
				s.RunOperator()
			}
			s.WaitEvent("OtherCluster", "wait as Conflict")
			restore()
			s.WaitReady(scenario.Target)
			remote.ConfigMap("later", "one")
			s.WaitValue("later", "one")
			s.WaitJournal(scenario.Target, `"theirs":`) // an ID is final once Git has been asked
			s.Reconcile(scenario.Target)
			s.WaitPending("Conflict configmap/same", "Conflict configmap/differs", "Conflict configmap/lacking", "Conflict configmap/new", "Conflict configmap/doomed")
			equal(t, "changed files", s.RunGit("diff", "--name-only", head, "main"), s.Path("configmaps", "later"))

			newShell(s).run(0, "backflow approve -n NS --all shop")
			for _, name := range []string{"same", "differs", "new"} {
				s.WaitValue(name, "two")
			}
			s.WaitGone(s.Path("configmaps", "doomed"))
			// No edit can be checked against an object that this cluster lacks.
			s.WaitEvent("EditRefused", "lacking", "the object is gone")
			equal(t, "edits dropped", s.Metric("git_writes_dropped_total"), 1)
		})
	}
}
