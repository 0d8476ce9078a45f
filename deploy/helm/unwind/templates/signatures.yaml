{{- /* A receipt names a requester or an approver only because this policy stops anyone from naming someone else. */ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .Release.Name }}-signatures
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [unwind.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [teardowns, teardownrequests]}
  variables:
    - name: now
      expression: object.metadata.?annotations.orValue({})
    - name: before
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: requester
      expression: variables.now[?'unwind.dev/requested-by'].orValue('')
    - name: approval
      expression: variables.now[?'unwind.dev/approved-by'].orValue('')
  validations:
    - expression: >-
        variables.requester == variables.before[?'unwind.dev/requested-by'].orValue('')
        || (oldObject == null && variables.requester == request.userInfo.username)
      message: unwind.dev/requested-by can be set only at creation, and only to your own user name
    - expression: >-
        variables.approval in ['', variables.before[?'unwind.dev/approved-by'].orValue('')]
        || variables.approval == object.spec.?approvedDigest.orValue('') + ' ' + request.userInfo.username
      message: unwind.dev/approved-by must be spec.approvedDigest, a space, and your own user name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .Release.Name }}-signatures
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
spec:
  policyName: {{ .Release.Name }}-signatures
  validationActions: [Deny]
