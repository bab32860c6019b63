apiVersion: v1
kind: ConfigMap
metadata:
  name: app
data:
  color: {{ .Values.color }}
{{- if .Values.broken }}
  password: {{ .Values.password }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: added
---
apiVersion: v1
kind: Pod
metadata:
  name: check
  annotations: {helm.sh/hook: post-upgrade, helm.sh/hook-delete-policy: hook-failed}
spec:
  restartPolicy: Never
  containers: [{name: check, image: crash}]
{{- end }}
