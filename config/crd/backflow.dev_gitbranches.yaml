---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: gitbranches.backflow.dev
spec:
  group: backflow.dev
  names:
    categories:
    - backflow
    kind: GitBranch
    listKind: GitBranchList
    plural: gitbranches
    singular: gitbranch
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.url
      name: URL
      type: string
    - jsonPath: .spec.branch
      name: Branch
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .status.head
      name: Head
      priority: 1
      type: string
    - jsonPath: .status.shard
      name: Shard
      priority: 1
      type: string
    - jsonPath: .status.lastPushTime
      name: Last push
      priority: 1
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: GitBranch is one branch of one repository, and the worker that
          writes to it.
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
            description: GitBranchSpec says where a branch is and how to commit to
              it.
            properties:
              allowedGitTargets:
                default:
                - from: Same
                description: |-
                  AllowedGitTargets are the namespaces whose targets may write to the branch.
                  A written list admits this namespace only if one of its entries does.
                items:
                  description: Grant admits namespaces of the operator's cluster.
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
                      description: 'Names are the namespaces that from: Names admits.'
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
                      x-kubernetes-validations:
                      - message: 'must not be empty; use from: All to admit every
                          namespace'
                        rule: has(self.matchLabels) && size(self.matchLabels) > 0
                          || has(self.matchExpressions) && size(self.matchExpressions)
                          > 0
                  required:
                  - from
                  type: object
                  x-kubernetes-validations:
                  - message: 'names must be given with from: Names, and only then'
                    rule: (self.from == 'Names') == (has(self.names) && size(self.names)
                      > 0)
                  - message: 'selector must be given with from: Selector, and only
                      then'
                    rule: (self.from == 'Selector') == has(self.selector)
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              branch:
                default: main
                description: Branch is the branch to write to.
                maxLength: 255
                minLength: 1
                type: string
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
                        - message: must be an address without spaces, < or >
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
                    description: MaxWait is the longest that a commit stays open while
                      edits keep coming.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration that is not negative, such as 30s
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
                    description: Signing signs every commit. While its key cannot
                      be used, nothing is pushed.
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
                    description: Window is the silence that closes a commit. 0s makes
                      one commit for each edit.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration that is not negative, such as 2s
                      rule: duration(self) >= duration('0s')
                type: object
              createFrom:
                description: |-
                  CreateFrom is the branch that a missing branch starts from. Without it,
                  a missing branch starts with a root commit.
                maxLength: 255
                type: string
              insecure:
                description: |-
                  Insecure allows credentials over plain http. It never turns off the
                  verification of certificates or host keys.
                type: boolean
              interval:
                default: 1m
                description: Interval is how often to look for other people's commits.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 100ms, such as 1m
                  rule: duration(self) >= duration('100ms')
              pullRequest:
                description: PullRequest has edits proposed in pull requests. With
                  it, nothing is pushed to the branch.
                properties:
                  apiURL:
                    description: APIURL is the address of the host's API, such as
                      https://git.example.org/api/v1. The default is derived from
                      url.
                    maxLength: 2048
                    type: string
                  autoMerge:
                    description: AutoMerge has the host merge each pull request as
                      soon as the branch's rules allow that.
                    type: boolean
                  branchPrefix:
                    default: backflow/
                    description: BranchPrefix begins the name of each side branch.
                    maxLength: 100
                    type: string
                    x-kubernetes-validations:
                    - message: must be letters, digits, - and _, with single slashes
                        between or after them, such as backflow/
                      rule: self.matches('^([A-Za-z0-9][A-Za-z0-9_-]*/?)+$') && !self.startsWith('refs/')
                  keepLiveFor:
                    default: 24h
                    description: KeepLiveFor is how long an edit is kept from the
                      applier while its pull request is open.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration that is not negative, such as 24h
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
                    description: Provider is the host's software; for Forgejo, say
                      gitea. github.com, *.ghe.com, gitlab.com, gitea.com and codeberg.org
                      need none.
                    enum:
                    - github
                    - gitlab
                    - gitea
                    type: string
                  reviewers:
                    description: Reviewers are asked to review each new pull request.
                      Each is a user name, or a team as organization/team.
                    items:
                      maxLength: 255
                      minLength: 1
                      type: string
                    maxItems: 15
                    type: array
                    x-kubernetes-list-type: atomic
                  secretRef:
                    description: SecretRef names a Secret in this namespace with a
                      token or a GitHub App for the API. The default is the branch's
                      own.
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
                  rule: 'type(self) == int ? self > 0 : !self.startsWith(''-'') &&
                    (!self.startsWith(''0'') || self.startsWith(''0.''))'
              secretRef:
                description: |-
                  SecretRef names a Secret in this namespace with the credentials, under
                  Kubernetes', Flux's or Argo CD's key names.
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
              suspend:
                description: Suspend stops fetching and pushing. Edits are retained,
                  within retainedBytesLimit.
                type: boolean
              url:
                description: 'URL is the repository''s address: https://, http://,
                  ssh:// or git@host:path.'
                maxLength: 2048
                minLength: 1
                type: string
            required:
            - url
            type: object
            x-kubernetes-validations:
            - message: Git allows no branch below another; give pullRequest.branchPrefix
                a value that does not begin with the branch, such as proposals/
              rule: '!has(self.pullRequest) || !self.pullRequest.branchPrefix.startsWith(self.branch
                + ''/'')'
          status:
            default:
              observedGeneration: -1
            description: GitBranchStatus is what is known of a branch.
            properties:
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
              head:
                description: Head is the commit at which the remote branch was last
                  seen.
                type: string
              lastHandledReconcileAt:
                description: LastHandledReconcileAt is the value of the last reconcile
                  request that was answered.
                type: string
              lastPushTime:
                description: LastPushTime is when a push last succeeded.
                format: date-time
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              shard:
                description: |-
                  Shard is the label selector of the operator that serves the branch, or "*"
                  if that has none. It is empty while the branch changes hands.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
