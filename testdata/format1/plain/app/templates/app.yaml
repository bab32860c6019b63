apiVersion: v1
kind: ConfigMap
metadata:
  name: app
data:
  color: {{ .Values.color }}
  settings: |
    large = {{ .Values.large }}
    enabled = {{ .Values.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: app
spec:
  selector: {app: app}
  ports: [{name: http, port: {{ .Values.port }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      containers:
        - name: app
          image: app:{{ .Chart.AppVersion }}
          resources:
            limits: {cpu: 1000m, memory: 1024Mi}
