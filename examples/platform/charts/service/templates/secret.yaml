{{- with .Values.secrets }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $.Release.Name }}
data:
  {{- range $name, $value := . }}
  {{ $name }}: {{ toString $value | b64enc }}
  {{- end }}
{{- end }}
