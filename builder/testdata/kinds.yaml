# A small object of each kind, and a merge patch of its content.
- object: {apiVersion: v1, kind: ConfigMap}
  edit: {data: {a: b}}
- object: {apiVersion: v1, kind: Secret}
  edit: {data: {a: Yg==}}
- object: {apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}
  edit: {spec: {selector: {a: b}}}
- object: {apiVersion: v1, kind: ServiceAccount}
  edit: {automountServiceAccountToken: false}
- object: {apiVersion: v1, kind: Node}
  edit: {spec: {unschedulable: true}}
- object: {apiVersion: v1, kind: Pod, spec: &pod {containers: [{name: a, image: a}]}}
  edit: {spec: {activeDeadlineSeconds: 5}}
- object:
    {apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  edit: {spec: {volumeName: a}}
- object:
    {apiVersion: v1, kind: PersistentVolume, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}}
  edit: {spec: {capacity: {storage: 2Gi}}}
- object: {apiVersion: v1, kind: ResourceQuota}
  edit: {spec: {hard: {pods: "5"}}}
- object: {apiVersion: v1, kind: LimitRange}
  edit: {spec: {limits: [{type: Container, max: {cpu: "1"}}]}}
- object:
    apiVersion: apps/v1
    kind: Deployment
    spec: &workload {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: *pod}}
  edit: {spec: {replicas: 2}}
- object: {apiVersion: apps/v1, kind: StatefulSet, spec: *workload}
  edit: {spec: {replicas: 2}}
- object: {apiVersion: apps/v1, kind: DaemonSet, spec: *workload}
  edit: {spec: {minReadySeconds: 2}}
- object: {apiVersion: batch/v1, kind: Job, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
  edit: {spec: {parallelism: 2}}
- object:
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
  edit: {spec: {maxReplicas: 3}}
- object: {apiVersion: policy/v1, kind: PodDisruptionBudget}
  edit: {spec: {minAvailable: 1}}
- object: {apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {rules: [{host: a.example}]}}
  edit: {spec: {ingressClassName: a}}
- object: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}
  edit: {spec: {podSelector: {matchLabels: {a: b}}}}
- object: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4}
  edit: {ports: [{port: 80}]}
- object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
  edit: {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
- object: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: Role, name: a}}
  edit: {subjects: [{kind: User, name: a}]}
- object: {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: a.example/a}
  edit: {allowVolumeExpansion: true}
- object: {apiVersion: coordination.k8s.io/v1, kind: Lease}
  edit: {spec: {holderIdentity: a}}
- object: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1}
  edit: {description: a}
- object: {apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: a.example/a}}
  edit: {spec: {parameters: {kind: A, name: a}}}
- object: {apiVersion: test.quietwatch.dev/v1, kind: Widget}
  edit: {spec: {value: a}}
- object: {apiVersion: test.quietwatch.dev/v1, kind: Gadget}
  edit: {spec: {value: a}}
- object: {apiVersion: apps/v1, kind: ControllerRevision, revision: 1, data: {a: b}}
  edit: {revision: 2}
