---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: kubeproviders.backflow.dev
spec:
  group: backflow.dev
  names:
    categories:
    - backflow
    kind: KubeProvider
    listKind: KubeProviderList
    plural: kubeproviders
    singular: kubeprovider
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kubeConfig.secretRef.name
      name: Kubeconfig
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .spec.allowSecrets
      name: Secrets
      priority: 1
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          KubeProvider is a cluster to read, and says who may read it.
          Deleting it stops its targets, and removes nothing from Git.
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
            default: {}
            description: KubeProviderSpec says where a cluster is and who may read
              it.
            properties:
              allowSecrets:
                description: AllowSecrets lets the admitted targets mirror Secrets.
                type: boolean
              allowedGitBranches:
                description: |-
                  AllowedGitBranches, unless it is empty, are the only namespaces whose
                  GitBranch objects receive data from this cluster.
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
              allowedGitTargets:
                description: |-
                  AllowedGitTargets are the namespaces whose targets may mirror the
                  namespace that has the same name.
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
              clusterWideGitTargets:
                description: |-
                  ClusterWideGitTargets are the namespaces whose targets may mirror any
                  namespace, and cluster-scoped kinds.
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
              kubeConfig:
                description: KubeConfig leads to another cluster. Without it, the
                  operator's own is read.
                properties:
                  secretRef:
                    description: |-
                      SecretRef names a Secret in the operator's namespace, with the kubeconfig
                      under the key value, value.yaml or kubeconfig.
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
            type: object
          status:
            default:
              observedGeneration: -1
            description: KubeProviderStatus is what is known of a cluster.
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
              lastHandledReconcileAt:
                description: LastHandledReconcileAt is the value of the last reconcile
                  request that was answered.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
