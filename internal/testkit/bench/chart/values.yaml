nameOverride: ""
fullnameOverride: ""
replicas: 1
commonLabels:
  app.kubernetes.io/part-of: "{{ .Release.Namespace }}"
image:
  repository: example.com/CHART
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
auth:
  username: CHART
  password: ""
service:
  type: ClusterIP
  port: 80
  targetPort: 8080
hosts:
  - "{{ .Release.Name }}.example.com"
  - "{{ .Release.Name }}.internal.example.com"
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65534
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
probes:
  liveness:
    httpGet: {path: /healthz, port: http}
    periodSeconds: 10
  readiness:
    httpGet: {path: /ready, port: http}
    periodSeconds: 5
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 256Mi}
tolerations:
  - {key: dedicated, operator: Equal, value: CHART, effect: NoSchedule}
features:
