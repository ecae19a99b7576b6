---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moved
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - serviceaccounts
  - services
  verbs:
  - create
  - get
  - list
  - update
  - watch
- apiGroups:
  - ""
  resources:
  - pods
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
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - create
  - get
  - list
  - update
  - watch
- apiGroups:
  - moved.quietwatch.dev
  resources:
  - sites
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - moved.quietwatch.dev
  resources:
  - sites/finalizers
  - sites/status
  verbs:
  - update
