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
  # A dependent can be of any type, and a type that cannot be listed never counts as empty.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch]
  # The job itself. Patches set the guard's holds, stamps and providers' orphan switches, and unlink kept objects.
  - apiGroups: {{ toJson .Values.rbac.writableGroups }}
    resources: ["*"]
    verbs: [delete, patch]
  {{- if or (has "*" .Values.rbac.writableGroups) (has "rbac.authorization.k8s.io" .Values.rbac.writableGroups) }}
  # Kubernetes checks any patch to a role or a binding, even of one label, as if it granted those rights anew.
  # Unwind patches only their metadata, unless a DeletionPolicy's `prepare` says otherwise.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [escalate, bind]
  {{- end }}
  {{- if or (has "*" .Values.rbac.writableGroups) (has "" .Values.rbac.writableGroups) }}
  # A kept connection Secret gets a safety copy beside it, and is put back if the garbage collector takes it.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
  {{- if has "*" .Values.rbac.writableGroups }}
  # A Helm release's delete hooks. No roles or bindings: whoever may write a Secret can write a release's hooks.
  - apiGroups: ["", batch]
    resources: [jobs, pods, configmaps, serviceaccounts]
    verbs: [create]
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
  # A Teardown's Events, and the notice of an expiry, which goes in its object's namespace.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The guard's own policy and webhook, by name.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings, mutatingwebhookconfigurations]
    resourceNames: [{{ .Release.Name }}-guard]
    verbs: [create, patch, delete]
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
rules:
  # The election. RBAC cannot hold a POST to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # Renewing that Lease, and handing it over.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .Release.Name }}]
    verbs: [update]
  # What the next leader must know: each Teardown's targets and consent, and what each remote cluster needs.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, patch, delete]
  # Each Teardown's backup and receipt, and the webhook's certificate, which the replicas share.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
  {{- if .Values.deferral.enabled }}
  # Renewing that certificate.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .Release.Name }}-webhook]
    verbs: [update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace | quote }}}
