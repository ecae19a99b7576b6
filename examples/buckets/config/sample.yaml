apiVersion: buckets.quietwatch.dev/v1
kind: Bucket
metadata:
  name: logs
spec:
  versioning: true
