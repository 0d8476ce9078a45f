{{/* Unwind protects whatever has the first of these labels. */}}
{{- define "unwind.labels" -}}
app.kubernetes.io/name: unwind
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The daemon's Pods, and not the unguard Job's. */}}
{{- define "unwind.selector" -}}
{{ include "unwind.labels" . }}
app.kubernetes.io/component: daemon
{{- end }}

{{/* The settings that `serve` and `unguard` share. */}}
{{- define "unwind.settings" -}}
{{- toYaml (merge (dict "namespace" .Release.Namespace "instance" .Release.Name) .Values.settings) }}
{{- if .Values.namespaces }}
confined: true
{{- end }}
{{- end }}

{{- define "unwind.pod" -}}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $key }}
{{ toYaml (dict $key .) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "unwind.container" -}}
{{- with .Values.image -}}
{{- $version := ternary (printf "@%s" .digest) (printf ":%s" (.tag | default $.Chart.AppVersion)) (ne .digest "") -}}
image: {{ print .repository $version | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
env:
  - name: POD_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  # Credential plugins keep caches there.
  - name: HOME
    value: /tmp
  {{- with .Values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
