apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "unwind.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    {{- if .Values.deferral.enabled }}
    - {name: webhook, port: 443, targetPort: webhook}
    {{- end }}
