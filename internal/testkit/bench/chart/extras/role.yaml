apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "CHART.metadata" . }}
rules:
  - apiGroups: [""]
    resources: [configmaps, endpoints, pods]
    verbs: [get, list, watch]
