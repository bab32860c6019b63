apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  DB_PASSWORD: {{ required "database.password is required" .Values.database.password | b64enc }}
