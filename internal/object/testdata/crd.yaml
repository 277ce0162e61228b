apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              required: [color]
              properties:
                color: {type: string}
                replicas: {type: integer, default: 1}
                enabled: {type: boolean}
                note: {type: string, nullable: true}
                memory:
                  anyOf: [{type: integer}, {type: string}]
                  pattern: ^(\+|-)?[0-9.]+(([KMGTPE]i)|[numkMGTPE])?$
                  x-kubernetes-int-or-string: true
                retry:
                  type: object
                  default: {limit: 3}
                  properties:
                    limit: {type: integer}
                    backoff: {type: string, default: 1s}
                tls:
                  type: object
                  required: [secret]
                  properties:
                    secret: {type: string}
                    issuer: {type: string}
                    minVersion: {type: string, default: "1.2"}
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, protocol]
                  items:
                    type: object
                    required: [port]
                    properties:
                      port: {type: integer}
                      protocol: {type: string, default: TCP}
                      name: {type: string}
                steps:
                  type: array
                  items:
                    type: object
                    properties:
                      run: {type: string}
                      shell: {type: string, default: sh}
                interval: {type: string}
                limits: {type: object, properties: {cpu: {type: string}}}
                hooks:
                  type: object
                  properties:
                    first: {type: array, default: [], items: {type: string}}
                weights: {type: object, additionalProperties: {type: number}}
                values: {type: object, x-kubernetes-preserve-unknown-fields: true}
