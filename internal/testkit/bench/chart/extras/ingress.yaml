apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "CHART.metadata" . }}
spec:
  rules:
    {{- range .Values.hosts }}
    - host: {{ tpl . $ }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "CHART.fullname" $ }}
                port: {name: http}
    {{- end }}
