---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: gittargets.backflow.dev
spec:
  group: backflow.dev
  names:
    categories:
    - backflow
    kind: GitTarget
    listKind: GitTargetList
    plural: gittargets
    singular: gittarget
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.gitBranchRef.name
      name: Branch
      type: string
    - jsonPath: .spec.path
      name: Path
      type: string
    - jsonPath: .status.objects
      name: Objects
      type: integer
    - jsonPath: .status.pendingChanges
      name: Pending
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .spec.kubeProviderRef.name
      name: Provider
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Applied")].status
      name: Applied
      priority: 1
      type: string
    - jsonPath: .status.heldEdits
      name: Held
      priority: 1
      type: integer
    - jsonPath: .status.retainedDocuments
      name: Retained
      priority: 1
      type: integer
    - jsonPath: .status.lastCommit
      name: Commit
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          GitTarget mirrors some objects of a cluster into one folder of a GitBranch.
          Deleting it leaves the folder in Git.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: GitTargetSpec says what to mirror, and into which folder.
            properties:
              applier:
                description: |-
                  Applier is the Flux Kustomization or Argo CD Application that applies the
                  folder. Its writes are not mirrored, and it is asked to apply each commit.
                  Without it, the target finds its applier from the marks on the objects.
                properties:
                  catchUp:
                    default: IfAutomated
                    description: |-
                      CatchUp says when an apply is asked for. IfAutomated does so only to put back an edit,
                      and never has a manual Application sync across somebody else's commit. Always also
                      has whatever Git holds applied.
                    enum:
                    - Never
                    - IfAutomated
                    - Always
                    type: string
                  keepEdits:
                    default: true
                    description: |-
                      KeepEdits has the webhook amend a write of the applier that would undo
                      an edit which it has yet to get from Git.
                    type: boolean
                  kind:
                    description: Kind is Kustomization for Flux, and Application for
                      Argo CD.
                    enum:
                    - Kustomization
                    - Application
                    type: string
                  name:
                    description: Name is that of the Kustomization or Application.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    description: |-
                      Namespace is the target's own by default. An applier in another one must
                      list the target's in its backflow.dev/allowed-namespaces annotation.
                    maxLength: 63
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                    type: string
                required:
                - kind
                - name
                type: object
              collections:
                description: Collections are the objects to mirror. With an applier,
                  the default is the kinds and namespaces that the folder renders.
                items:
                  description: Collection selects objects.
                  properties:
                    labelSelector:
                      description: LabelSelector narrows the collection. An object
                        that leaves it keeps its document.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    namespaceSelector:
                      description: |-
                        NamespaceSelector narrows the namespaces by their labels in the mirrored
                        cluster. An empty one is the same as none. A namespace that leaves it keeps its documents.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    namespaces:
                      description: |-
                        Namespaces are those to mirror; "*" is all. The default is the target's own,
                        or all if there is a namespaceSelector. Any but its own need the
                        KubeProvider's clusterWideGitTargets.
                      items:
                        maxLength: 63
                        pattern: ^([*]|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                        type: string
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: atomic
                    resources:
                      description: |-
                        Resources are types in any spelling that kubectl takes, such as
                        configmaps, deploy or widgets.v1.example.com. "*" is every type that holds
                        intent and that the operator may list, but never Secrets.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - resources
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              editors:
                description: |-
                  Editors are the service accounts that count as people, such as that of a
                  portal. Each is "namespace/name", and may hold the wildcards * and ?.
                items:
                  maxLength: 317
                  type: string
                  x-kubernetes-validations:
                  - message: must be a service account as namespace/name, such as
                      portal/backend or ci/*
                    rule: self.matches('^[-a-z0-9*?]+/[-.a-z0-9*?]+$')
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              encryption:
                description: Encryption is for Secrets, which are only ever written
                  as SOPS documents.
                properties:
                  age:
                    description: Age names the recipients.
                    properties:
                      recipients:
                        description: |-
                          Recipients are public keys (age1... or SSH), each of which alone can
                          decrypt. Without any, the nearest .sops.yaml in the repository names them.
                        items:
                          maxLength: 4096
                          type: string
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                type: object
              fidelity:
                default: {}
                description: Fidelity says what happens to edits while the folder
                  is not known to match the cluster.
                properties:
                  holdTimeout:
                    default: 10m
                    description: |-
                      HoldTimeout is how long edits wait for a snapshot before they are dropped,
                      counted, and made up for by another snapshot.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration, such as 10m
                      rule: duration(self) > duration('0s')
                  onDivergence:
                    default: Stall
                    description: OnDivergence says whether a divergence stops the
                      whole target, or under Isolate only its objects.
                    enum:
                    - Stall
                    - Isolate
                    type: string
                  pendingTimeout:
                    default: 168h
                    description: |-
                      PendingTimeout is how long a change that is no longer live waits for a
                      decision before it is dropped, and the longest that an edit is kept live.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration, such as 168h
                      rule: duration(self) > duration('0s')
                type: object
              gitBranchRef:
                description: GitBranchRef names the GitBranch to write to.
                properties:
                  name:
                    description: Name is the GitBranch's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    description: |-
                      Namespace is the target's own by default. The GitBranch must admit the
                      target's namespace in its allowedGitTargets.
                    maxLength: 63
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                    type: string
                required:
                - name
                type: object
              ignore:
                description: Ignore adds to what is left out by default.
                properties:
                  fields:
                    description: Fields are paths such as spec.replicas, with an optional
                      "deployments:" in front.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  managers:
                    description: Managers are field managers whose writes are not
                      edits. Globs are allowed.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  objects:
                    description: Objects are names such as configmap/cache-*. Globs
                      are allowed.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              kubeProviderRef:
                default:
                  name: local
                description: KubeProviderRef names the KubeProvider of the cluster
                  to read.
                properties:
                  name:
                    default: local
                    description: Name is the KubeProvider's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                type: object
              path:
                description: Path is the folder in the repository. "." is the root.
                maxLength: 1024
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: 'must be a folder inside the repository, such as apps/shop:
                    no leading / and no ..'
                  rule: '!self.startsWith(''/'') && !self.matches(''(^|/)[.][.](/|$)'')'
              placement:
                default: {}
                description: Placement says where new documents go. Existing ones
                  are edited where they are.
                properties:
                  byResource:
                    additionalProperties:
                      type: string
                    description: ByResource has paths by resource, in any spelling
                      that kubectl takes.
                    maxProperties: 256
                    type: object
                  default:
                    default: '{namespace}/{resource}/{name}.yaml'
                    description: Default is the path for any other resource. A path
                      may use {namespace}, {resource}, {kind}, {group} and {name}.
                    maxLength: 512
                    type: string
                type: object
              prune:
                default: {}
                description: Prune says when documents are removed.
                properties:
                  delay:
                    default: 10s
                    description: |-
                      Delay is how long a deletion settles first. If a person makes the object
                      again meanwhile, the two are one edit of its document.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration that is not negative, such as 10s
                      rule: duration(self) >= duration('0s')
                  maxPercent:
                    default: 50
                    description: |-
                      MaxPercent is the share of a collection's documents that may be removed
                      within ten minutes without approval.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  mode:
                    description: |-
                      Mode says what removes a document: under OnEvent a person's deletion, under Confirm
                      its approval, and under Always also a snapshot that lacks the object. The default is
                      Confirm with an applier, and OnEvent without one or with reviewed pull requests.
                    enum:
                    - Never
                    - Confirm
                    - OnEvent
                    - Always
                    type: string
                type: object
              suspend:
                description: Suspend stops watching. On resuming, the target catches
                  up as after a restart.
                type: boolean
            required:
            - gitBranchRef
            - path
            type: object
            x-kubernetes-validations:
            - fieldPath: .collections
              message: give collections, or an applier, to mirror what its folder
                renders
              rule: has(self.applier) || has(self.collections) && size(self.collections)
                > 0
          status:
            default:
              observedGeneration: -1
            description: GitTargetStatus is what is known of a target.
            properties:
              applier:
                description: Applier is the one that was found to apply the folder,
                  while the spec names none.
                properties:
                  foundFor:
                    description: FoundFor has the target's provider, branch and path
                      at the time. When one of those changes, the applier is forgotten.
                    type: string
                  kind:
                    description: Kind is Kustomization for Flux, and Application for
                      Argo CD.
                    enum:
                    - Kustomization
                    - Application
                    type: string
                  name:
                    description: Name is that of the Kustomization or Application.
                    type: string
                  namespace:
                    description: Namespace is that of the Kustomization or Application.
                    type: string
                required:
                - foundFor
                - kind
                - name
                - namespace
                type: object
              clusterID:
                description: |-
                  ClusterID identifies the cluster that the folder mirrors. Only what that
                  one lacks is swept.
                type: string
              conditions:
                description: Conditions follow kstatus.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              dropped:
                description: |-
                  Dropped counts, by reason, the edits that did not reach Git as they were
                  made. The counts start again with the first drop after a restart.
                items:
                  description: Drops counts the edits that were dropped for one reason.
                  properties:
                    deletions:
                      description: Deletions counts the deletions among them.
                      format: int64
                      type: integer
                    edits:
                      description: Edits counts them, deletions included.
                      format: int64
                      type: integer
                    lastTime:
                      description: LastTime is when the last one was dropped.
                      format: date-time
                      type: string
                    reason:
                      description: Reason is that of the metric git_writes_dropped_total.
                      type: string
                  required:
                  - deletions
                  - edits
                  - lastTime
                  - reason
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - reason
                x-kubernetes-list-type: map
              heldEdits:
                description: HeldEdits counts the edits that wait for a snapshot.
                format: int32
                type: integer
              lastAppliedCommit:
                description: LastAppliedCommit is the last commit of the branch that
                  the applier has applied.
                type: string
              lastCommit:
                description: |-
                  LastCommit is the last pushed commit that changed the folder, or the
                  commit at which the folder was first found to need no change.
                type: string
              lastDecision:
                description: LastDecision answers the last request in the backflow.dev/decision
                  annotation.
                properties:
                  changes:
                    description: Changes counts those that were approved or discarded.
                    format: int32
                    type: integer
                  refusals:
                    description: Refusals are up to 20 reasons why the request was
                      not carried out. If there is one, nothing was decided.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  token:
                    description: Token is that of the request. If the request has
                      none that can be read, it is a hash of the annotation.
                    type: string
                required:
                - token
                type: object
              lastHandledReconcileAt:
                description: LastHandledReconcileAt is the value of the last reconcile
                  request that was answered.
                type: string
              objects:
                description: |-
                  Objects counts the live objects that are mirrored, which leaves out those
                  that have no document because Helm or another applier manages them.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              pending:
                description: Pending lists the first 50 of them, beginning with those
                  that wait for a decision.
                items:
                  description: PendingChange is some edits of one object that are
                    not on the branch. It shows no value.
                  properties:
                    author:
                      description: Author made the edits. There is none if that is
                        unknown, or if there are several.
                      type: string
                    fields:
                      description: Fields are the first 10 paths that changed. There
                        are none for a whole object.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    group:
                      description: Group is the object's API group.
                      type: string
                    id:
                      description: ID names exactly these edits in a decision. A further
                        edit, or a commit to the same fields, gives another ID.
                      type: string
                    message:
                      description: Message gives the cause and the remedy.
                      type: string
                    object:
                      description: Object is the kind, namespace and name.
                      type: string
                    reason:
                      description: Reason is Held, Unpushed or InReview for a change
                        that is on its way. With any other, it waits for a decision.
                      type: string
                    since:
                      description: Since is when the change became pending.
                      format: date-time
                      type: string
                    url:
                      description: URL is that of the pull request, for the reason
                        InReview.
                      type: string
                  required:
                  - id
                  - message
                  - object
                  - reason
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              pendingChanges:
                description: |-
                  PendingChanges counts the changes that are not on the branch. One that is
                  on its way there counts after five seconds.
                format: int32
                type: integer
              pendingPrune:
                description: PendingPrune is a sweep that waits for approval.
                properties:
                  digest:
                    description: |-
                      Digest is the value for the backflow.dev/confirm-prune annotation that
                      approves exactly this sweep.
                    type: string
                  documents:
                    description: Documents counts the documents that it would remove.
                    format: int32
                    type: integer
                  objects:
                    description: Objects names up to 20 of them.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - digest
                - documents
                - objects
                type: object
              refused:
                description: Refused lists up to 20 objects whose documents could
                  not be written.
                items:
                  description: Refusal says why an object's document could not be
                    written.
                  properties:
                    file:
                      description: File is the path in the repository.
                      type: string
                    line:
                      description: Line is the line in that file.
                      format: int32
                      type: integer
                    object:
                      description: Object is the kind, namespace and name.
                      type: string
                    reason:
                      description: Reason gives the cause and the remedy.
                      type: string
                  required:
                  - object
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              rendered:
                description: Rendered is what the folder renders, while the spec has
                  no collections.
                properties:
                  collections:
                    description: Collections are the kinds and namespaces. One that
                      the folder loses stays until nothing is pending.
                    items:
                      description: RenderedCollection is the objects of one kind in
                        one namespace.
                      properties:
                        apiVersion:
                          description: APIVersion is that of the documents.
                          type: string
                        kind:
                          description: Kind is that of the documents.
                          type: string
                        leftOut:
                          description: LeftOut says why the collection is not mirrored,
                            if it is not.
                          type: string
                        namespace:
                          description: Namespace means nothing for a cluster-scoped
                            kind.
                          type: string
                        resource:
                          description: Resource is the kind's name in a role, with
                            its group, such as deployments.apps.
                          type: string
                        since:
                          description: Since is when mirroring began. An older object
                            that has no document is given none.
                          format: date-time
                          type: string
                      required:
                      - apiVersion
                      - kind
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  releases:
                    description: Releases are the folder's HelmReleases or Applications
                      whose objects the target mirrors, each as namespace/name.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              retainedDocuments:
                description: RetainedDocuments counts the documents that are kept
                  although their objects are gone.
                format: int32
                type: integer
              waitingChanges:
                description: WaitingChanges counts the pending changes that wait for
                  a decision.
                format: int32
                type: integer
              waitingDigest:
                description: WaitingDigest names exactly those changes, all at once,
                  in a decision.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
