{{- /*
Removes the guard, which the daemon made and so Helm does not know of. It runs after the daemon has lost its rights, as
a live one would put the guard back, and therefore brings its own.
*/}}
{{- $name := print .Release.Name "-unguard" }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
  annotations:
    {{- toYaml (merge (dict) $hook .Values.serviceAccount.annotations) | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
rules:
  {{- if .Values.namespaces }}
  # Finding the guard's policy and the remote clusters. The labels on the hub stay, and hold nothing without the policy.
  - apiGroups: [unwind.dev, admissionregistration.k8s.io]
    resources: ["*"]
    verbs: [list]
  {{- else }}
  # Finding held objects and the remote clusters.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list]
  # Taking the holds off.
  - apiGroups: {{ toJson .Values.rbac.writableGroups }}
    resources: ["*"]
    verbs: [patch]
  {{- if or (has "*" .Values.rbac.writableGroups) (has "rbac.authorization.k8s.io" .Values.rbac.writableGroups) }}
  # Off roles and bindings too, where Kubernetes checks any patch as if it granted those rights anew.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [escalate, bind]
  {{- end }}
  {{- end }}
  # Whether a type that is slow to list has a conversion webhook.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  # The guard's policy and webhook.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings, mutatingwebhookconfigurations]
    resourceNames: [{{ .Release.Name }}-guard]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
rules:
  # Remote clusters' credentials, and whether a daemon still leads.
  - apiGroups: ["", coordination.k8s.io]
    resources: [secrets, leases]
    verbs: [get]
  # The webhook's certificate.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .Release.Name }}-webhook]
    verbs: [delete]
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "unwind.labels" $ | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
data:
  daemon.yaml: |
    {{- include "unwind.settings" . | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  # Under Helm's own five minutes, so that Helm sees it fail and takes its rights away again.
  activeDeadlineSeconds: 270
  template:
    metadata:
      {{- $labels := merge (include "unwind.labels" . | fromYaml) (dict "app.kubernetes.io/component" "unguard") }}
      labels:
        {{- toYaml (merge $labels .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # A failed Pod stays, and its log names the cluster that is still guarded.
      restartPolicy: Never
      {{- include "unwind.pod" . | nindent 6 }}
      containers:
        - name: unguard
          args: [unguard, --config, /etc/unwind/settings/daemon.yaml]
          {{- include "unwind.container" . | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/unwind/settings, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
        - name: settings
          configMap: {name: {{ $name }}}
