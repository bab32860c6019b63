apiVersion: v1
kind: ServiceAccount
{{ include "CHART.metadata" . }}
automountServiceAccountToken: false
