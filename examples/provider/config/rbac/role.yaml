---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: provider
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - get
  - list
  - update
  - watch
- apiGroups:
  - provider.quietwatch.dev
  resources:
  - configs
  - revisions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - provider.quietwatch.dev
  resources:
  - revisions/finalizers
  verbs:
  - update
- apiGroups:
  - provider.quietwatch.dev
  resources:
  - revisions/status
  verbs:
  - patch
