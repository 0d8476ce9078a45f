{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "unwind.selector" . | nindent 6 }}
  # Egress stays open: remote clusters can be anywhere.
  policyTypes: [Ingress]
  ingress:
    {{- with .Values.networkPolicy.httpFrom }}
    - ports: [{port: http}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- if .Values.deferral.enabled }}
    - ports: [{port: webhook}]
      {{- with .Values.networkPolicy.webhookFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
