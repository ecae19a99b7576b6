apiVersion: v1
kind: Secret
metadata:
  name: credentials
stringData:
  TOKEN: example
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels:
    app: shop
data:
  currency: EUR
---
apiVersion: tracked.quietwatch.dev/v1
kind: Inventory
metadata:
  name: shop
spec:
  secrets:
    names: [credentials, tls]
  configMaps:
    selector:
      matchLabels:
        app: shop
