# What Unwind needs in a remote cluster. Apply it there, then run `unwind register NAME` against the hub.
apiVersion: v1
kind: Namespace
metadata:
  name: unwind-system
  labels:
    app.kubernetes.io/name: unwind
    # So that applying this to a cluster that also runs a daemon takes no label away.
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: unwind-remote
  namespace: unwind-system
  labels:
    app.kubernetes.io/name: unwind
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unwind-remote
  namespace: unwind-system
  labels:
    app.kubernetes.io/name: unwind
rules:
  # The daemon renews its own token. To revoke every token, delete the ServiceAccount.
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [unwind-remote]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unwind-remote
  namespace: unwind-system
  labels:
    app.kubernetes.io/name: unwind
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unwind-remote}
subjects:
  - {kind: ServiceAccount, name: unwind-remote, namespace: unwind-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unwind-remote
  labels:
    app.kubernetes.io/name: unwind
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
  # The notice of an expiry. Nothing expires without one.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The guard's own policy, named after the Helm release on the hub.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [unwind-guard]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unwind-remote
  labels:
    app.kubernetes.io/name: unwind
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unwind-remote}
subjects:
  - {kind: ServiceAccount, name: unwind-remote, namespace: unwind-system}
