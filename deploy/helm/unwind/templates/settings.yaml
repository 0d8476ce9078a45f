apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
data:
  daemon.yaml: |
    {{- include "unwind.settings" . | nindent 4 }}
    listen: ":8080"
    {{- if .Values.deferral.enabled }}
    webhookListen: ":9443"
    webhookService: {{ .Release.Name }}
    {{- end }}
    {{- if .Values.tls.secretName }}
    tls: {certFile: /etc/unwind/tls/tls.crt, keyFile: /etc/unwind/tls/tls.key}
    {{- end }}
    {{- if .Values.notifications.secretName }}
    notificationUrlFile: /etc/unwind/notifications/url
    {{- end }}
    {{- if .Values.packs }}
    packs: [/etc/unwind/packs]
    {{- end }}
{{- with .Values.packs }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-packs
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" $ | nindent 4 }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
