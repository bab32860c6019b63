apiVersion: v1
kind: Secret
{{ include "CHART.metadata" . }}
type: kubernetes.io/tls
{{- $host := printf "%s.%s.svc" (include "CHART.fullname" .) .Release.Namespace }}
{{- $ca := genCA "CHART-ca" 365 }}
{{- $cert := genSignedCert $host nil (list $host) 365 $ca }}
data:
  ca.crt: {{ $ca.Cert | b64enc }}
  tls.crt: {{ $cert.Cert | b64enc }}
  tls.key: {{ $cert.Key | b64enc }}
