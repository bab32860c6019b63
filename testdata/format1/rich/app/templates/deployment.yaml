apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 1
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
      annotations:
        checksum/password: {{ sha256sum .Values.password }}
    spec:
      containers:
        - name: app
          image: app:{{ .Values.tag }}
          env:
            - {name: MODE, value: plain}
            - {name: PASSWORD, value: {{ quote .Values.password }}}
