# Preview environments are disposable, apart from their logs.
apiVersion: unwind.dev/v1alpha1
kind: DeletionPolicy
metadata:
  name: previews
spec:
  rules:
    # Delete is standing consent: these volumes go without --delete-data.
    - name: disposable
      match:
        types: [persistentvolumeclaims]
        namespaces: ["preview-*"]
      policy: Delete

    # When a whole Namespace goes, its log bucket stays in the cloud. Deleted by itself, it needs consent as usual.
    - name: logs
      match:
        types: [buckets.s3.aws.m.upbound.io]
        names: ["*-logs"]
        namespaces: ["preview-*"]
        whenDeleting: [namespaces]
      policy: Orphan

    # The same as unwind.dev/depends-on on each Deployment. The reference defaults to the Deployment's namespace.
    - name: database-last
      match:
        types: [deployments.apps]
        namespaces: ["preview-*"]
      dependsOn: [statefulsets.apps/postgres]
