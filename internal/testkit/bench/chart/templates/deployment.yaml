apiVersion: apps/v1
kind: Deployment
{{ include "CHART.metadata" . }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "CHART.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "CHART.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (print $.Template.BasePath "/configmap.yaml") . | sha256sum }}
        {{- if .Values.auth.password }}
        checksum/auth: {{ .Values.auth.password | sha256sum }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "CHART.fullname" . }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: {{ .Chart.Name }}
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          ports:
            - {name: http, containerPort: {{ .Values.service.targetPort }}}
          env:
            {{- range $name, $feature := .Values.features }}
            {{- if $feature.enabled }}
            - name: {{ $name | upper }}_ENDPOINT
              value: {{ $feature.endpoint | quote }}
            {{- end }}
            {{- end }}
          {{- range $name, $probe := .Values.probes }}
          {{ $name }}Probe:
            {{- toYaml $probe | nindent 12 }}
          {{- end }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/CHART, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: {{ include "CHART.fullname" . }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
