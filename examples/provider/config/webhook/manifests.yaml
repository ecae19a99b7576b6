---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: mutating-webhook-configuration
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: webhook-service
      namespace: system
      path: /mutate-provider-quietwatch-dev-v1-config
  failurePolicy: Fail
  name: configs.provider.quietwatch.dev
  rules:
  - apiGroups:
    - provider.quietwatch.dev
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - configs
  sideEffects: None
