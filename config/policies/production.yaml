# Production: databases cannot be deleted at all, and disks outlive their claims.
apiVersion: unwind.dev/v1alpha1
kind: DeletionPolicy
metadata:
  name: production
spec:
  rules:
    # A run with one of these in its scope is refused before its first write.
    - name: databases
      match:
        types: ["*.rds.aws.upbound.io", "*.rds.services.k8s.aws"]
        selector:
          matchLabels: {environment: production}
      policy: Protect

    # The claim goes once its volume's reclaim policy has been set to Retain.
    # With enforce, `unwind.dev/policy: Delete` on a claim or its Namespace changes nothing.
    - name: disks
      match:
        types: [persistentvolumeclaims]
        namespaces: ["prod-*"]
      policy: Orphan
      enforce: true

    # Unwind cannot know that a Secret is the only copy of a key. As data, deleting it needs consent.
    - name: signing-keys
      match:
        types: [secrets]
        names: ["*-signing-key"]
      data: true
