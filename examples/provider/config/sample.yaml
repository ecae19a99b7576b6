apiVersion: provider.quietwatch.dev/v1
kind: Config
metadata:
  name: default
spec:
  replicas: 1
---
apiVersion: v1
kind: Secret
metadata:
  name: credentials
stringData:
  TOKEN: example
---
apiVersion: provider.quietwatch.dev/v1
kind: Revision
metadata:
  name: pause-v1
spec:
  image: registry.k8s.io/pause:3.10
  configRef:
    name: default
  secretRef:
    name: credentials
