apiVersion: v1
kind: ConfigMap
metadata:
  name: app
data:
  color: {{ .Values.color }}
  greeting: {{ tpl .Values.greeting . }}
  set: {{ list .Values.count .Values.hosts .Values.extra | toJson | quote }}
  db: {{ printf "%v %v" .Values.db.revision .Values.db.since | quote }}
  user: {{ (fromJson .Values.account).user }}
---
apiVersion: format1.example.com/v1
kind: Gadget
metadata:
  name: app
spec:
  url: https://app:{{ .Values.password }}@db.example.com
  size: 1
