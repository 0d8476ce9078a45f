{{/* What the daemon may do to users' objects: everywhere, or in a confined install, in each of its namespaces. */}}
{{- define "unwind.workRules" -}}
{{- $groups := .Values.rbac.writableGroups -}}
# A dependent can be of any type, and a type that cannot be listed never counts as empty.
# There is no get, which on * would cover pods/exec and nodes/proxy. A list by name reads one object.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list, watch]
# The job itself. Patches set the guard's holds, stamps and providers' orphan switches, and unlink kept objects.
- apiGroups: {{ toJson $groups }}
  resources: ["*"]
  verbs: [delete, patch]
{{- if or (has "*" $groups) (has "rbac.authorization.k8s.io" $groups) }}
# Kubernetes checks any patch to a role or a binding, even of one label, as if it granted those rights anew.
# Unwind patches only their metadata, unless a DeletionPolicy's `prepare` says otherwise.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, clusterroles]
  verbs: [escalate, bind]
{{- end }}
{{- if or (has "*" $groups) (has "" $groups) }}
# A kept connection Secret gets a safety copy beside it, and is put back if the garbage collector takes it.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
{{- end }}
# The notice of an expiry, and the Events of Teardowns and requests.
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- if .Values.helmHooks.enabled }}
# A Helm release's delete hooks. No roles or bindings: whoever may write a Secret can write a release's hooks.
- apiGroups: [""]
  resources: [pods, configmaps, serviceaccounts]
  verbs: [create]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [create]
{{- end }}
{{- end }}

{{/* The kinds of the guard's objects. */}}
{{- define "unwind.guardResources" -}}
[validatingadmissionpolicies, validatingadmissionpolicybindings
{{- if .Values.deferral.enabled }}, mutatingwebhookconfigurations{{ end }}]
{{- end }}

{{/* A binding of a role to the daemon. Takes the chart's context as `root`, `name`, and optionally `namespace` and `kind`. */}}
{{- define "unwind.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "unwind.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind | default "ClusterRole" }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .root.Release.Name }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}
