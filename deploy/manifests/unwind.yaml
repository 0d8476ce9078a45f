# Written by deploy/generate.py from the chart. Do not edit.
---
# Source: unwind/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: unwind
  namespace: "unwind-system"
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
spec:
  # Neither a single replica nor a broken one can stall a node's drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: unwind
      app.kubernetes.io/instance: "unwind"
      app.kubernetes.io/component: daemon

---
# Source: unwind/templates/rbac-daemon.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: unwind
  namespace: "unwind-system"
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
---
# Source: unwind/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: unwind
  namespace: "unwind-system"
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
data:
  daemon.yaml: |
    guard: Enforce
    instance: unwind
    namespace: unwind-system
    listen: ":8080"

---
# Source: unwind/templates/rbac-daemon.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unwind
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
rules:
  # A dependent can be of any type, and a type that cannot be listed never counts as empty.
  # There is no get, which on * would cover pods/exec and nodes/proxy. A list by name reads one object.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  # The job itself. Patches set the guard's holds, stamps and providers' orphan switches, and unlink kept objects.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [delete, patch]
  # Kubernetes checks any patch to a role or a binding, even of one label, as if it granted those rights anew.
  # Unwind patches only their metadata, unless a DeletionPolicy's `prepare` says otherwise.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [escalate, bind]
  # A kept connection Secret gets a safety copy beside it, and is put back if the garbage collector takes it.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # The notice of an expiry, and the Events of Teardowns and requests.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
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
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [unwind-guard]
    verbs: [create, patch, delete]
  # The status API asks whose token it was given,
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # and whether that user may list Teardowns.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# Source: unwind/templates/rbac-users.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unwind-policy-reader
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
rules:
  # The CLI runs with its caller's rights, and cannot honour a policy that it cannot read.
  - apiGroups: [unwind.dev]
    resources: [deletionpolicies]
    verbs: [get, list, watch]
---
# Source: unwind/templates/rbac-users.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unwind-viewer
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
rules:
  # Bound to nobody. Listing Teardowns opens the status API, which names objects in every namespace and cluster.
  - apiGroups: [unwind.dev]
    resources: [teardowns, teardownrequests, remoteclusters, remnants, deletionpolicies]
    verbs: [get, list, watch]

---
# Source: unwind/templates/rbac-daemon.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unwind
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unwind}
subjects:
  - {kind: ServiceAccount, name: unwind, namespace: "unwind-system"}
---
# Source: unwind/templates/rbac-users.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unwind-policy-reader
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unwind-policy-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
# Source: unwind/templates/rbac-daemon.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unwind
  namespace: "unwind-system"
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
rules:
  # The election. RBAC cannot hold a POST to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # Renewing that Lease, and handing it over.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [unwind]
    verbs: [get, update]
  # What the next leader must know: each Teardown's targets and consent, and what each remote cluster needs.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, patch, delete]
  # Each Teardown's backup and receipt, remote clusters' renewed tokens, and the webhook's certificate.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, delete]
---
# Source: unwind/templates/rbac-daemon.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unwind
  namespace: "unwind-system"
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unwind}
subjects:
  - {kind: ServiceAccount, name: unwind, namespace: "unwind-system"}

---
# Source: unwind/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: unwind
  namespace: "unwind-system"
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
spec:
  selector:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
    app.kubernetes.io/component: daemon
  ports:
    - {name: http, port: 8080, targetPort: http}

---
# Source: unwind/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: unwind
  namespace: "unwind-system"
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
spec:
  replicas: 2
  strategy:
    # An old replica stops only when a new one has read the hub and can take over.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: unwind
      app.kubernetes.io/instance: "unwind"
      app.kubernetes.io/component: daemon
  template:
    metadata:
      labels:
        app.kubernetes.io/component: daemon
        app.kubernetes.io/instance: unwind
        app.kubernetes.io/name: unwind
      annotations:
        # Settings are read at start, so a change has to replace the Pods.
        checksum/settings: "05aa79165132f50e79e070fc2e6e5e38bc6afa5f2f775f2f256b6f9043d82f3c"
    spec:
      serviceAccountName: unwind
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: unwind
              app.kubernetes.io/instance: "unwind"
              app.kubernetes.io/component: daemon
      containers:
        - name: unwind
          # The flag follows the Pod when a Kustomize overlay moves it to another namespace.
          args: [serve, --config, /etc/unwind/settings/daemon.yaml, --namespace, $(POD_NAMESPACE)]
          image: "unwind:0.3.0"
          imagePullPolicy: IfNotPresent
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # Credential plugins keep caches there.
            - name: HOME
              value: /tmp
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: http, containerPort: 8080}
          # The first read of a large cluster keeps the daemon busy, so liveness waits for it: for up to ten minutes.
          startupProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTP}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTP}
            periodSeconds: 5
            timeoutSeconds: 5
          # Patient, as failover does not wait for it: the Lease deposes a leader that hangs.
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/unwind/settings, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
        - name: settings
          configMap: {name: unwind}

---
# Source: unwind/templates/signatures.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: unwind-signatures
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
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
# Source: unwind/templates/signatures.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: unwind-signatures
  labels:
    app.kubernetes.io/name: unwind
    app.kubernetes.io/instance: "unwind"
spec:
  policyName: unwind-signatures
  validationActions: [Deny]
