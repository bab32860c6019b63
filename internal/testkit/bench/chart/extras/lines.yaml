apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "CHART.fullname" . }}-lines
data:
  lines.txt: |
    {{- .Files.Get "lines.txt" | nindent 4 }}
