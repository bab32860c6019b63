apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "CHART.metadata" . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "CHART.selector" . | nindent 6 }}
