apiVersion: moved.quietwatch.dev/v1
kind: Site
metadata:
  name: shop
spec:
  image: nginx:1.29
  page: <h1>Shop</h1>
