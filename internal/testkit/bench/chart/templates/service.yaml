apiVersion: v1
kind: Service
{{ include "CHART.metadata" . }}
spec:
  type: {{ .Values.service.type }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
  selector:
    {{- include "CHART.selector" . | nindent 4 }}
