{{- $kept := lookup "v1" "Secret" .Release.Namespace "app" }}
apiVersion: v1
kind: Secret
metadata:
  name: app
data:
  password: {{ b64enc .Values.password }}
  kept: {{ dig "data" "kept" (randAlphaNum 16 | b64enc) $kept }}
  copied: {{ dig "data" "token" "" (lookup "v1" "Secret" .Release.Namespace "theirs") | quote }}
---
{{- $ca := genCA "app" 365 }}
apiVersion: v1
kind: Secret
metadata:
  name: generated
stringData:
  id: {{ uuidv4 }}
  ca.crt: {{ quote $ca.Cert }}
