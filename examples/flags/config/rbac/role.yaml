---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flags
rules:
- apiGroups:
  - flags.quietwatch.dev
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - flags.quietwatch.dev
  resources:
  - clusters/finalizers
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flags
  namespace: flags-system
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - secrets
  verbs:
  - create
  - get
  - list
  - update
  - watch
