{{- /* None of these is aggregated, and none lets anyone create a Teardown: that is the right to delete anything. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-policy-reader
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
rules:
  # The CLI runs with its caller's rights, and cannot honour a policy that it cannot read.
  - apiGroups: [unwind.dev]
    resources: [deletionpolicies]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name }}-policy-reader
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }}-policy-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-viewer
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
rules:
  # Bound to nobody. Listing Teardowns opens the status API, which names objects in every namespace and cluster.
  - apiGroups: [unwind.dev]
    resources: [teardowns, teardownrequests, remoteclusters, remnants, deletionpolicies]
    verbs: [get, list, watch]
