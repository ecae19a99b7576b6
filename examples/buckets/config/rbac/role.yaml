---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: buckets
rules:
- apiGroups:
  - buckets.quietwatch.dev
  resources:
  - buckets
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - buckets.quietwatch.dev
  resources:
  - buckets/status
  verbs:
  - patch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
