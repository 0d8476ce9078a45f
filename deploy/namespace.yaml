apiVersion: v1
kind: Namespace
metadata:
  name: unwind-system
  labels:
    app.kubernetes.io/name: unwind
    pod-security.kubernetes.io/enforce: restricted
