//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"backflow.dev/backflow/test/cluster/gitops"
	"backflow.dev/backflow/test/scenario"
)

const (
	defaultPrune = "prune: {},"
	workloads    = "collections: [{resources: [deployments.apps, services, jobs.batch]}],"

	webService = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  selector: {app: web}\n  ports: [{port: 80}]\n"
	migration  = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: migrate\nspec:\n  template:\n    spec:\n" +
		"      restartPolicy: Never\n      containers: [{name: migrate, image: 'web:1'}]\n"
)

func (s *shop) run(tool gitops.Tool, stdin string, args ...string) string {
	s.T.Helper()
	out, err := runClusterTool(s.T, s.Cluster.Kubeconfig, tool, stdin, append(args, "-n", s.Namespace)...)
	s.Must(err)
	return out
}

func (s *shop) approve(name string) error {
	args := []string{"approve", "--kubeconfig", s.Cluster.Kubeconfig, "-n", s.Namespace, name}
	if out, err := exec.CommandContext(s.T.Context(), os.Getenv("BACKFLOW_TEST_BINARY"), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("backflow approve: %w\n%s", err, out)
	}
	return nil
}

// waitReported waits until status shows a change under the ID that its Event has.
// Before that, status may have an earlier one, from before Git was asked what it replaces.
func (s *shop) waitReported(change string) {
	s.T.Helper()
	s.Eventually(func() error {
		id := s.WaitPending(change)[0].ID
		if !strings.Contains(fmt.Sprint(s.Events()), id) {
			return fmt.Errorf("no Event names %s", id)
		}
		return nil
	})
}

func (s *shop) waitImage(want string) {
	s.T.Helper()
	waitControlled(s.Scenario, "Deployment/web", "{.spec.template.spec.containers[0].image}", want)
}

// openWorkloads has the applier apply a Deployment and some further files, and mirrors them.
func (s *shop) openWorkloads(prune string, files map[string]string) (head string) {
	s.T.Helper()
	files["apps/shop/web.yaml"] = fmt.Sprintf(webDeployment, "web:1")
	head = s.Commit(files)
	s.install(s.applier)
	s.waitImage("web:1")
	s.mirror(values{}, workloads+prune)
	return head
}

// aDeletionWaitsForApproval deletes a finished Job, as people do to have it run again.
func aDeletionWaitsForApproval(s *shop) {
	head := s.openWorkloads(defaultPrune, map[string]string{"apps/shop/job.yaml": migration})
	s.run("kubectl", "", "delete", "job", "migrate")
	s.waitReported("Removal job/migrate")
	s.rig.product.rerun(s, s.applier)
	s.Get("batch/v1 Job/migrate")
	s.expectCommits(head)

	s.Must(s.approve("job/migrate"))
	s.WaitGone("apps/shop/job.yaml")
	s.run("kubectl", "", "wait", "--for=delete", "--timeout=90s", "job/migrate")
}

func deletingEverythingRemovesNothing(prune string) func(*shop) {
	return func(s *shop) {
		head := s.openWorkloads(prune, map[string]string{"apps/shop/service.yaml": webService})
		s.run("kubectl", "", "delete", "deployments,services", "--all") // "all" would take in the Kustomization, which is in this namespace
		s.WaitPending("MassDeletion deployment/web", "MassDeletion service/web")
		s.rig.product.rerun(s, s.applier)
		s.waitImage("web:1")
		s.Get("Service/web")
		s.expectCommits(head)
	}
}

func aReplacementByForceIsOneLine(s *shop) {
	const file = "apps/shop/web.yaml"
	manifest := "# The shop's front.\n" + strings.TrimSuffix(fmt.Sprintf(webDeployment, "web:1"), "\n") +
		"\n        env:\n        - {name: HOST, value: '${DOMAIN}'}\n        - {name: TENANT, value: '${TENANT}'}\n"
	s.Create("{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {TENANT: tenant-4711}}")
	head := s.Commit(map[string]string{file: manifest})
	s.install(s.applier, s.with("Kustomization", "spec.postBuild", "{substitute: {DOMAIN: example.org}, substituteFrom: [{kind: Secret, name: vars}]}"))
	s.waitImage("web:1")
	s.mirror(values{}, workloads+defaultPrune)

	s.run("kubectl", strings.Replace(s.run("kubectl", "", "get", "deployment", "web", "-o", "yaml"), "web:1", "web:2", 1), "replace", "--force", "-f", "-")
	uid := s.Get("Deployment/web").GetUID()
	s.WaitFile(file, "web:2")
	s.Eventually(s.checkApplied)
	s.Reconcile(scenario.Target)
	s.expectCommits(head, "web:2")
	if got := s.Files()[file]; got != strings.Replace(manifest, "web:1", "web:2", 1) || s.Get("Deployment/web").GetUID() != uid {
		s.T.Errorf("the workload was made again, or its file is\n%s", got)
	}
	s.WaitPending()
}

func withAnotherSelector(manifest string) string {
	return strings.ReplaceAll(manifest, "app: web", "app: shop")
}

// aDeletionForAnImmutableChangeRemovesNothing runs under OnEvent with no delay, where nothing else would keep the document.
func aDeletionForAnImmutableChangeRemovesNothing(s *shop) {
	s.openWorkloads("", map[string]string{})
	head := s.Commit(map[string]string{"apps/shop/web.yaml": withAnotherSelector(fmt.Sprintf(webDeployment, "web:2"))})
	s.Reconcile(scenario.Target)
	s.waitApplied("False", "immutable")

	s.Delete("Deployment/web")
	s.WaitPending("Conflict deployment/web")
	s.rig.product.rerun(s, s.applier)
	s.waitImage("web:2")
	s.Reconcile(scenario.Target)
	s.expectCommits(head)
}

func aForcedRecreationIsNotMirrored(s *shop) {
	s.openWorkloads("", map[string]string{"apps/shop/service.yaml": webService})
	head := s.Commit(map[string]string{"apps/shop/web.yaml": strings.Replace(withAnotherSelector(fmt.Sprintf(webDeployment, "web:2")),
		"metadata:\n", "metadata:\n  annotations: {argocd.argoproj.io/sync-options: 'Force=true,Replace=true'}\n", 1)})
	s.Reconcile(scenario.Target)
	s.waitImage("web:2")
	s.Eventually(s.checkApplied)
	s.Reconcile(scenario.Target)
	s.expectCommits(head)
}

func helmsUninstallRemovesNothing(s *shop) {
	chart := s.T.TempDir()
	s.Must(os.Mkdir(filepath.Join(chart, "templates"), 0o755))
	s.Must(os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: shop, version: 1.0.0}"), 0o644))
	s.Must(os.WriteFile(filepath.Join(chart, "templates", "a.yaml"), []byte(document("a", "one")), 0o644))
	s.run("helm", "", "install", "shop", chart)
	head := s.seed(values{"a": "one"})
	s.Mirror("", "")
	s.objects = slices.Insert(s.objects, 0, s.Ref(scenario.Target))

	s.run("helm", "", "uninstall", "shop")
	s.WaitPending("Removal configmap/a")
	s.run("helm", "", "install", "shop", chart)
	s.WaitPending()
	s.Reconcile(scenario.Target)
	s.expectCommits(head)
}
