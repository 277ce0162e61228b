image:
  # Build and push the image as docs/install.md says, and name your registry here.
  repository: backflow
  # Defaults to the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# For each shard. One replica works, and the others stand by.
replicas: 2

# Each shard is a Deployment with its own election, and serves the GitBranch
# objects that its selector matches. Every GitBranch must match exactly one.
# Without shards, one Deployment serves them all.
shards: []
# - {name: large, selector: "size=large"}
# - {name: rest, selector: "size!=large"}

# What pull requests call this cluster. The default is its ID.
clusterName: ""

# Charts, remote bases and remote files that folders are built from.
remoteSources:
  enabled: true
  # An address that is not public is refused, unless it is the branch's own host
  # or listed here: a host, a host:port, an IP address or a CIDR range.
  allowedHosts: []

# debug, info or error
logLevel: info
extraArgs: []
# For example HTTPS_PROXY, or ALL_PROXY for SSH. Requests to the API server take neither.
extraEnv: []

crds:
  # They are upgraded with the chart, and an uninstall leaves them.
  install: true

serviceAccount:
  create: true
  # Defaults to the name of the chart's other objects.
  name: ""
  annotations: {}

rbac:
  create: true
  # The kinds that can be mirrored: the operator may get, list and watch them
  # in every namespace. A list of your own replaces this one.
  readable:
    - apiGroups: [""]
      resources: [configmaps, persistentvolumeclaims, serviceaccounts, services]
    - apiGroups: [apps]
      resources: [daemonsets, deployments, statefulsets]
    - apiGroups: [autoscaling]
      resources: [horizontalpodautoscalers]
    - apiGroups: [batch]
      resources: [cronjobs]
    - apiGroups: [networking.k8s.io]
      resources: [ingresses, networkpolicies]
    - apiGroups: [policy]
      resources: [poddisruptionbudgets]
    - apiGroups: [kustomize.toolkit.fluxcd.io]
      resources: [kustomizations]
    - apiGroups: [helm.toolkit.fluxcd.io]
      resources: [helmreleases]
    - apiGroups: [source.toolkit.fluxcd.io]
      resources: [buckets, gitrepositories, helmrepositories, ocirepositories]
    - apiGroups: [source.extensions.fluxcd.io]
      resources: [artifactgenerators]
    - apiGroups: [image.toolkit.fluxcd.io]
      resources: [imagepolicies, imagerepositories, imageupdateautomations]
    - apiGroups: [notification.toolkit.fluxcd.io]
      resources: [alerts, providers, receivers]
    - apiGroups: [argoproj.io]
      resources: [applications, applicationsets, appprojects]
  # Further kinds, in the same form. `backflow status -A` says which are missing.
  extraReadable: []
  # Lets the operator read every kind, so that a GitTargetSet misses none. That
  # includes listing every Secret of the cluster, which RBAC cannot except.
  readEverything: false
  # The permissions to watch and patch each applier's objects.
  appliers:
    flux: true
    argocd: true
  # Adds Backflow's namespaced kinds to the built-in roles view, edit and admin.
  aggregate: true

# The KubeProvider "local", which says who may mirror what of this cluster.
localProvider:
  create: true
  # Targets in these namespaces may mirror their own namespace.
  allowedGitTargets:
    - from: All
  # Targets in these may mirror any namespace, and cluster-scoped kinds.
  clusterWideGitTargets: []
  allowSecrets: false
  # If not empty, only branches in these namespaces receive data.
  allowedGitBranches: []

# The admission webhook that learns who made each edit, and warns of one that will
# not simply be committed. It never refuses a write.
webhook:
  enabled: true
  # Adds a mutating webhook, which keeps Flux and Argo CD from undoing an edit that
  # is on its way to them. docs/security.md says what its permission amounts to.
  keepEdits: true
  port: 9443
  # A Secret with tls.crt, tls.key and perhaps ca.crt, for the webhook's Service.
  # Without one, the operator issues and rotates a certificate.
  certificateSecret: ""
  # A ConfigMap with the ca.crt of the API server's client certificate, and the
  # names that this may have. Other callers are then not believed.
  clientCAConfigMap: ""
  clientNames: [kube-apiserver]
  # If not empty, a NetworkPolicy admits only these, and the other replicas.
  apiServerCIDRs: []

# How a user becomes the author of a commit.
authors:
  # Keys of the user's extra attributes.
  nameClaim: backflow.dev/name
  emailClaim: backflow.dev/email
  # Taken off user names, such as "oidc:".
  trimPrefix: ""
  # For users who have no address.
  emailDomain: noreply.invalid

# A first GitBranch and GitTarget, which are created if url is set.
quickStart:
  url: ""
  branch: main
  # A Secret with the credentials, in the namespace below.
  secretName: ""
  # The namespace to mirror, which must exist. Both objects are created in it.
  namespace: default
  name: quickstart
  # Defaults to apps/ and the namespace.
  path: ""
  resources: [configmaps, deployments.apps, services]
  # Further fields of each spec, which win over those above.
  gitBranch: {}
  gitTarget: {}

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    # Defaults to the release's.
    namespace: ""
    labels:
      grafana_dashboard: "1"
    annotations: {}

podDisruptionBudget:
  enabled: true

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 1Gi

podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
  readOnlyRootFilesystem: true

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# By default, the replicas of a shard prefer different nodes.
topologySpreadConstraints: []
