{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml (merge (include "unwind.labels" . | fromYaml) .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "unwind.labels" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      # Unwind's `cluster` label names the cluster that a series is about, and a target's must not replace it.
      honorLabels: true
      {{- if .Values.tls.secretName }}
      scheme: https
      tlsConfig:
        {{- $name := dict "serverName" (printf "%s.%s.svc" .Release.Name .Release.Namespace) }}
        {{- toYaml (merge (dict) .Values.serviceMonitor.tlsConfig $name) | nindent 8 }}
      {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml (merge (include "unwind.labels" . | fromYaml) .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
