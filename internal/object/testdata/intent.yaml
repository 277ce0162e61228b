# Manifests that state no default, so each is exactly its object's document.
# A cluster-scoped object is given the name of the test's namespace.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels: {app.kubernetes.io/instance: shop, app.kubernetes.io/managed-by: Helm}
  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
  finalizers: [example.com/keep]
immutable: true
data: {cpu: "0.25", empty: "", "y": "yes", quote: 'a "b" \ {c}, \\'}
binaryData: {blob: AAEC}
---
apiVersion: v1
kind: Secret
metadata: {name: token}
data: {key: c2VjcmV0}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: robot}
automountServiceAccountToken: false
imagePullSecrets: [{name: registry}]
---
apiVersion: v1
kind: Service
metadata: {name: allocated}
spec:
  selector: {app: web}
  ports: [{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP, targetPort: dns}]
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: balanced}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  sessionAffinity: ClientIP
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: external}
spec: {type: ExternalName, externalName: db.example.com}
---
apiVersion: v1
kind: Endpoints
metadata: {name: manual}
subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 5432}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: manual}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1]}]
ports: [{port: 5432}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: pinned}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ""
  volumeName: disk
  volumeMode: Block
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: _}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  hostPath: {path: /data}
---
apiVersion: v1
kind: Pod
metadata: {name: debug}
spec:
  hostNetwork: true
  tolerations: [{key: gpu, operator: Exists}]
  containers:
    - name: shell
      image: busybox
      ports: [{containerPort: 80}]
      resources: {limits: {cpu: "1", memory: 1Gi}, requests: {cpu: 100m}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: template}
template: {spec: {enableServiceLinks: true, containers: [{name: a, image: "a:1"}]}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: old}
spec:
  template:
    metadata: {labels: {app: old}}
    spec: {containers: [{name: a, image: "a:1"}]}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits}
spec:
  limits: [{type: Container, max: {cpu: "2", memory: 1Gi}, min: {cpu: 10m}, default: {cpu: "1"}}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec: {hard: {services.nodeports: "0"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: _, labels: {team: shop}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  strategy: {rollingUpdate: {maxSurge: 0}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: robot
      terminationGracePeriodSeconds: 0
      initContainers: [{name: init, image: "localhost:5000/init", imagePullPolicy: IfNotPresent}]
      containers:
        - name: web
          image: web:1
          imagePullPolicy: Always
          args: ["", --port, "80"]
          securityContext: {allowPrivilegeEscalation: false, runAsUser: 0, capabilities: {}}
          ports: [{containerPort: 80}, {containerPort: 80, protocol: UDP}]
          env:
            - {name: EMPTY}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
          livenessProbe: {httpGet: {port: 80}, periodSeconds: 5}
          readinessProbe: {grpc: {port: 81}}
          lifecycle: {preStop: {httpGet: {port: 80, path: /quit}}}
        - {name: sidecar, image: "proxy:latest"}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: settings, configMap: {name: settings}}
        - {name: token, secret: {secretName: token, defaultMode: 288}}
        - {name: host, hostPath: {path: /var/log}}
        - {name: info, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
        - {name: identity, projected: {sources: [{serviceAccountToken: {path: token}}]}}
        - name: cache
          ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: "db:1"}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: rolling}
spec:
  serviceName: db
  updateStrategy: {type: RollingUpdate}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: "db:1"}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {hostNetwork: true, containers: [{name: a, image: "a:1", ports: [{containerPort: 80, hostPort: 80}]}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: bare}
spec:
  selector: {matchLabels: {app: bare}}
  template:
    metadata: {labels: {app: bare}}
    spec: {containers: [{name: a, image: "a:1"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  template: {spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: queue}
spec:
  parallelism: 1
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]}
  template:
    metadata: {labels: {app: queue}}
    spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: 0 0 * * *
  jobTemplate:
    spec:
      backoffLimit: 6
      template: {spec: {restartPolicy: OnFailure, containers: [{name: a, image: "a:1"}]}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  maxReplicas: 5
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  behavior: {scaleDown: {stabilizationWindowSeconds: 60}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: old}
spec:
  maxReplicas: 5
  targetCPUUtilizationPercentage: 50
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: all}
spec: {maxUnavailable: 0, selector: {}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: open}
spec:
  podSelector: {}
  ingress: [{}]
  egress: [{to: [{namespaceSelector: {}}], ports: [{port: 53}]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: _}
spec: {controller: example.com/ingress, parameters: {kind: Settings, name: a}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: User, name: alice}, {kind: ServiceAccount, name: robot}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: _}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: shop}}]}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: _}
provisioner: example.com/disk
allowVolumeExpansion: false
parameters: {type: fast}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: _}
spec: {attachRequired: false}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: _}
value: 1000
description: Shop
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: _}
handler: sandbox
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: lock}
spec: {holderIdentity: alice}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: _}
webhooks:
  - name: a.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {caBundle: AAEC, service: {namespace: a, name: a}}
    rules: [{apiGroups: [unused.example.com], apiVersions: [v1], operations: [CREATE], resources: [things]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: _}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [unused.example.com], apiVersions: [v1], operations: [CREATE], resources: [things]}]
  validations: [{expression: "true"}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: _}
spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {queues: 16}}}}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: plain}
spec: {color: red}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: full}
spec:
  color: ""
  enabled: false
  note: null
  memory: 2048Mi
  retry: {}
  tls: {secret: a}
  ports: [{port: 53}, {port: 53, protocol: UDP}]
  steps: [{run: make}, {}]
  weights: {a: 0.5, b: 0}
  values: {empty: {}, list: [], nested: {status: kept, zero: 0}}
