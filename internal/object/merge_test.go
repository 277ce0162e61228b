package object_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"backflow.dev/backflow/internal/object"
)

const (
	deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: web:1
          args: [a, b]
          env: [{name: A, value: a}, {name: B, value: b}]
          ports: [{containerPort: 80, protocol: TCP}]
          resources: {limits: {cpu: 0.25, memory: 2048Mi}}
          livenessProbe: {httpGet: {port: 80}}
`
	service   = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}`
	configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {a: "0.25", b: ""}}`
	widget    = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: web}, spec: {color: red, enabled: false, memory: 2048Mi,
  tls: {secret: a, issuer: b}, ports: [{port: 53}, {port: 53, protocol: UDP}], steps: [{run: a}, {run: b, shell: sh}]}}`

	claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`

	web       = "spec.template.spec.containers[name=web]"
	container = "/spec/template/spec/containers/0"
)

func inPod(patch string) string { return `{spec: {template: {spec: ` + patch + `}}}` }

func inContainer(fields string) string { return inPod(`{containers: [{name: web, ` + fields + `}]}`) }

// edited returns a manifest with pairs of old and new text replaced.
func edited(manifest string, pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(manifest)
}

func withVolume(volume string) string { return deployment + "      volumes: [" + volume + "]\n" }

// Each edit must give the same changes whether it was seen or is found by a
// snapshot, and the result must give the live object.
func TestMergeWritesAnEdit(t *testing.T) {
	rules := rules(t, object.Ignore{})
	for _, test := range []struct {
		name, manifest, patch string
		want                  []string
	}{
		{"scale", deployment, `{spec: {replicas: 2}}`, []string{`set spec.replicas 3 2`}},
		{"scale to the default", deployment, `{spec: {replicas: 1}}`, []string{`set spec.replicas 3 1`}},
		{"scale up from zero", edited(deployment, "replicas: 3", "replicas: 0"), `{spec: {replicas: 1}}`, []string{`set spec.replicas 0 1`}},
		{"scale from an omitted default", edited(deployment, "replicas: 3", ""), `{spec: {replicas: 0}}`, []string{`add spec.replicas 0`}},
		{"image", deployment, inContainer(`image: "web:2"`), []string{`set ` + web + `.image "web:1" "web:2"`}},
		{"image that moves the pull policy", deployment, inContainer(`image: "web:latest"`),
			[]string{`set ` + web + `.image "web:1" "web:latest"`, `add ` + web + `.imagePullPolicy "IfNotPresent"`}},
		{"image with its pull policy", deployment, inContainer(`image: web, imagePullPolicy: Always`), []string{`set ` + web + `.image "web:1" "web"`}},
		{"restart", deployment, `{spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}}`,
			[]string{`add spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"] "now"`}},
		{"quantity", deployment, inContainer(`resources: {limits: {cpu: 500m}}`), []string{`set ` + web + `.resources.limits.cpu 0.25 "500m"`}},
		{"last resources", deployment, inContainer(`resources: null`),
			[]string{`remove ` + web + `.resources {"limits":{"cpu":0.25,"memory":"2048Mi"}}`}},
		{"probe", deployment, inContainer(`livenessProbe: null, readinessProbe: {httpGet: {port: 81}}`),
			[]string{`remove ` + web + `.livenessProbe {"httpGet":{"port":80}}`, `add ` + web + `.readinessProbe.httpGet.port 81`}},
		{"strategy", deployment, `{spec: {strategy: {type: Recreate, rollingUpdate: null}}}`, []string{`add spec.strategy.type "Recreate"`}},
		{"strategy back", deployment + "  strategy: {type: Recreate}", `{spec: {strategy: {type: RollingUpdate}}}`,
			[]string{`set spec.strategy.type "Recreate" "RollingUpdate"`}},
		{"strategy with spelled defaults", deployment + "  strategy: {rollingUpdate: {maxSurge: 25%}}", `{spec: {strategy: {type: Recreate, rollingUpdate: null}}}`,
			[]string{`remove spec.strategy.rollingUpdate {"maxSurge":"25%"}`, `add spec.strategy.type "Recreate"`}},
		{"item in the middle", deployment, `[{op: add, path: ` + container + `/env/1, value: {name: C, value: c}}]`,
			[]string{`add ` + web + `.env[name=C] {"name":"C","value":"c"}`}},
		{"reorder", deployment, `[{op: move, from: ` + container + `/env/1, path: ` + container + `/env/0}]`,
			[]string{`set ` + web + `.env [{"name":"A","value":"a"},{"name":"B","value":"b"}] [{"name":"B","value":"b"},{"name":"A","value":"a"}]`}},
		{"duplicate keys", deployment, `[{op: add, path: ` + container + `/env/-, value: {name: A}}]`,
			[]string{`set ` + web + `.env [{"name":"A","value":"a"},{"name":"B","value":"b"}] [{"name":"A","value":"a"},{"name":"B","value":"b"},{"name":"A"}]`}},
		{"all items", deployment, inContainer(`env: null`),
			[]string{`remove ` + web + `.env[name=A] {"name":"A","value":"a"}`, `remove ` + web + `.env[name=B] {"name":"B","value":"b"}`}},
		{"merge key", deployment, `[{op: replace, path: ` + container + `/ports/0/containerPort, value: 81}]`, []string{
			`remove ` + web + `.ports[containerPort=80] {"containerPort":80,"protocol":"TCP"}`,
			`add ` + web + `.ports[containerPort=81] {"containerPort":81,"protocol":"TCP"}`}},
		{"list without keys", deployment, inContainer(`args: [a, c, b]`), []string{`set ` + web + `.args ["a","b"] ["a","c","b"]`}},
		{"new container", deployment, `[{op: add, path: /spec/template/spec/containers/-, value: {name: b, image: b}}]`,
			[]string{`add spec.template.spec.containers[name=b] {"image":"b","name":"b"}`}},
		{"service account", deployment, inPod(`{serviceAccountName: a}`), []string{`add spec.template.spec.serviceAccountName "a"`}},
		{"deprecated alias", deployment + "      serviceAccount: a", inPod(`{serviceAccountName: b}`), []string{`set spec.template.spec.serviceAccount "a" "b"`}},
		{"false that counts", deployment + "      automountServiceAccountToken: false", inPod(`{automountServiceAccountToken: null}`),
			[]string{`remove spec.template.spec.automountServiceAccountToken false`}},
		{"emptied structure", withVolume(`{name: v, emptyDir: {medium: Memory}}`), inPod(`{volumes: [{name: v, emptyDir: {medium: null}}]}`),
			[]string{`remove spec.template.spec.volumes[name=v].emptyDir.medium "Memory"`}},
		{"volume source", withVolume(`{name: v, emptyDir: {}}`), inPod(`{volumes: [{name: v, emptyDir: null, configMap: {name: c}}]}`),
			[]string{`add spec.template.spec.volumes[name=v].configMap.name "c"`, `remove spec.template.spec.volumes[name=v].emptyDir {}`}},
		{"service type", service, `{spec: {type: LoadBalancer}}`, []string{`add spec.type "LoadBalancer"`}},
		{"port that leaves its target behind", service, `[{op: replace, path: /spec/ports/0/port, value: 81}]`,
			[]string{`remove spec.ports[port=80] {"name":"http","port":80}`, `add spec.ports[port=81] {"name":"http","port":81,"targetPort":80}`}},
		{"data is not a quantity", configMap, `{data: {a: 250m}}`, []string{`set data.a "0.25" "250m"`}},
		{"empty data", configMap, `{data: {b: null}}`, []string{`remove data.b ""`}},
		{"first label of an empty key", edited(configMap, "name: web", "name: web, labels: null"), `{metadata: {labels: {a: b}}}`,
			[]string{`add metadata.labels.a "b"`}},
		{"all data", configMap, `{data: null}`, []string{`remove data.a "0.25"`, `remove data.b ""`}},
		{"finalizer", configMap, `{metadata: {finalizers: [example.com/a]}}`, []string{`add metadata.finalizers ["example.com/a"]`}},
		{"selector to all", `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {podSelector: {matchLabels: {a: b}}}}`,
			`{spec: {podSelector: {matchLabels: null}}}`, []string{`remove spec.podSelector.matchLabels.a "b"`}},
		{"rules that move the policy types", `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {podSelector: {}}}`,
			`{spec: {egress: [{}]}}`, []string{`add spec.egress [{}]`, `add spec.policyTypes ["Ingress"]`}},
		{"limit that leaves its defaults behind", `{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, max: {cpu: 1}}]}}`,
			`[{op: replace, path: /spec/limits/0/max/cpu, value: 2}]`,
			[]string{`set spec.limits [{"max":{"cpu":1},"type":"Container"}] [{"default":{"cpu":"1"},"max":{"cpu":"2"},"type":"Container"}]`}},
		{"parallelism", `{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`,
			`{spec: {parallelism: 2}}`, []string{`add spec.completions 1`, `add spec.parallelism 2`}},
		{"custom zero", widget, `{spec: {enabled: null}}`, []string{`remove spec.enabled false`}},
		{"custom item", widget, `[{op: add, path: /spec/ports/1/name, value: dns}]`, []string{`add spec.ports[port=53,protocol=UDP].name "dns"`}},
		{"custom default map", widget, `{spec: {retry: {backoff: 2s}}}`, []string{`add spec.retry.backoff "2s"`, `add spec.retry.limit 3`}},
		{"custom list without keys", widget, `[{op: add, path: /spec/steps/0, value: {run: c}}]`,
			[]string{`set spec.steps [{"run":"a"},{"run":"b","shell":"sh"}] [{"run":"c"},{"run":"a"},{"run":"b","shell":"sh"}]`}},
	} {
		for way, write := range ways() {
			t.Run(test.name+"/"+way, func(t *testing.T) {
				r := place(t, parse(t, test.manifest))
				before := write(r, "alice", r.manifest)
				after := r.patch("kubectl-patch", test.patch)
				if edit, ok := rules.Edit(before, after); !ok || cmp.Or(edit.Manager, "kubectl-patch") != "kubectl-patch" {
					t.Errorf("Edit = %t by %q", ok, edit.Manager)
				}
				doc := wantMerge(t, rules, r.manifest, before, after, test.want...)
				wantFields(t, "snapshot", doc, wantMerge(t, rules, r.manifest, nil, after, test.want...))
				wantMerge(t, rules, doc, before, after)
				wantMerge(t, rules, doc, nil, after)
				r.wantSameObject(doc)
			})
		}
	}
}

func TestMergeMeetsChangesInGit(t *testing.T) {
	rules := rules(t, object.Ignore{})
	for _, test := range []struct {
		name, manifest string
		inGit          []string
		patch          string
		want           []string
	}{
		{"another field", deployment, []string{"web:1", "web:9"}, `{spec: {replicas: 2}}`, []string{`set spec.replicas 3 2`}},
		{"the same field", deployment, []string{"replicas: 3", "replicas: 9"}, `{spec: {replicas: 2}}`, []string{`set spec.replicas 9 2 (was 3)`}},
		{"the same value", deployment, []string{"replicas: 3", "replicas: 2"}, `{spec: {replicas: 2}}`, nil},
		{"a variable", deployment, []string{"web:1", "${IMAGE}"}, inContainer(`image: "web:2"`), []string{`set ` + web + `.image "${IMAGE}" "web:2" (was "web:1")`}},
		{"a removed field", deployment, []string{"replicas: 3", ""}, `{spec: {replicas: 2}}`, []string{`add spec.replicas 2 (was 3)`}},
		{"a removed field that goes to its default", deployment, []string{"replicas: 3", ""}, `{spec: {replicas: 1}}`, nil},
		{"an added item", deployment, []string{"{name: B", "{name: G}, {name: B"}, `[{op: remove, path: ` + container + `/env/0}]`,
			[]string{`remove ` + web + `.env[name=A] {"name":"A","value":"a"}`}},
		{"a removed item", deployment, []string{"{name: A, value: a}, ", ""}, inContainer(`env: [{name: B, value: x}]`),
			[]string{`set ` + web + `.env[name=B].value "b" "x"`}},
		{"a removed item that is edited", deployment, []string{"{name: A, value: a}, ", ""}, inContainer(`env: [{name: A, value: x}]`),
			[]string{`add ` + web + `.env[name=A] {"name":"A","value":"x"} (was {"name":"A","value":"a"})`}},
		{"another order", deployment, []string{"{name: A, value: a}, {name: B, value: b}", "{name: B, value: b}, {name: A, value: a}"},
			inContainer(`env: [{name: B, value: x}]`), []string{`set ` + web + `.env[name=B].value "b" "x"`}},
		{"an item whose key is edited", service, []string{"port: 80", "port: 80, appProtocol: h2"},
			`[{op: replace, path: /spec/ports/0/port, value: 81}, {op: replace, path: /spec/ports/0/targetPort, value: 81}]`, []string{
				`remove spec.ports[port=80] {"appProtocol":"h2","name":"http","port":80} (was {"name":"http","port":80})`,
				`add spec.ports[port=81] {"appProtocol":"h2","name":"http","port":81}`}},
		{"a list without keys", deployment, []string{"[a, b]", "[a, g]"}, inContainer(`args: [x]`), []string{`set ` + web + `.args ["a","g"] ["x"] (was ["a","b"])`}},
		{"a removed probe", deployment, []string{"livenessProbe: {httpGet: {port: 80}}", ""}, inContainer(`livenessProbe: {periodSeconds: 5}`),
			[]string{`add ` + web + `.livenessProbe.httpGet.port 80 (was 80)`, `add ` + web + `.livenessProbe.periodSeconds 5`}},
		{"removed limits", deployment, []string{"resources: {limits: {cpu: 0.25, memory: 2048Mi}}", ""}, inContainer(`resources: {limits: {cpu: 1}}`),
			[]string{`add ` + web + `.resources.limits.cpu "1" (was "250m")`}},
		{"a removed structure with a required field", widget, []string{"tls: {secret: a, issuer: b},", ""}, `{spec: {tls: {minVersion: "1.3"}}}`,
			[]string{`add spec.tls.minVersion "1.3"`, `add spec.tls.secret "a" (was "a")`}},
		{"another spelling", widget, []string{"2048Mi", "2147483648"}, `{spec: {memory: 2Gi, color: blue}}`, []string{`set spec.color "red" "blue"`}},
		{"a key added to an emptied map", configMap, []string{`b: ""`, `g: g`}, `{data: null}`, []string{`remove data.a "0.25"`}},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := place(t, parse(t, test.manifest))
			before := r.apply("alice", r.manifest)
			wantMerge(t, rules, parse(t, edited(test.manifest, test.inGit...)), before, r.patch("bob", test.patch), test.want...)
		})
	}
}

func TestReappliedManifestDoesNotGainAnOldDefault(t *testing.T) {
	rules := rules(t, object.Ignore{})
	r := place(t, parse(t, edited(deployment, "web:1", "web:latest")))
	before := r.apply("alice", r.manifest)
	after := r.apply("alice", parse(t, deployment))
	wantMerge(t, rules, parse(t, deployment), before, after)
	wantMerge(t, rules, parse(t, deployment), nil, after)
	r.wantSameObject(rules.Document(after))
}

func TestSpelledAllocatedValues(t *testing.T) {
	rules := rules(t, object.Ignore{})
	r := place(t, parse(t, edited(service, "ports:", "type: NodePort, ports:")))
	before := r.create("alice", r.manifest)
	merged, err := rules.Merge(parse(t, string(r.raw())), before, r.patch("bob", `{spec: {type: ClusterIP}}`))
	check(t, err)
	if _, ok := (object.Path{{Key: "spec"}, {Key: "ports"}, {Item: []object.MergeKey{{Name: "port", Value: 80}}}, {Key: "nodePort"}}).Get(merged.Fields); ok {
		t.Error("a ClusterIP Service keeps its nodePort")
	}
	wantMerge(t, rules, parse(t, edited(service, "ports:", "clusterIP: None, ports:")), nil, r.get(), `remove spec.clusterIP "None"`)
}

func TestBlankAllocatedValuesStayBlank(t *testing.T) {
	rules := rules(t, object.Ignore{})
	for _, write := range ways() {
		r := place(t, parse(t, edited(service, "ports:", `type: NodePort, clusterIP: "", ports:`, "port: 80", "port: 80, nodePort: null")))
		wantMerge(t, rules, r.manifest, nil, write(r, "alice", r.manifest))
	}
}

func TestMergeAcrossVersions(t *testing.T) {
	rules := rules(t, object.Ignore{})
	doc := parse(t, `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 5, targetCPUUtilizationPercentage: 50, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	for name, patch := range map[string]string{
		"another metric": `[{op: replace, path: /spec/metrics/0/resource/name, value: memory}]`,
		"a new field":    `{spec: {behavior: {scaleDown: {stabilizationWindowSeconds: 1}}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := place(t, doc)
			r.apply("alice", doc)
			r.typ = typeOf(t, "autoscaling/v2", "HorizontalPodAutoscaler")
			first := r.get()
			wantMerge(t, rules, doc, nil, first)

			second := r.patch("bob", `{metadata: {labels: {a: b}}, spec: {maxReplicas: 6}}`)
			want := []string{`add metadata.labels.a "b"`, `set spec.maxReplicas 5 6`}
			merged := wantMerge(t, rules, doc, first, second, want...)
			wantFields(t, "snapshot", merged, wantMerge(t, rules, doc, nil, second, want...))

			for _, step := range [][2]int{{50, 60}, {60, 80}} {
				before := second
				second = r.patch("bob", fmt.Sprintf(`[{op: replace, path: /spec/metrics/0/resource/target/averageUtilization, value: %d}]`, step[1]))
				want := fmt.Sprintf("set spec.targetCPUUtilizationPercentage %d %d", step[0], step[1])
				found := wantMerge(t, rules, merged, nil, second, want)
				merged = wantMerge(t, rules, merged, before, second, want)
				wantFields(t, "snapshot", merged, found)
				wantMerge(t, rules, merged, nil, second)
			}

			third := r.patch("bob", patch)
			for _, before := range []*object.Object{second, nil} {
				if _, err := rules.Merge(merged, before, third); err == nil || !strings.Contains(err.Error(), "horizontalpodautoscalers.v1.autoscaling") {
					t.Errorf("error = %v, want the remedy", err)
				}
			}
		})
	}
}

func TestMergeWithoutASchema(t *testing.T) {
	rules := rules(t, object.Ignore{})
	r := place(t, parse(t, configMap))
	r.typ = &object.Type{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true}
	before := r.applyClientSide("", r.manifest)
	wantFields(t, "document", withNamespace(t, r.manifest, r.namespace), rules.Document(before))
	after := r.patch("bob", `{data: {b: null, c: c}}`)
	wantMerge(t, rules, r.manifest, before, after, `remove data.b ""`, `add data.c "c"`)
	wantMerge(t, rules, r.manifest, nil, after, `remove data.b ""`, `add data.c "c"`)
}
