{{- /* A confined install: the daemon works in each namespace that has a RoleBinding of this role to its account. */ -}}
{{- if .Values.namespaces }}
{{- if .Values.deferral.enabled }}
{{- fail "deferral.enabled needs the right to impersonate anyone, so it cannot be combined with namespaces" }}
{{- end }}
{{- $role := print .Release.Name "-namespace" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
rules:
  {{- include "unwind.workRules" . | nindent 2 }}
  {{- if and .Values.requests.enabled (not .Values.requests.namespaces) }}
  # A request acts as its service account.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
  {{- end }}
{{- range .Values.namespaces }}
---
{{ include "unwind.binding" (dict "root" $ "name" $role "namespace" .) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-events
  namespace: default
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
rules:
  # Kubernetes keeps the Events of a cluster-scoped object, such as a Teardown, in this namespace.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
{{ include "unwind.binding" (dict "root" . "name" (print .Release.Name "-events") "namespace" "default" "kind" "Role") }}
{{- end }}
