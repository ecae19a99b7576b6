apiVersion: v1
kind: Secret
metadata:
  name: stock-login
stringData:
  TOKEN: example
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: stock-settings
  labels:
    app: stock
data:
  currency: EUR
---
apiVersion: tracked.quietwatch.dev/v1
kind: Inventory
metadata:
  name: stock
spec:
  secrets:
    names: [stock-login, stock-tls]
  configMaps:
    selector:
      matchLabels:
        app: stock
