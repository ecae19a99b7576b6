---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: configs.provider.quietwatch.dev
spec:
  group: provider.quietwatch.dev
  names:
    kind: Config
    listKind: ConfigList
    plural: configs
    singular: config
  scope: Cluster
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: Config says how to run a provider. Revisions in any namespace
          may share one.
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
            description: ConfigSpec holds the settings that go into each Deployment.
            properties:
              args:
                description: Args are the provider's command-line arguments.
                items:
                  type: string
                type: array
              replicas:
                description: Replicas is how many Pods each Revision runs.
                format: int32
                minimum: 0
                type: integer
            required:
            - replicas
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
