apiVersion: v1
kind: Pod
metadata:
  name: shop-7d9c6b5f4-x2k8p
  generateName: shop-7d9c6b5f4-
  namespace: prod
  uid: 0b6f3c1e-52a7-4d0c-9a41-6e2f8d7c5b13
  resourceVersion: '1'
  generation: 1
  creationTimestamp: '2026-01-01T12:00:00Z'
  labels: {app: shop, tier: web, pod-template-hash: 7d9c6b5f4}
  annotations: {prometheus.io/scrape: 'true', prometheus.io/port: '8082'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: shop-7d9c6b5f4, uid: 7c1d9e40-3b8a-4f65-8d27-a05e4c9b1f62, controller: true,
    blockOwnerDeletion: true}
spec:
  containers:
  - name: web
    image: example.com/shop/web:1.4.2
    args: [--port=8080, --log-level=info]
    ports:
    - {name: web, containerPort: 8080, protocol: TCP}
    env:
    - {name: REGION, value: eu-west-1}
    - name: POD_NAME
      valueFrom:
        fieldRef: {apiVersion: v1, fieldPath: metadata.name}
    - name: TOKEN
      valueFrom:
        secretKeyRef: {name: shop, key: token}
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {cpu: '1', memory: 512Mi}
    volumeMounts:
    - {name: config, mountPath: /etc/shop, readOnly: true}
    - {name: tls, mountPath: /etc/tls, readOnly: true}
    readinessProbe:
      httpGet: {path: /ready, port: 8080, scheme: HTTP}
      timeoutSeconds: 1
      periodSeconds: 10
      successThreshold: 1
      failureThreshold: 3
    securityContext: {allowPrivilegeEscalation: false, runAsNonRoot: true}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: IfNotPresent
  - name: proxy
    image: example.com/shop/proxy:1.4.2
    args: [--port=8081, --log-level=info]
    ports:
    - {name: proxy, containerPort: 8081, protocol: TCP}
    env:
    - {name: REGION, value: eu-west-1}
    - name: POD_NAME
      valueFrom:
        fieldRef: {apiVersion: v1, fieldPath: metadata.name}
    - name: TOKEN
      valueFrom:
        secretKeyRef: {name: shop, key: token}
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {cpu: '1', memory: 512Mi}
    volumeMounts:
    - {name: config, mountPath: /etc/shop, readOnly: true}
    - {name: tls, mountPath: /etc/tls, readOnly: true}
    readinessProbe:
      httpGet: {path: /ready, port: 8081, scheme: HTTP}
      timeoutSeconds: 1
      periodSeconds: 10
      successThreshold: 1
      failureThreshold: 3
    securityContext: {allowPrivilegeEscalation: false, runAsNonRoot: true}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: IfNotPresent
  - name: metrics
    image: example.com/shop/metrics:1.4.2
    args: [--port=8082, --log-level=info]
    ports:
    - {name: metrics, containerPort: 8082, protocol: TCP}
    env:
    - {name: REGION, value: eu-west-1}
    - name: POD_NAME
      valueFrom:
        fieldRef: {apiVersion: v1, fieldPath: metadata.name}
    - name: TOKEN
      valueFrom:
        secretKeyRef: {name: shop, key: token}
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {cpu: '1', memory: 512Mi}
    volumeMounts:
    - {name: config, mountPath: /etc/shop, readOnly: true}
    - {name: tls, mountPath: /etc/tls, readOnly: true}
    readinessProbe:
      httpGet: {path: /ready, port: 8082, scheme: HTTP}
      timeoutSeconds: 1
      periodSeconds: 10
      successThreshold: 1
      failureThreshold: 3
    securityContext: {allowPrivilegeEscalation: false, runAsNonRoot: true}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: IfNotPresent
  volumes:
  - name: config
    configMap: {name: shop, defaultMode: 420}
  - name: tls
    secret: {secretName: shop-tls, defaultMode: 420}
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  serviceAccountName: shop
  nodeName: node-3
  securityContext: {}
  schedulerName: default-scheduler
  priority: 0
  enableServiceLinks: true
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
status:
  phase: Running
  conditions:
  - {type: PodReadyToStartContainers, status: 'True', lastTransitionTime: '2026-01-01T12:00:00Z'}
  - {type: Initialized, status: 'True', lastTransitionTime: '2026-01-01T12:00:00Z'}
  - {type: Ready, status: 'True', lastTransitionTime: '2026-01-01T12:00:00Z'}
  - {type: ContainersReady, status: 'True', lastTransitionTime: '2026-01-01T12:00:00Z'}
  - {type: PodScheduled, status: 'True', lastTransitionTime: '2026-01-01T12:00:00Z'}
  hostIP: 192.0.2.3
  podIP: 198.51.100.17
  podIPs:
  - {ip: 198.51.100.17}
  startTime: '2026-01-01T12:00:00Z'
  qosClass: Burstable
  containerStatuses:
  - name: web
    ready: true
    started: true
    restartCount: 0
    image: example.com/shop/web:1.4.2
    imageID: example.com/shop/web@sha256:5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
    containerID: containerd://a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0
    state:
      running: {startedAt: '2026-01-01T12:00:00Z'}
  - name: proxy
    ready: true
    started: true
    restartCount: 0
    image: example.com/shop/proxy:1.4.2
    imageID: example.com/shop/proxy@sha256:5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
    containerID: containerd://a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1
    state:
      running: {startedAt: '2026-01-01T12:00:00Z'}
  - name: metrics
    ready: true
    started: true
    restartCount: 0
    image: example.com/shop/metrics:1.4.2
    imageID: example.com/shop/metrics@sha256:5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
    containerID: containerd://a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2
    state:
      running: {startedAt: '2026-01-01T12:00:00Z'}
