apiVersion: v1
kind: ConfigMap
metadata:
  name: app
data:
  color: {{ .Values.color }}
  hash: {{ sha256sum .Values.pw }}
