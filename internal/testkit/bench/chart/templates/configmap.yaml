apiVersion: v1
kind: ConfigMap
{{ include "CHART.metadata" . }}
data:
  config.yaml: |
    {{- toYaml .Values.features | nindent 4 }}
