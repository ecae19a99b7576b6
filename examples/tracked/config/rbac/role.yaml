---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tracked
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
  - get
  - list
  - update
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - tracked.quietwatch.dev
  resources:
  - inventories
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - tracked.quietwatch.dev
  resources:
  - inventories/finalizers
  verbs:
  - update
- apiGroups:
  - tracked.quietwatch.dev
  resources:
  - inventories/status
  verbs:
  - patch
