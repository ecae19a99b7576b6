---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: fleets.fleet.quietwatch.dev
spec:
  group: fleet.quietwatch.dev
  names:
    kind: Fleet
    listKind: FleetList
    plural: fleets
    singular: fleet
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: Fleet is the one object that all of the demo's controllers share.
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
            description: FleetSpec holds one flag for each controller.
            properties:
              flags:
                additionalProperties:
                  type: string
                type: object
            type: object
          status:
            description: FleetStatus is shared by the controllers and a writer of
              heartbeats.
            properties:
              applied:
                additionalProperties:
                  type: string
                description: Applied holds each flag as its controller last saw it.
                type: object
              heartbeat:
                description: Heartbeat concerns no controller.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
