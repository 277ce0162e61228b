---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: gittargetsets.backflow.dev
spec:
  group: backflow.dev
  names:
    categories:
    - backflow
    kind: GitTargetSet
    listKind: GitTargetSetList
    plural: gittargetsets
    singular: gittargetset
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.targets
      name: Targets
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          GitTargetSet covers the Flux Kustomizations and Argo CD Applications of some repositories. It makes
          their GitBranch and GitTarget objects in the operator's namespace, and those need no grant or
          consent, so only administrators should write one. Deleting it changes nothing in Git.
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
            description: GitTargetSetSpec says which appliers to cover, and how.
            properties:
              appliers:
                description: Appliers narrows them. The default is all.
                properties:
                  kinds:
                    description: Kinds are Kustomization for Flux, and Application
                      for Argo CD.
                    items:
                      description: ApplierKind is the kind of an applier.
                      enum:
                      - Kustomization
                      - Application
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  labelSelector:
                    description: LabelSelector matches those of the applier.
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
                    description: NamespaceSelector matches the labels of an applier's
                      own namespace.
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
                type: object
              gitTarget:
                default: {}
                description: GitTarget has further fields of each GitTarget.
                properties:
                  applier:
                    default: {}
                    description: Applier says what is done to each applier.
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
                      - message: must be a service account as namespace/name, such
                          as portal/backend or ci/*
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
                        description: OnDivergence says whether a divergence stops
                          the whole target, or under Isolate only its objects.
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
                  ignore:
                    description: Ignore adds to what is left out by default.
                    properties:
                      fields:
                        description: Fields are paths such as spec.replicas, with
                          an optional "deployments:" in front.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      managers:
                        description: Managers are field managers whose writes are
                          not edits. Globs are allowed.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      objects:
                        description: Objects are names such as configmap/cache-*.
                          Globs are allowed.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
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
                        description: Default is the path for any other resource. A
                          path may use {namespace}, {resource}, {kind}, {group} and
                          {name}.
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
                        - message: must be a duration that is not negative, such as
                            10s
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
                type: object
              repositories:
                description: Repositories are those whose appliers are covered. The
                  first that matches counts.
                items:
                  description: Repository is one repository, or all that begin alike.
                  properties:
                    gitBranch:
                      default: {}
                      description: GitBranch has further fields of each GitBranch.
                      properties:
                        allowedGitTargets:
                          default:
                          - from: Same
                          description: |-
                            AllowedGitTargets are the namespaces whose targets may write to the branch.
                            A written list admits this namespace only if one of its entries does.
                          items:
                            description: Grant admits namespaces of the operator's
                              cluster.
                            properties:
                              from:
                                description: |-
                                  From Same admits the namespace of the granting object, which for a
                                  KubeProvider is the operator's. All admits every namespace.
                                enum:
                                - Same
                                - Names
                                - Selector
                                - All
                                type: string
                              names:
                                description: 'Names are the namespaces that from:
                                  Names admits.'
                                items:
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                maxItems: 256
                                type: array
                                x-kubernetes-list-type: atomic
                              selector:
                                description: 'Selector matches the labels of the namespaces
                                  that from: Selector admits.'
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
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
                                x-kubernetes-validations:
                                - message: 'must not be empty; use from: All to admit
                                    every namespace'
                                  rule: has(self.matchLabels) && size(self.matchLabels)
                                    > 0 || has(self.matchExpressions) && size(self.matchExpressions)
                                    > 0
                            required:
                            - from
                            type: object
                            x-kubernetes-validations:
                            - message: 'names must be given with from: Names, and
                                only then'
                              rule: (self.from == 'Names') == (has(self.names) &&
                                size(self.names) > 0)
                            - message: 'selector must be given with from: Selector,
                                and only then'
                              rule: (self.from == 'Selector') == has(self.selector)
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                        commit:
                          default: {}
                          description: Commit says how edits become commits.
                          properties:
                            committer:
                              default: {}
                              description: |-
                                Committer is the committer of every commit, and the author of those
                                whose author is unknown.
                              properties:
                                email:
                                  default: backflow@noreply.invalid
                                  description: Email is the committer's address.
                                  maxLength: 256
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be an address without spaces, <
                                      or >
                                    rule: self.matches('^[^<> [:cntrl:]]+$')
                                name:
                                  default: Backflow
                                  description: Name is the committer's name.
                                  maxLength: 256
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be one line without < or >
                                    rule: self.matches('^[^<>[:cntrl:]]+$')
                              type: object
                            maxWait:
                              default: 30s
                              description: MaxWait is the longest that a commit stays
                                open while edits keep coming.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration that is not negative,
                                  such as 30s
                                rule: duration(self) >= duration('0s')
                            messageTemplate:
                              description: |-
                                MessageTemplate is a Go template for the subject and body of a commit. It has .Subject, .Body,
                                .Cause, .Target, .Author.Name, .Author.Email, .Count, and the first 100 .Objects, each with
                                .Action, .Group, .Kind, .Namespace, .Name and .Fields. Beside the comparisons, it may call lower,
                                upper, join, printf, len, index, slice, and, or and not, and range over .Objects and .Fields.
                              maxLength: 4096
                              type: string
                            signing:
                              description: Signing signs every commit. While its key
                                cannot be used, nothing is pushed.
                              properties:
                                secretRef:
                                  description: |-
                                    SecretRef names a Secret in this namespace with one SSH or OpenPGP private
                                    key, and its passphrase, if it has one, under the key passphrase.
                                  properties:
                                    name:
                                      description: Name is the object's name.
                                      maxLength: 253
                                      minLength: 1
                                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                      type: string
                                  required:
                                  - name
                                  type: object
                              required:
                              - secretRef
                              type: object
                            window:
                              default: 2s
                              description: Window is the silence that closes a commit.
                                0s makes one commit for each edit.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration that is not negative,
                                  such as 2s
                                rule: duration(self) >= duration('0s')
                          type: object
                        insecure:
                          description: |-
                            Insecure allows credentials over plain http. It never turns off the
                            verification of certificates or host keys.
                          type: boolean
                        interval:
                          default: 1m
                          description: Interval is how often to look for other people's
                            commits.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 100ms, such as
                              1m
                            rule: duration(self) >= duration('100ms')
                        pullRequest:
                          description: PullRequest has edits proposed in pull requests.
                            With it, nothing is pushed to the branch.
                          properties:
                            apiURL:
                              description: APIURL is the address of the host's API,
                                such as https://git.example.org/api/v1. The default
                                is derived from url.
                              maxLength: 2048
                              type: string
                            autoMerge:
                              description: AutoMerge has the host merge each pull
                                request as soon as the branch's rules allow that.
                              type: boolean
                            branchPrefix:
                              default: backflow/
                              description: BranchPrefix begins the name of each side
                                branch.
                              maxLength: 100
                              type: string
                              x-kubernetes-validations:
                              - message: must be letters, digits, - and _, with single
                                  slashes between or after them, such as backflow/
                                rule: self.matches('^([A-Za-z0-9][A-Za-z0-9_-]*/?)+$')
                                  && !self.startsWith('refs/')
                            keepLiveFor:
                              default: 24h
                              description: KeepLiveFor is how long an edit is kept
                                from the applier while its pull request is open.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration that is not negative,
                                  such as 24h
                                rule: duration(self) >= duration('0s')
                            labels:
                              description: Labels are put on each new pull request.
                              items:
                                maxLength: 255
                                minLength: 1
                                type: string
                              maxItems: 20
                              type: array
                              x-kubernetes-list-type: atomic
                            provider:
                              description: Provider is the host's software; for Forgejo,
                                say gitea. github.com, *.ghe.com, gitlab.com, gitea.com
                                and codeberg.org need none.
                              enum:
                              - github
                              - gitlab
                              - gitea
                              type: string
                            reviewers:
                              description: Reviewers are asked to review each new
                                pull request. Each is a user name, or a team as organization/team.
                              items:
                                maxLength: 255
                                minLength: 1
                                type: string
                              maxItems: 15
                              type: array
                              x-kubernetes-list-type: atomic
                            secretRef:
                              description: SecretRef names a Secret in this namespace
                                with a token or a GitHub App for the API. The default
                                is the branch's own.
                              properties:
                                name:
                                  description: Name is the object's name.
                                  maxLength: 253
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                          type: object
                        retainedBytesLimit:
                          anyOf:
                          - type: integer
                          - type: string
                          default: 64Mi
                          description: |-
                            RetainedBytesLimit bounds the memory of held and unpushed edits. Past it,
                            the largest target's edits are dropped, counted, and made up for by a snapshot.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a positive quantity, such as 64Mi
                            rule: 'type(self) == int ? self > 0 : !self.startsWith(''-'')
                              && (!self.startsWith(''0'') || self.startsWith(''0.''))'
                        suspend:
                          description: Suspend stops fetching and pushing. Edits are
                            retained, within retainedBytesLimit.
                          type: boolean
                      type: object
                    secretRef:
                      description: SecretRef names a Secret in the operator's namespace
                        with credentials that may push.
                      properties:
                        name:
                          description: Name is the object's name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    url:
                      description: URL is where to push. It matches every spelling
                        of the repository, over HTTPS or SSH. Its path may end in
                        *.
                      maxLength: 2048
                      minLength: 1
                      type: string
                  required:
                  - url
                  type: object
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
            required:
            - repositories
            type: object
          status:
            default:
              observedGeneration: -1
            description: GitTargetSetStatus is how far a set covers the cluster.
            properties:
              appliers:
                description: Appliers counts all of the cluster's.
                format: int32
                type: integer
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
              coveredAppliers:
                description: CoveredAppliers counts those that the set's targets mirror.
                format: int32
                type: integer
              lastHandledReconcileAt:
                description: LastHandledReconcileAt is the value of the last reconcile
                  request that was answered.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              readyTargets:
                description: ReadyTargets counts those that are ready.
                format: int32
                type: integer
              targets:
                description: Targets counts the set's GitTargets.
                format: int32
                type: integer
              uncovered:
                description: Uncovered lists the others, up to 2,000.
                items:
                  description: UncoveredApplier says why a set does not mirror an
                    applier.
                  properties:
                    kind:
                      description: Kind is Kustomization for Flux, and Application
                        for Argo CD.
                      enum:
                      - Kustomization
                      - Application
                      type: string
                    message:
                      description: Message gives the cause and the remedy.
                      type: string
                    name:
                      description: Name is the applier's.
                      type: string
                    namespace:
                      description: Namespace is the applier's.
                      type: string
                    reason:
                      description: Reason is one word.
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - namespace
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              unreadable:
                description: Unreadable lists the resources that the folders render
                  and the operator may not read, such as certificates.cert-manager.io.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
