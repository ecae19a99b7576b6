apiVersion: v1
kind: Namespace
metadata:
  name: flags-system
---
apiVersion: flags.quietwatch.dev/v1
kind: Cluster
metadata:
  name: cluster
spec:
  banner: Welcome
  flags:
    dns.cache: "on"
    ingress.http3: "off"
