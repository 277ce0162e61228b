//go:build e2e

package e2e_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/test/scenario"
)

// controlledManifests give each of the controllers something to write.
const controlledManifests = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  minReplicas: 3
  maxReplicas: 5
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: "db:1"}]}
  volumeClaimTemplates:
  - metadata: {name: disk}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: migrate, image: "web:1"}]}
`

func TestControlPlaneMakesNoCommit(t *testing.T) {
	t.Parallel()
	shop := scenario.NewStage(t).Scenario(t)
	shop.RunOperator()
	shop.Create("%s", controlledManifests)
	shop.Create(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}}`)
	byHand := shop.Commit(map[string]string{"apps/shop/shop.yaml": controlledManifests})
	shop.Mirror("", `collections: [{resources: [deployments, replicasets, statefulsets, controllerrevisions,
  jobs, pods, hpa, services, endpoints, endpointslices, pvc, serviceaccounts, configmaps]}]`)

	// The controllers start last, so that the operator sees each of their writes.
	controllers, err := shop.Cluster.StartControllerManager(t.Context(),
		"deployment-controller", "replicaset-controller", "statefulset-controller", "job-controller",
		"horizontal-pod-autoscaler-controller", "endpoints-controller", "endpointslice-controller",
		"persistentvolume-binder-controller", "persistentvolumeclaim-protection-controller",
		"serviceaccount-controller", "root-ca-certificate-publisher-controller",
		"garbage-collector-controller", "namespace-controller")
	shop.Must(err)
	t.Cleanup(controllers.Kill)

	waitControlled(shop, "Deployment/web", "{.status.replicas}", "3")
	waitControlled(shop, "StatefulSet/db", "{.status.replicas}", "1")
	waitControlled(shop, "batch/v1 Job/migrate", "{.status.active}", "1")
	waitControlled(shop, "PersistentVolumeClaim/data", "{.spec.volumeName} {.status.phase}", "disk Bound")
	for _, name := range []string{"PersistentVolumeClaim/disk-db-0", "Endpoints/web", "ServiceAccount/default", "ConfigMap/kube-root-ca.crt"} {
		waitControlled(shop, name, "{.metadata.namespace}", shop.Namespace)
	}
	shop.Reconcile(scenario.Target)
	shop.WaitReady(scenario.Target)
	if subjects := shop.Subjects(byHand); len(subjects) > 0 {
		t.Fatalf("the controllers caused %q:\n%s", subjects, strings.Join(shop.ChangedLines(byHand), "\n"))
	}

	// A person's edit is one line, whatever the rollout after it writes.
	shop.StrategicPatch("Deployment/web", `spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}`)
	waitControlled(shop, "Deployment/web", `{.metadata.annotations.deployment\.kubernetes\.io/revision}`, "2")
	shop.WaitFile("apps/shop/shop.yaml", "web:2")

	spareFromCascade(shop, scenario.Branch, scenario.Target)
	shop.Delete("Namespace/" + shop.Namespace)
	for _, name := range []string{
		"Deployment/web", "StatefulSet/db", "batch/v1 Job/migrate", "Service/web",
		"autoscaling/v2 HorizontalPodAutoscaler/web", "PersistentVolumeClaim/data",
	} {
		shop.Eventually(func() error {
			obj := shop.Ref(name)
			if err := shop.Client.Get(t.Context(), client.ObjectKeyFromObject(obj), obj); err != nil {
				return client.IgnoreNotFound(err)
			}
			return fmt.Errorf("%s is still there", name)
		})
	}
	shop.WaitNotReady(scenario.Target, "is being deleted")
	shop.Reconcile(scenario.Target)
	shop.Must(shop.Operator.Stop())

	if subjects := shop.Subjects(byHand); len(subjects) != 1 {
		t.Errorf("commits = %q, want only the one for the image", subjects)
	}
	if got := shop.RunGit("diff", "--numstat", byHand, "main"); got != "1\t1\tapps/shop/shop.yaml" {
		t.Errorf("lines added and removed: %s, want one of each", got)
	}
}

// spareFromCascade has the server refuse to delete some objects. A target that
// went with its namespace might miss the other deletions, and prove nothing.
func spareFromCascade(s *scenario.Scenario, names ...string) {
	s.T.Helper()
	s.Create(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: spare}
spec:
  matchConstraints:
    resourceRules: [{operations: [DELETE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]
  validations:
  - expression: '!(request.kind.kind + "/" + oldObject.metadata.name in %q.split(" "))'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: spare}
spec: {policyName: spare, validationActions: [Deny]}
`, strings.Join(names, " "))
	s.Eventually(func() error {
		if err := s.Client.Delete(s.T.Context(), s.Ref(names[0]), client.DryRunAll); !apierrors.IsInvalid(err) {
			return errors.Join(errors.New("the policy is not in force"), err)
		}
		return nil
	})
}

// waitControlled waits until a JSONPath template gives want for an object.
func waitControlled(s *scenario.Scenario, name, template, want string) {
	s.T.Helper()
	path := jsonpath.New(name)
	s.Must(path.Parse(template))
	s.Eventually(func() error {
		obj := s.Ref(name)
		if err := s.Client.Get(s.T.Context(), client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		var got strings.Builder
		if err := path.Execute(&got, obj.Object); err != nil {
			return err
		}
		if got.String() != want {
			return fmt.Errorf("%s has %s = %q, want %q", name, template, got.String(), want)
		}
		return nil
	})
}
