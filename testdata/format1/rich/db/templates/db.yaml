apiVersion: v1
kind: ConfigMap
metadata:
  name: db
data:
  state: before-post-rendering
