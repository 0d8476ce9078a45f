{{- /* All that TeardownRequests need. The daemon runs none unless this policy stands. */ -}}
{{- if .Values.requests.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .Release.Name }}-requests
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [unwind.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [teardownrequests]}
  # Giving consent or an approval uses the account as much as creating the request does.
  matchConditions:
    - name: writes-the-spec
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    - name: account
      expression: object.spec.?serviceAccountName.orValue('')
  validations:
    - expression: >-
        variables.account == ''
        || request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':' + variables.account
        || authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(variables.account)
        .check('impersonate').allowed()
      message: spec.serviceAccountName must be your own account, or one that you may impersonate
      reason: Forbidden
    - expression: >-
        variables.account != ''
        || authorizer.group('unwind.dev').resource('teardowns').check('create').allowed()
      message: only the daemon writes the spec of a deferred delete; delete it to cancel
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .Release.Name }}-requests
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
spec:
  policyName: {{ .Release.Name }}-requests
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-requester
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [unwind.dev]
    resources: [teardownrequests]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-requests
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
rules:
  # A request acts as its service account. The API server adds that account's groups itself.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
{{- /* A confined install grants this with the rest of its rights in each namespace, unless namespaces are listed here. */}}
{{- $everywhere := ternary (list "") (list) (empty .Values.namespaces) }}
{{- range .Values.requests.namespaces | default $everywhere }}
---
{{ include "unwind.binding" (dict "root" $ "name" (print $.Release.Name "-requests") "namespace" .) }}
{{- end }}
{{- end }}
