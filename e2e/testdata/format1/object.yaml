apiVersion: v1
data:
  color: red
  hash: 755e64ee4d6af159cc16e1c343d0115de11c110d9055036702057ea515c5b8f3
kind: ConfigMap
metadata:
  annotations:
    meta.helm.sh/release-name: app
    meta.helm.sh/release-namespace: format1
  labels:
    app.kubernetes.io/managed-by: Helm
  name: app
  namespace: format1
