# Manifests that the server stores in other words than they were written in.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, creationTimestamp: null, labels: {}, annotations: null, finalizers: []}
spec:
  replicas: 1
  paused: false
  minReadySeconds: 0
  strategy: {}
  selector: {matchLabels: {app: web}, matchExpressions: []}
  template:
    metadata: {creationTimestamp: null, labels: {app: web}, annotations: {}}
    spec:
      serviceAccount: robot
      hostNetwork: false
      nodeSelector: {}
      tolerations: []
      affinity: {}
      dnsPolicy: ""
      securityContext: null
      restartPolicy: Always
      containers:
        - name: web
          image: web:1
          imagePullPolicy: IfNotPresent
          args: []
          env: [{name: A, value: ""}, {name: B, value: null}]
          ports: [{containerPort: 80, protocol: TCP, hostPort: 0}]
          resources: {limits: {cpu: 0.25, memory: 2048Mi}, requests: {cpu: 0.0001, memory: 0.1Gi, ephemeral-storage: 1000000}}
          volumeMounts: [{name: bare, mountPath: /a, readOnly: false, subPath: ""}]
          livenessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 0, timeoutSeconds: 0}
        - {name: sidecar, image: proxy, resources: {limits: {}}}
      volumes: [{name: bare}, {name: unset, emptyDir: null}, {name: small, emptyDir: {medium: "", sizeLimit: 0.5Gi}}]
status: {}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  externalIPs: []
  sessionAffinity: None
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 10800}}
  ipFamilyPolicy: SingleStack
  ports: [{port: 80, targetPort: 80, protocol: TCP, name: ""}]
status: {loadBalancer: {}}
---
apiVersion: v1
kind: Service
metadata: {name: external}
spec: {type: ExternalName, externalName: db.example.com, internalTrafficPolicy: Cluster}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: _}
spec:
  storageClassName: ""
  mountOptions: []
  accessModes: [ReadWriteMany]
  capacity: {storage: 1024Mi}
  nfs: {server: nfs.example.com, path: /, readOnly: false}
---
# Whether the server keeps these depends on its version and its feature gates.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: gated}
spec:
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 2}}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {hostUsers: false, containers: [{name: db, image: "db:1"}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, creationTimestamp: null}
spec:
  schedule: 0 0 * * *
  suspend: false
  jobTemplate:
    metadata: {creationTimestamp: null}
    spec:
      template:
        metadata: {creationTimestamp: null}
        spec: {restartPolicy: OnFailure, containers: [{name: a, image: a, resources: {}}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: ""
  updateStrategy: {rollingUpdate: {partition: 0}}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: "db:1"}]}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data, creationTimestamp: null}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
      status: {}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: empty}
data: {}
binaryData: {blob: "AAEC\nAAEC\n"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: nulls, labels: {unset: null}}
data: {unset: null}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed}
spec: {podSelector: {matchLabels: {}}, ingress: [], egress: [], policyTypes: []}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: robot, apiGroup: ""}, {kind: Group, name: dev, apiGroup: ""}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nothing}
rules: []
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template:
    metadata: {name: once, labels: {}}
    spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  maxReplicas: 5
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 0.5Gi}}}]
  behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 60}]}}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: spelled, creationTimestamp: null, labels: {}}
spec:
  color: red
  replicas: 1
  retry: {limit: 3}
  weights: {a: 1.0}
  steps: [{run: make, shell: sh}]
status: {phase: Ready}
