apiVersion: v1
kind: Secret
{{ include "CHART.metadata" . }}
data:
  username: {{ .Values.auth.username | b64enc }}
  password: {{ required "auth.password is required" .Values.auth.password | b64enc }}
