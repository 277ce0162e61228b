//go:build e2e

package e2e_test

import (
	"errors"
	"strings"
	"syscall"
	"time"

	"backflow.dev/backflow/test/cluster"
	"backflow.dev/backflow/test/cluster/gitops"
)

// uninstallLeavesBothAppliers removes everything as the manual says, while a set covers a Kustomization and an Application.
func uninstallLeavesBothAppliers(r *helmRelease, pod *cluster.Operator) {
	e := newEstate(r.Stage.Scenario(r.T), r.home)
	argo, remote := e.In(gitops.ArgoNamespace), gitops.Remote{URL: e.Repo.URL, Branch: "main"}
	const application = adapterChild + "lasting"
	files := func(value string) map[string]string {
		return map[string]string{"flux/a.yaml": smokeConfigMap("flux", value), "argo/a.yaml": smokeConfigMap("argo", value)}
	}
	waitApplied := func(value string) (uids string) {
		waitFluxReady(e.Scenario)
		waitControlled(argo, application, "{.status.sync.status} {.status.health.status} {.status.sync.revision}", "Synced Healthy "+e.Head())
		for _, name := range []string{"ConfigMap/flux", "ConfigMap/argo"} {
			waitControlled(e.Scenario, name, "{.data.value}", value)
			uids += string(e.Get(name).GetUID())
		}
		return uids
	}

	// Without these, no namespace would ever go, and nothing would go with its owner.
	controllers, err := r.Cluster.StartControllerManager(r.T.Context(), "garbage-collector-controller", "namespace-controller")
	r.Must(err)
	r.T.Cleanup(controllers.Kill)
	e.Commit(files("one"))
	e.Must(e.Client.Create(e.T.Context(), gitops.GitRepository{Namespace: e.Namespace, Name: "shop", Remote: remote, Interval: time.Hour}.Object()))
	e.Must(e.Client.Create(e.T.Context(), gitops.Kustomization{Namespace: e.Namespace, Name: "shop", Path: "flux", TargetNamespace: e.Namespace, Interval: time.Hour, Prune: true}.Object()))
	e.Must(e.Client.Create(e.T.Context(), gitops.Application{Name: "lasting", Remote: remote, Path: "argo", DestinationNamespace: e.Namespace, Prune: true, SelfHeal: true}.Object()))
	before := waitApplied("one")
	e.adopt(2, 2)
	e.WaitReviewed("ConfigMap/flux", pod)
	// The appliers then have whatever Backflow writes to ask them.
	e.lands(func() {
		e.alice.SetValue("flux", "two")
		e.alice.SetValue("argo", "two")
	}, "flux/a.yaml", "argo/a.yaml")
	head := e.Head()

	r.uninstallUnder(pod, func() {
		r.helm("", "uninstall", "backflow")
		r.kubectl("delete", "crd", "-l", "app.kubernetes.io/name=backflow", "--timeout=90s")
	})
	r.kubectl("delete", "namespace", r.home, "--timeout=90s")
	left := r.kubectl("get", "crds,clusterroles,clusterrolebindings", "--output=name")
	if strings.Contains(left, "backflow") {
		r.T.Errorf("something of Backflow's is left among\n%s", left)
	}
	if e.Head() != head {
		r.T.Errorf("the uninstall has committed %q", e.ChangedLines(head))
	}

	e.Commit(files("three"))
	e.Patch("source.toolkit.fluxcd.io/v1 GitRepository/shop", "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: now}}")
	argo.Patch(application, "metadata: {annotations: {argocd.argoproj.io/refresh: normal}}")
	if waitApplied("three") != before {
		r.T.Error("a mirrored object was deleted and made again")
	}
}

// uninstallUnder has a pod outlast the removal, as one that is slow to stop does, and wants no webhook left.
func (r *helmRelease) uninstallUnder(pod *cluster.Operator, remove func()) {
	r.T.Helper()
	if strings.Contains(pod.Logs(), "is forbidden") {
		r.T.Error("the operator lacked a permission")
	}
	// The pod would make a missing configuration again, at a moment of its own, if it might.
	r.waitAccess(false, "create validatingwebhookconfigurations.admissionregistration.k8s.io default",
		"create mutatingwebhookconfigurations.admissionregistration.k8s.io default")
	r.uninstalled = true
	remove()
	_ = pod.Signal(syscall.SIGTERM) // it may have lost its Lease, and ended
	r.Eventually(func() error {
		select {
		case <-pod.Done():
			return nil
		default:
			return errors.New("the pod does not end")
		}
	})
	r.expectNoWebhook()
}

func (r *helmRelease) expectNoWebhook() {
	r.T.Helper()
	if left := r.kubectl("get", "validatingwebhookconfigurations,mutatingwebhookconfigurations", "--output=name"); left != "" {
		r.T.Errorf("the uninstall left %s", left)
	}
}
