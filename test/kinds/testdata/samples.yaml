- object:
    apiVersion: coordination.k8s.io/v1
    kind: Lease
  edit: {spec: {holderIdentity: a}}
- object:
    apiVersion: v1
    kind: ConfigMap
  edit: {data: {a: b}}
- object:
    apiVersion: v1
    kind: Endpoints
  edit: {subsets: [{addresses: [{ip: 10.0.0.9}]}]}
- object:
    apiVersion: v1
    kind: LimitRange
  edit: {spec: {limits: [{type: Pod, max: {cpu: "1"}}]}}
- object:
    apiVersion: v1
    kind: Node
  edit: {spec: {unschedulable: true}}
- object:
    apiVersion: v1
    kind: PersistentVolume
    spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}}
  edit: {spec: {capacity: {storage: 2Gi}}}
- object:
    apiVersion: v1
    kind: PersistentVolumeClaim
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  edit: {spec: {volumeName: a}}
- object:
    apiVersion: v1
    kind: ResourceQuota
  edit: {spec: {hard: {pods: "9"}}}
- object:
    apiVersion: v1
    kind: Secret
  edit: {data: {a: Yg==}}
- object:
    apiVersion: v1
    kind: Service
    spec: {ports: [{port: 80}]}
  edit: {spec: {selector: {a: b}}}
- object:
    apiVersion: v1
    kind: ServiceAccount
  edit: {automountServiceAccountToken: false}
- object:
    apiVersion: node.k8s.io/v1
    kind: RuntimeClass
    handler: a
  edit: {scheduling: {nodeSelector: {a: b}}}
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
  edit: {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    roleRef: {kind: ClusterRole, name: a}
  edit: {subjects: [{kind: User, name: a}]}
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
  edit: {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    roleRef: {kind: Role, name: a}
  edit: {subjects: [{kind: User, name: a}]}
- object:
    apiVersion: storage.k8s.io/v1
    kind: CSINode
    spec: {drivers: []}
  edit: {spec: {drivers: [{name: a, nodeID: a}]}}
- object:
    apiVersion: storage.k8s.io/v1
    kind: CSIStorageCapacity
    storageClassName: a
  edit: {capacity: 1Gi}
- object:
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    provisioner: a
  edit: {allowVolumeExpansion: true}
