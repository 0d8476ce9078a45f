{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tls.secretName) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "unwind.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # An old replica stops only when a new one has read the hub and can take over.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "unwind.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml (merge (include "unwind.selector" . | fromYaml) .Values.podLabels) | nindent 8 }}
      annotations:
        # Settings are read at start, so a change has to replace the Pods.
        checksum/settings: {{ include (print .Template.BasePath "/settings.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      {{- include "unwind.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "unwind.selector" . | nindent 14 }}
      containers:
        - name: unwind
          # The flag follows the Pod when a Kustomize overlay moves it to another namespace.
          args: [serve, --config, /etc/unwind/settings/daemon.yaml, --namespace, $(POD_NAMESPACE)]
          {{- include "unwind.container" . | nindent 10 }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if .Values.deferral.enabled }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
          # The first read of a large cluster keeps the daemon busy, so liveness waits for it: for up to ten minutes.
          startupProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          # Patient, as failover does not wait for it: the Lease deposes a leader that hangs.
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/unwind/settings, readOnly: true}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/unwind/tls, readOnly: true}
            {{- end }}
            {{- if .Values.notifications.secretName }}
            - {name: notifications, mountPath: /etc/unwind/notifications, readOnly: true}
            {{- end }}
            {{- if .Values.packs }}
            - {name: packs, mountPath: /etc/unwind/packs, readOnly: true}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
        - name: settings
          configMap: {name: {{ .Release.Name }}}
        {{- with .Values.tls.secretName }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.notifications.secretName }}
        - name: notifications
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- if .Values.packs }}
        - name: packs
          configMap: {name: {{ .Release.Name }}-packs}
        {{- end }}
