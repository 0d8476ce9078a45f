apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
rules:
  {{- if .Values.namespaces }}
  # Unwind's own objects.
  - apiGroups: [unwind.dev]
    resources: ["*"]
    verbs: [list, watch]
  # The namespaces that have joined.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [list, watch]
  # The cluster-scoped objects that hold a namespace's data or a policy on it,
  - apiGroups: [""]
    resources: [namespaces, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents]
    verbs: [list, watch]
  # and those that define its types or would break without it.
  - apiGroups: [apiextensions.k8s.io, apiregistration.k8s.io, admissionregistration.k8s.io]
    resources: ["*"]
    verbs: [list, watch]
  {{- else }}
  {{- include "unwind.workRules" . | nindent 2 }}
  {{- end }}
  # The status of Unwind's own objects, and a Teardown's finalizer.
  - apiGroups: [unwind.dev]
    resources: [teardowns, teardowns/status, remoteclusters/status, deletionpolicies/status, remnants/status]
    verbs: [patch]
  # The same for a tenant's request.
  - apiGroups: [unwind.dev]
    resources: [teardownrequests, teardownrequests/status]
    verbs: [patch]
  # An expiry becomes a Teardown.
  - apiGroups: [unwind.dev]
    resources: [teardowns]
    verbs: [create]
  # ttlSecondsAfterFinished, and cancelling an expiry.
  - apiGroups: [unwind.dev]
    resources: [teardowns, teardownrequests]
    verbs: [delete]
  # The record of what was left behind.
  - apiGroups: [unwind.dev]
    resources: [remnants]
    verbs: [create, patch]
  # The guard's own policy and webhook, by name.
  - apiGroups: [admissionregistration.k8s.io]
    resources: {{ include "unwind.guardResources" . }}
    resourceNames: [{{ .Release.Name }}-guard]
    verbs: [{{ if not (has (toString .Values.settings.guard) (list "Off" "false")) }}create, patch, {{ end }}delete]
  # The status API asks whose token it was given,
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # and whether that user may list Teardowns.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- if .Values.deferral.enabled }}
  # A deferred delete becomes a Teardown, shown in its namespace as a TeardownRequest,
  - apiGroups: [unwind.dev]
    resources: [teardowns, teardownrequests]
    verbs: [create]
  # which acts as the requester, so that it takes nothing that they could not have taken.
  - apiGroups: [""]
    resources: [users, groups, serviceaccounts]
    verbs: [impersonate]
  # Their UID and extra fields go along. Each key is a resource, userextras/KEY, which only * covers.
  - apiGroups: [authentication.k8s.io]
    resources: ["*"]
    verbs: [impersonate]
  {{- end }}
---
{{ include "unwind.binding" (dict "root" . "name" .Release.Name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
rules:
  {{- if .Values.namespaces }}
  # Its own state, its backups, and remote clusters' credentials.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [list, watch]
  {{- end }}
  # The election. RBAC cannot hold a POST to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # Renewing that Lease, and handing it over.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .Release.Name }}]
    verbs: [get, update]
  # What the next leader must know: each Teardown's targets and consent, and what each remote cluster needs.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, patch, delete]
  # Each Teardown's backup and receipt, remote clusters' renewed tokens, and the webhook's certificate.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, delete]
  {{- if .Values.deferral.enabled }}
  # Renewing that certificate.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .Release.Name }}-webhook]
    verbs: [update]
  {{- end }}
---
{{ include "unwind.binding" (dict "root" . "name" .Release.Name "namespace" .Release.Namespace "kind" "Role") }}
